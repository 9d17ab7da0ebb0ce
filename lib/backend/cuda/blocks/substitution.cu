// Solves with stored LU factors: several blocks to a warp, or for large ones a thread block each.
#include "backend/cuda/blocks/pivots.cuh"
#include "backend/cuda/cuda_backend.hpp"
#include "kernels/magnitudes.hpp"

namespace lacuna::detail {
namespace {

constexpr int small_threads = 128;
constexpr int most_panel_threads = 512;
constexpr Index most_shared_bytes = 48 * 1024;

/// One member's factors. The transpose's are U' and then L', so its diagonal is in the forward sweep.
template <class T>
struct Triangles {
  const T* lu;
  const std::int32_t* rows;
  const std::int32_t* shifts;
  Index row_stride;
  Index col_stride;
  bool transposed;
  bool conjugated;

  __device__ Triangles(const BatchFactors& factors, Index member, Index n)
      : lu(static_cast<const T*>(factors.lu) + member * n * n),
        rows(factors.rows + member * n),
        shifts(factors.shifts + member * n),
        row_stride(factors.transposed ? n : 1),
        col_stride(factors.transposed ? 1 : n),
        transposed(factors.transposed),
        conjugated(factors.conjugated) {}

  __device__ T operator()(int i, int j) const {
    return conjugate(lu[i * row_stride + j * col_stride], conjugated);
  }

