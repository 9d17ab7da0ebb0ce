// A sum with one term in the other layout. That term passes through shared memory, so that every array is
// read and written contiguously.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/launch.cuh"

namespace lacuna::detail {
namespace {

constexpr int threads = 256;

/// On an H100, 2 million x 32 floats take 184 microseconds with this kernel, and 225 in the general pass. A
/// copy takes 178.
template <class T>
constexpr int per_thread = 64 / sizeof(T);

/// A tile's sides, as powers of two, along the result's contiguous dimension and across it.
struct TileSides {
  int along_bits;
  int across_bits;
};

/// The result is row-major, and the source column-major.
template <class T>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, sizeof(T) > 4 ? 5 : 6)
    layout_kernel(Extent extent, TileSides sides, Strided source,
                  const __grid_constant__ LinearEpilogue<T> epilogue) {
  constexpr int batch = sizeof(T) > 8 ? 2 : 4;
  __shared__ T tile[threads * (per_thread<T> + 1)];
  const int width = 1 << sides.along_bits;
  const int height = 1 << sides.across_bits;
  const Position number = Extent{0, (extent.cols + width - 1) >> sides.along_bits}.at(blockIdx.x);
  const Position corner{number.row << sides.across_bits, number.col << sides.along_bits};
  const int rows = static_cast<int>(lesser<Index>(extent.rows - corner.row, height));
  const int cols = static_cast<int>(lesser<Index>(extent.cols - corner.col, width));
  const int thread = threadIdx.x;
  {
    const int row = thread & (height - 1);
    const int col = thread >> sides.across_bits;
    const int step = threads >> sides.across_bits;
    const T* from = &source.element<T>({corner.row + row, corner.col + col});
    T loaded[per_thread<T>];
#pragma unroll
    for (int n = 0; n < per_thread<T>; ++n)
      loaded[n] = row < rows && col + n * step < cols ? from[n * step * source.col_stride] : T{};
#pragma unroll
    for (int n = 0; n < per_thread<T>; ++n)
      tile[row * (width + 1) + col + n * step] = conjugate(loaded[n], source.conjugated);
  }
  __syncthreads();
  const int col = thread & (width - 1);
  const int step = threads >> sides.along_bits;
  if (col >= cols) return;
#pragma unroll 1
  for (int first = thread >> sides.along_bits; first < rows; first += batch * step) {
    Position at[batch];
    T turned[batch];
    T values[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const int row = first + n * step < rows ? first + n * step : first;
      at[n] = {corner.row + row, corner.col + col};
      turned[n] = tile[row * (width + 1) + col];
    }
    epilogue.evaluate(at, turned, values);
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (first + n * step < rows) epilogue.sink.array.template element<T>(at[n]) = values[n];
    }
  }
}

/// As square as the matrix allows, with no side beyond the thread count.
TileSides sides_for(const Extent& extent, int area) {
  const int area_bits = __builtin_ctz(area);
  const int least = area_bits - __builtin_ctz(threads);
  int narrow = (area_bits + 1) / 2;
  while (narrow > least && Index{1} << (narrow - 1) >= lesser(extent.rows, extent.cols)) --narrow;
  return extent.cols <= extent.rows ? TileSides{narrow, area_bits - narrow}
                                    : TileSides{area_bits - narrow, narrow};
}

}  // namespace

cudaError_t launch_layout_change(const Pass& pass, const LinearTerms& terms, int number,
                                 const Launch& launch) {
  const auto oriented = [&](Strided array) {
    if (pass.extent.by_columns) std::swap(array.row_stride, array.col_stride);
    return array;
  };
  const Extent extent = pass.extent.by_columns ? Extent{pass.extent.cols, pass.extent.rows} : pass.extent;
  // The term in the other layout enters the epilogue as its product.
  LinearTerms rest{.has_product = true, .alpha = terms.terms[number].weight};
  for (int k = 0; k < terms.count; ++k) {
    if (k != number) rest.terms[rest.count++] = {terms.terms[k].weight, oriented(terms.terms[k].array)};
  }
  return dispatch(pass.dtype, [&]<class T>(T) {
    const TileSides sides = sides_for(extent, threads * per_thread<T>);
    const Index tiles =
        ceil_div(extent.rows, 1 << sides.across_bits) * ceil_div(extent.cols, 1 << sides.along_bits);
    // A kernel that started early, beside this one, would be left with its small first-level cache.
    return launch_kernel(layout_kernel<T>, static_cast<unsigned>(tiles), threads, 0, launch.stream, extent,
                         sides, oriented(terms.terms[number].array),
                         LinearEpilogue<T>{rest, {oriented(pass.sink.array)}});
  });
}

}  // namespace lacuna::detail
