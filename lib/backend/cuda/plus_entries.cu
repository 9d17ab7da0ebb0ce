// A scaled dense matrix plus a sparse one. A thread block writes a tile, and adds its entries while it is in
// the cache. On an H100, adding 655,000 entries to 8192 x 8192 doubles in a kernel of their own takes 59
// microseconds. The general epilogue needs too many registers to gain that back.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/launch.cuh"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

constexpr int side = 64;
constexpr int threads = 256;
constexpr int lines = threads / side;

template <class T>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, 4)
    plus_entries_kernel(Extent extent, Strided out, const __grid_constant__ LinearTerms::WeightedArray dense,
                        const __grid_constant__ Lookup sparse, Multiplier weight) {
  constexpr int batch = sizeof(T) > 8 ? 8 : 16;
  const int thread = threadIdx.x;
  const Position tile =
      Extent{ceil_div(extent.rows, side), ceil_div(extent.cols, side), extent.by_columns}.at(blockIdx.x);
  const Position corner{tile.row * side, tile.col * side};
  // With mixed layouts a warp takes 8 x 4 elements, so that arrays in either layout are read in whole
  // sectors.
  const int inner = extent.mixed_layouts ? thread % 8 + thread / 32 * 8 : thread % side;
  const int outer = extent.mixed_layouts ? thread / 8 % 4 : thread / side;
  const Position own = extent.by_columns ? Position{corner.row + inner, corner.col + outer}
                                         : Position{corner.row + outer, corner.col + inner};
  const Index lines_left = own.row >= extent.rows || own.col >= extent.cols ? 0
                           : extent.by_columns                              ? extent.cols - own.col
                                                                            : extent.rows - own.row;
  const auto count = static_cast<int>(lesser<Index>(ceil_div(lines_left, lines), side / lines));
  const auto step_of = [&](const Strided& array) {
    return lines * (extent.by_columns ? array.col_stride : array.row_stride);
  };
  const Index row = (sparse.transposed ? corner.col : corner.row) + thread;
  const Index first_col = sparse.transposed ? corner.row : corner.col;
  const bool has_row = thread < side && row < sparse.csr.rows;
  Index entry = 0;
  begin_pass();
#pragma unroll
  for (int first = 0; first < side / lines; first += batch) {
    T values[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n)
      values[n] =
          first + n < count ? (&dense.array.element<T>(own))[(first + n) * step_of(dense.array)] : T{};
    if (first == 0 && has_row) entry = sparse.csr.lower_bound(row, first_col);  // Overlaps with the loads.
    const T factor = dense.weight.as<T>();
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (first + n < count)
        (&out.element<T>(own))[(first + n) * step_of(out)] =
            scaled(factor, conjugate(values[n], dense.array.conjugated));
    }
  }
  __syncthreads();
  if (!has_row) return;
  for (const Index end = sparse.csr.offsets[row + 1];
       entry < end && sparse.csr.columns[entry] < first_col + side; ++entry) {
    const Index col = sparse.csr.columns[entry];
    T& element = out.element<T>(sparse.transposed ? Position{col, row} : Position{row, col});
    element = element + scaled(weight.as<T>(), sparse.stored<T>(entry));
  }
}

}  // namespace

cudaError_t launch_plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                                const Lookup& sparse, const Launch& launch) {
  const auto tiles =
      static_cast<unsigned>(ceil_div(pass.extent.rows, side) * ceil_div(pass.extent.cols, side));
  return dispatch(pass.dtype, [&]<class T>(T) {
    return launch_pass<plus_entries_kernel<T>>(tiles, threads, launch, pass.extent, pass.sink.array,
                                               terms.terms[0], sparse, weight);
  });
}

}  // namespace lacuna::detail
