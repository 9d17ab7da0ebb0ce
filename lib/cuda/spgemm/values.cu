// The values of a sparse product whose pattern is known. Sums are kept in shared memory beside their columns,
// and found by bisection. One run of products is added at a time, so there is no atomic, and the order is
// fixed.
#include "cuda/cuda_backend.hpp"
#include "cuda/spgemm/product_walk.cuh"
#include "lacuna/kernels/launch.cuh"

namespace lacuna::detail {
namespace {

constexpr int threads = 128;
constexpr int short_row_lanes = 8;

LACUNA_INLINE int power_of_two_from(int count) {
  int power = 1;
  while (power < count) power *= 2;
  return power;
}

/// Part of a row of the result. Each group of `Lanes` lanes has one, `pitch` elements from the next.
template <class T, int Lanes>
struct Accumulator {
  T* sums;
  int* columns;

  static LACUNA_INLINE int pitch(int capacity) { return capacity + (Lanes < warp_lanes ? 1 : 0); }
  static LACUNA_INLINE int bytes(int capacity) {
    return threads / Lanes * pitch(capacity) * (sizeof(T) + sizeof(int));
  }

  /// `size` is a power of two that the whole warp shares.
  __device__ __forceinline__ Accumulator(int capacity, const std::int32_t* given, int count, int size) {
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    T* all_sums = reinterpret_cast<T*>(shared_bytes);
    sums = all_sums + threadIdx.x / Lanes * pitch(capacity);
    columns = reinterpret_cast<int*>(all_sums + threads / Lanes * pitch(capacity)) +
              threadIdx.x / Lanes * pitch(capacity);
#pragma unroll 4
    for (int i = threadIdx.x % Lanes; i < size; i += Lanes) {
      columns[i] = i < count ? given[i] : 0x7fffffff;
      sums[i] = T{};
    }
    __syncwarp();
  }

  /// Searches for the first `count` columns side by side.
  template <int N>
  __device__ __forceinline__ void locate(const int (&wanted)[N], int count, int size,
                                         int (&places)[N]) const {
#pragma unroll
    for (int n = 0; n < N; ++n) places[n] = 0;
    for (int step = size / 2; step > 0; step /= 2) {
#pragma unroll
      for (int n = 0; n < N; ++n) {
        if (n < count && columns[places[n] + step] <= wanted[n]) places[n] += step;
      }
    }
  }