  // The rows' order and shifts apply to the right-hand side, or for the transpose to the solution.
  __device__ T load(const BlockSides& sides, Index first_row, int i, Index column) const {
    const int row = transposed ? i : rows[i];
    return shifted(sides.element<T>(sides.right, first_row + row, column), transposed ? 0 : shifts[row]);
  }
  __device__ void store(const BlockSides& sides, Index first_row, int i, Index column, T value) const {
    const int row = transposed ? rows[i] : i;
    sides.element<T>(sides.out, first_row + row, column) = shifted(value, transposed ? shifts[row] : 0);
  }
};

/// Solves with the triangle of `count` rows from `first`, where lane first_lane + i holds element i. A lane
/// without an element passes i = -1.
template <bool Forward, class T>
__device__ __forceinline__ T sweep(const Triangles<T>& factors, int first, int count, int first_lane, int i,
                                   T x) {
  constexpr int batch = sizeof(T) > 8 ? 4 : 8;
  const bool divides = Forward == factors.transposed;
  const T inverse = divides && i >= 0 ? reciprocal(factors(first + i, first + i)) : convert<T>(1);
  for (int done = 0; done + 1 < count; done += batch) {
    const auto column = [&](int n) { return Forward ? done + n : count - 1 - done - n; };
    const auto depends = [&](int n) { return i >= 0 && (Forward ? column(n) < i : column(n) > i); };
    T entries[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) entries[n] = depends(n) ? factors(first + i, first + column(n)) : T{};
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const T known = shuffle(divides ? x * inverse : x, first_lane + column(n));
      if (depends(n)) x = multiply_add(-entries[n], known, x);
    }
  }
  return divides ? x * inverse : x;
}

template <class T>
__global__ void __launch_bounds__(small_threads)
    small_substitution(BlockBatch batch, BatchFactors stored, BlockSides sides) {
  const int n = batch.size;
  const int lane = threadIdx.x % warp_lanes;
  const int per_warp = warp_lanes / n;
  const int group = lane / n;
  const Index member = (Index{blockIdx.x} * small_threads + threadIdx.x) / warp_lanes * per_warp + group;
  const bool present = group < per_warp && member < batch.count;
  const Index block = present ? batch.block(member) : 0;
  const Index first_row = batch.index.first_row(block);
  const bool failed = present && batch.failed[block] != 0;
  const int position = lane - group * n;
  const int i = present && !failed ? position : -1;
  const Triangles<T> factors(stored, member, n);
  for (Index column = 0; column < sides.columns; ++column) {
    T x = i >= 0 ? factors.load(sides, first_row, i, column) : T{};
    x = sweep<true>(factors, 0, n, group * n, i, x);
    x = sweep<false>(factors, 0, n, group * n, i, x);
    __syncwarp();  // The solution may overwrite the right-hand side.
    if (i >= 0) factors.store(sides, first_row, i, column, x);
    if (failed && sides.clears_failed) sides.element<T>(sides.out, first_row + position, column) = T{};
  }
}

/// One warp solves a panel's triangle, and then all threads take its columns out of the remaining rows.
template <bool Forward, class T>
__device__ __forceinline__ void sweep_panels(const Triangles<T>& factors, int n, T* x) {
  const int panels = (n + warp_lanes - 1) / warp_lanes;
  for (int panel = 0; panel < panels; ++panel) {
    const int first = (Forward ? panel : panels - 1 - panel) * warp_lanes;
    const int count = lesser(warp_lanes, n - first);
    if (threadIdx.x < warp_lanes) {
      const int i = threadIdx.x < count ? static_cast<int>(threadIdx.x) : -1;
      const T solved = sweep<Forward>(factors, first, count, 0, i, i >= 0 ? x[first + i] : T{});
      if (i >= 0) x[first + i] = solved;
    }
    __syncthreads();
    for (int i = (Forward ? first + count : 0) + threadIdx.x; i < (Forward ? n : first); i += blockDim.x) {
      T sum = x[i];
#pragma unroll 8
      for (int j = first; j < first + count; ++j) sum = multiply_add(-factors(i, j), x[j], sum);
      x[i] = sum;
    }
    __syncthreads();
  }
}

template <class T>
__global__ void __launch_bounds__(most_panel_threads)
    panel_substitution(BlockBatch batch, BatchFactors stored, BlockSides sides, T* workspace) {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const int n = batch.size;
  const Index member = blockIdx.x;
  const Index block = batch.block(member);
  const Index first_row = batch.index.first_row(block);
  const bool failed = batch.failed[block] != 0;
  const Triangles<T> factors(stored, member, n);
  T* x = workspace != nullptr ? workspace + (member * gridDim.y + blockIdx.y) * n
                              : reinterpret_cast<T*>(shared_bytes);
  for (Index column = blockIdx.y; column < sides.columns; column += gridDim.y) {
    if (failed) {
      for (int i = threadIdx.x; i < n && sides.clears_failed; i += blockDim.x)
        sides.element<T>(sides.out, first_row + i, column) = T{};
      continue;
    }
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = factors.load(sides, first_row, i, column);
    __syncthreads();
    sweep_panels<true>(factors, n, x);
    sweep_panels<false>(factors, n, x);
    for (int i = threadIdx.x; i < n; i += blockDim.x) factors.store(sides, first_row, i, column, x[i]);
  }
}

/// Columns get thread blocks of their own until the grid is a few waves long.
Index parallel_columns(const BlockBatch& batch, const BlockSides& sides) {
  return greater<Index>(1, lesser(sides.columns, ceil_div(2048, batch.count)));
}

}  // namespace

Index substitution_workspace(const BlockBatch& batch, const BlockSides& sides) {
  return batch.size * size_of(batch.dtype) <= most_shared_bytes
             ? 0
             : batch.count * parallel_columns(batch, sides) * batch.size;
}

cudaError_t launch_substitution(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides,
                                void* workspace, cudaStream_t stream) {
  return dispatch(batch.dtype, [&]<class T>(T) {
    if (batch.size <= warp_lanes) {
      const Index blocks =
          ceil_div(batch.count, Index{warp_lanes / batch.size} * (small_threads / warp_lanes));
      return launch_kernel(small_substitution<T>, static_cast<unsigned>(blocks), small_threads, 0, stream,
                           batch, factors, sides);
    }
    const dim3 grid(static_cast<unsigned>(batch.count),
                    static_cast<unsigned>(parallel_columns(batch, sides)));
    // No more rows than this are ever left beside a panel.
    const int threads = lesser((batch.size - 1) / warp_lanes * warp_lanes, most_panel_threads);
    return launch_kernel(panel_substitution<T>, grid, threads,
                         workspace != nullptr ? 0 : batch.size * sizeof(T), stream, batch, factors, sides,
                         static_cast<T*>(workspace));
  });
}

}  // namespace lacuna::detail
