// A dense sum plus a sparse matrix. A thread block writes a tile, and adds its entries while it is in the
// cache. On an H100, adding 655,000 entries to 8192 x 8192 doubles in a kernel of their own takes 60
// microseconds more.
#include "cuda/cuda_backend.hpp"
#include "lacuna/kernels/dense_pass.cuh"
#include "portable/sparse_moves.hpp"

namespace lacuna::detail {
namespace {

constexpr int side = 64;

template <class T>
__global__ void __launch_bounds__(dense_threads)
    plus_entries_kernel(Extent extent, const __grid_constant__ LinearEpilogue<T> epilogue,
                        const __grid_constant__ Lookup sparse, Multiplier weight) {
  constexpr int batch = NoProduct<T>::batch;
  const int thread = threadIdx.x;
  const Position tile =
      Extent{ceil_div(extent.rows, side), ceil_div(extent.cols, side), extent.by_columns}.at(blockIdx.x);
  const Position corner{tile.row * side, tile.col * side};
  // With mixed layouts a warp takes 8 x 4 elements, so that arrays running either way are read in whole
  // sectors.
  const int inner = extent.mixed_layouts ? thread % 8 + thread / 32 * 8 : thread % side;
  const int outer = extent.mixed_layouts ? thread / 8 % 4 : thread / side;
  constexpr int lines = dense_threads / side;
  begin_pass();
#pragma unroll 1
  for (int first = outer; first < side; first += batch * lines) {
    Position at[batch];
    bool exists[batch];
    T products[batch]{};
    T values[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      at[n] = extent.by_columns ? Position{corner.row + inner, corner.col + first + n * lines}
                                : Position{corner.row + first + n * lines, corner.col + inner};
      exists[n] = at[n].row < extent.rows && at[n].col < extent.cols;
      if (!exists[n]) at[n] = corner;
    }
    epilogue.evaluate(at, products, values);
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (exists[n]) epilogue.sink.array.template element<T>(at[n]) = values[n];
    }
  }
  __syncthreads();
  const Index row = (sparse.transposed ? corner.col : corner.row) + thread;
  const Index first_col = sparse.transposed ? corner.row : corner.col;
  if (thread >= side || row >= sparse.csr.rows) return;
  const Index end = sparse.csr.offsets[row + 1];
  for (Index entry = sparse.csr.lower_bound(row, first_col);
       entry < end && sparse.csr.columns[entry] < first_col + side; ++entry) {
    const Index col = sparse.csr.columns[entry];
    T& element =
        epilogue.sink.array.template element<T>(sparse.transposed ? Position{col, row} : Position{row, col});
    element = element + scaled(weight.as<T>(), sparse.stored<T>(entry));
  }
}

}  // namespace

cudaError_t launch_plus_entries(const Pass& pass, const LinearTerms& terms, const Multiplier& weight,
                                const Lookup& sparse, const Launch& launch) {
  const auto tiles =
      static_cast<unsigned>(ceil_div(pass.extent.rows, side) * ceil_div(pass.extent.cols, side));
  return dispatch(pass.dtype, [&]<class T>(T) {
    return launch_pass<plus_entries_kernel<T>>(tiles, dense_threads, launch, pass.extent,
                                               LinearEpilogue<T>{terms, pass.sink}, sparse, weight);
  });
}

}  // namespace lacuna::detail