  __device__ __forceinline__ void store(const SparseProduct& job, Index first, int count) const {
    const T weight = job.weight.as<T>();
    for (int i = threadIdx.x % Lanes; i < count; i += Lanes)
      static_cast<T*>(job.out)[first + i] = scaled(weight, sums[i]);
  }
};

/// Eight lanes take a row, and each entry of it in turn.
template <class T>
__global__ void __launch_bounds__(threads)
    short_rows_kernel(const __grid_constant__ SparseProduct job, int capacity) {
  constexpr int lanes = short_row_lanes;
  static_assert(lanes == short_row_entries);
  const int member = threadIdx.x % lanes;
  const int leader = lane_number() - member;
  const Index row = lesser<Index>((Index{blockIdx.x} * threads + threadIdx.x) / lanes, job.c.rows);
  const Index after = lesser(row + 1, job.c.rows);
  const Index a_first = job.a.offsets[row];
  const Index c_first = job.c.offsets[row];
  const bool is_short =
      job.a.offsets[after] - a_first <= lanes && job.c.offsets[after] - c_first <= short_row_products;
  const int count = is_short ? static_cast<int>(job.c.offsets[after] - c_first) : 0;
  const bool has_entry = count > 0 && a_first + member < job.a.offsets[after];
  const Index other = has_entry ? job.a.columns[a_first + member] : 0;
  const T own_factor = has_entry ? static_cast<const T*>(job.a_values)[a_first + member] : T{};
  const Accumulator<T, lanes> accumulator(capacity, job.c.columns + c_first, count, capacity);
  const Index own_first = has_entry ? job.b.offsets[other] : 0;
  const int own_length = has_entry ? static_cast<int>(job.b.offsets[other + 1] - own_first) : 0;
  const int runs = warp_lanes - __clz(warp_or(has_entry ? 1U << member : 0));

  for (int done = member; __any_sync(whole_warp, done - member < own_length); done += lanes) {
    int columns[lanes];
    int places[lanes];
    T values[lanes];
#pragma unroll
    for (int k = 0; k < lanes; ++k) {
      columns[k] = -1;
      values[k] = T{};
      if (k >= runs) continue;
      const Index entry = shuffle(own_first, leader + k) + done;
      const bool exists = done < shuffle(own_length, leader + k);
      columns[k] = exists ? job.b.columns[entry] : -1;
      values[k] = exists ? static_cast<const T*>(job.b_values)[entry] : T{};
    }
    accumulator.locate(columns, runs, capacity, places);
#pragma unroll
    for (int k = 0; k < lanes; ++k) {
      if (k >= runs) continue;
      const T factor = shuffle(own_factor, leader + k);
      if (columns[k] >= 0)
        accumulator.sums[places[k]] = multiply_add(factor, values[k], accumulator.sums[places[k]]);
      __syncwarp();
    }
  }
  accumulator.store(job, c_first, count);
}

/// A warp takes a piece of any other row.
template <class T>
__global__ void __launch_bounds__(threads)
    pieces_kernel(const __grid_constant__ SparseProduct job, int capacity) {
  constexpr int batch = ProductWalk::batch;
  __shared__ Index bases[threads / warp_lanes][warp_lanes];
  __shared__ T all_factors[threads / warp_lanes][warp_lanes];
  const int warp = threadIdx.x / warp_lanes;
  const Index number = Index{blockIdx.x} * (threads / warp_lanes) + warp;
  if (number >= job.piece_count) return;
  const RowChunk piece = job.pieces[number];
  const Index first = job.c.offsets[piece.row] + Index{piece.number} * SparseProduct::piece_span;
  const int count =
      static_cast<int>(lesser<Index>(job.c.offsets[Index{piece.row} + 1] - first, SparseProduct::piece_span));
  const int size = power_of_two_from(count);
  const Accumulator<T, warp_lanes> accumulator(capacity, job.c.columns + first, count, size);
  T* factors = all_factors[warp];
  ProductWalk{job.a,
              job.b,
              bases[warp],
              count < job.c.length(piece.row),
              accumulator.columns[0],
              accumulator.columns[count - 1]}(
      piece.row, [&](int run, Index entry) { factors[run] = static_cast<const T*>(job.a_values)[entry]; },
      [&](const auto& products, int used) {
        int columns[batch];
        int places[batch];
        T values[batch];
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          const Index entry = products[n].entry;
          columns[n] = entry >= 0 ? job.b.columns[entry] : -1;
          values[n] = entry >= 0 ? static_cast<const T*>(job.b_values)[entry] : T{};
        }
        accumulator.locate(columns, batch, size, places);
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          if (n >= used) break;
          const T factor = factors[products[n].run];
          const unsigned later = products[n].starts & ~1U;
          const int turn = columns[n] >= 0 ? __popc(later << (warp_lanes - 1 - lane_number())) : -1;
#pragma unroll 1
          for (int now = __popc(later); now >= 0; --now) {
            if (turn == now)
              accumulator.sums[places[n]] = multiply_add(factor, values[n], accumulator.sums[places[n]]);
            __syncwarp();
          }
        }
        return true;
      });
  accumulator.store(job, first, count);
}

template <class T>
cudaError_t launch_typed(const SparseProduct& job, cudaStream_t stream) {
  const auto capacity_up_to = [&](int most) {
    return power_of_two_from(static_cast<int>(lesser<Index>(job.longest_row, most)));
  };
  cudaError_t status = cudaSuccess;
  if (job.piece_count > 0) {
    const int capacity = capacity_up_to(SparseProduct::piece_span);
    status = launch_kernel(pieces_kernel<T>,
                           static_cast<unsigned>(ceil_div(job.piece_count, threads / warp_lanes)), threads,
                           Accumulator<T, warp_lanes>::bytes(capacity), stream, job, capacity);
  }
  if (status != cudaSuccess || !job.has_short_rows) return status;
  const int capacity = capacity_up_to(short_row_products);
  return launch_kernel(short_rows_kernel<T>,
                       static_cast<unsigned>(ceil_div(job.c.rows, threads / short_row_lanes)), threads,
                       Accumulator<T, short_row_lanes>::bytes(capacity), stream, job, capacity);
}

}  // namespace

cudaError_t launch_sparse_product(const SparseProduct& job, const Launch& launch) {
  return dispatch(job.dtype, [&]<class T>(T) { return launch_typed<T>(job, launch.stream); });
}

}  // namespace lacuna::detail
