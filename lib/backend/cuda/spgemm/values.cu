// The values of a sparse product whose pattern is known. Sums are kept in shared memory. The products of one
// entry of A go to different sums, and are added together, so there is no atomic, and the order is fixed.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spgemm/product_walk.cuh"
#include "lacuna/kernels/launch.cuh"

namespace lacuna::detail {
namespace {

constexpr int threads = 128;
constexpr int no_column = 0x7fffffff;

// A little more than an H100 works on at once. The square of 2d5 then takes 483 microseconds, not 567.
constexpr Index rows_ahead = 32768;

LACUNA_INLINE int power_of_two_from(Index count, int least, int most) {
  while (least < count && least < most) least *= 2;
  return least;
}

/// The position of a column among `size` sorted ones, where `size` is a power of two from 16 to `Most`.
template <int Most>
__device__ __forceinline__ int position_of(int column, const int* columns, int size) {
  const int* found = columns;
#pragma unroll
  for (int step = Most / 2; step > 0; step /= 2) {
    if ((step < 16 || step < size) && found[step] <= column) found += step;
  }
  return static_cast<int>(found - columns);
}

/// The test for the offsets' width would keep these kernels' loads from overlapping, so it is made on the
/// host.
template <class Offset>
__device__ __forceinline__ Offset offset_at(const CsrView& csr, unsigned row) {
  if constexpr (sizeof(Offset) == 4) return static_cast<const Offset*>(csr.offsets.data)[row];
  return static_cast<Offset>(csr.offsets[row]);
}

/// Eight lanes take a row, and each entry of it in turn.
template <class T, class Offset>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, sizeof(T) > 8 ? 6 : 8)
    short_rows_kernel(const __grid_constant__ SparseProduct job, int size, ShortRowLimits limits) {
  constexpr int lanes = short_row_entries;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const int pitch = size + lanes;  // The groups of a warp start in different banks.
  T* sums = reinterpret_cast<T*>(shared_bytes) + threadIdx.x / lanes * pitch;
  int* columns = reinterpret_cast<int*>(reinterpret_cast<T*>(shared_bytes) + threads / lanes * pitch) +
                 threadIdx.x / lanes * pitch;
  const int member = threadIdx.x % lanes;
  const auto rows = static_cast<unsigned>(job.c.rows);
  const unsigned row = lesser(blockIdx.x * (threads / lanes) + threadIdx.x / lanes, rows);
  Offset own = offset_at<Offset>(job.a, row);
  const Offset c_first = offset_at<Offset>(job.c, row);
  auto entries = static_cast<int>(offset_at<Offset>(job.a, lesser(row + 1, rows)) - own);
  const auto length = static_cast<int>(offset_at<Offset>(job.c, lesser(row + 1, rows)) - c_first);
  const int count = entries <= limits.entries && length <= limits.columns ? length : 0;
  if (count == 0) entries = 0;
  int other = member < entries ? job.a.columns[own + member] : -1;
  for (int i = member; i < size; i += 2 * lanes) {
    const int low = i < count ? job.c.columns[c_first + i] : no_column;
    const int high = i + lanes < count ? job.c.columns[c_first + i + lanes] : no_column;
    columns[i] = low;
    columns[i + lanes] = high;
    sums[i] = sums[i + lanes] = T{};
  }
  __syncwarp();

  for (; __any_sync(whole_warp, entries > 0); own += entries > lanes ? lanes : 0, entries -= lanes) {
    const bool has_entry = member < entries;
    const T own_factor = has_entry ? static_cast<const T*>(job.a_values)[own + member] : T{};
    Offset next = has_entry ? offset_at<Offset>(job.b, other) : 0;
    const Offset end = has_entry ? offset_at<Offset>(job.b, other + 1) : 0;
    if (member + lanes < entries) other = job.a.columns[own + member + lanes];
    const int runs = warp_lanes - __clz(warp_or(has_entry ? 1U << member : 0));
    for (; __any_sync(whole_warp, next < end); next += lesser<Offset>(end - next, lanes)) {
      int wanted[lanes];
      T values[lanes];
#pragma unroll
      for (int k = 0; k < lanes; ++k) {
        const Offset entry = __shfl_sync(whole_warp, next, k, lanes);
        const bool exists = member < __shfl_sync(whole_warp, static_cast<int>(end - next), k, lanes);
        wanted[k] = exists ? (job.b.columns + entry)[member] : -1;
        values[k] = exists ? (static_cast<const T*>(job.b_values) + entry)[member] : T{};
      }
#pragma unroll
      for (int k = 0; k < lanes; ++k) {
        if (k >= runs) break;
        const T factor = shuffle(own_factor, lane_number() - member + k);
        T& sum = sums[position_of<ShortRowLimits::most_columns>(wanted[k], columns, size)];
        if (wanted[k] >= 0) sum = multiply_add(factor, values[k], sum);
        __syncwarp();
      }
    }
  }
  const T weight = job.weight.as<T>();
  for (int i = member; i < count; i += lanes)
    (static_cast<T*>(job.out) + c_first)[i] = scaled(weight, sums[i]);
}

/// The same with the recorded positions, which needs no columns of B or of the result.
template <class T, class Offset>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, sizeof(T) > 8 ? 8 : 12)
    recalling_short_rows_kernel(const __grid_constant__ SparseProduct job, int size, int entries_ahead) {
  constexpr int lanes = short_row_entries;
  constexpr int no_position = 255;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  T* sums = reinterpret_cast<T*>(shared_bytes) + threadIdx.x / lanes * (size + lanes);
  const int member = threadIdx.x % lanes;
  const auto rows = static_cast<unsigned>(job.c.rows);
  const unsigned row = lesser(blockIdx.x * (threads / lanes) + threadIdx.x / lanes, rows);
  const Offset a_first = offset_at<Offset>(job.a, row);
  const Offset c_first = offset_at<Offset>(job.c, row);
  const auto length = static_cast<int>(offset_at<Offset>(job.a, lesser(row + 1, rows)) - a_first);
  // Four loads depend on each other, so this prefetches those of a later thread block.
  if (const Index later = Index{a_first} + member + entries_ahead;
      later < job.a.nnz && row + rows_ahead < rows) {
    prefetch(static_cast<const Offset*>((member % 2 == 0 ? job.a : job.c).offsets.data) + row + rows_ahead);
    prefetch(job.a.columns + later);
    prefetch(static_cast<const T*>(job.a_values) + later);
    prefetch(job.short_positions + later * lanes);
  }
  const int entries = length <= lanes ? length : 0;
  const int count =
      entries > 0 ? static_cast<int>(offset_at<Offset>(job.c, lesser(row + 1, rows)) - c_first) : 0;
  const int other = member < entries ? job.a.columns[a_first + member] : -1;
  const T own_factor = member < entries ? static_cast<const T*>(job.a_values)[a_first + member] : T{};
  const std::uint8_t* recorded = job.short_positions + Index{a_first} * lanes + member;
  int positions[lanes];
#pragma unroll
  for (int k = 0; k < lanes; ++k) positions[k] = k < entries ? recorded[k * lanes] : no_position;
  const Offset last = other >= 0 ? offset_at<Offset>(job.b, other + 1) - 1 : 0;
  for (int i = member; i < count; i += lanes) sums[i] = T{};
  T values[lanes];
#pragma unroll
  for (int k = 0; k < lanes; ++k) {
    const Offset entry = __shfl_sync(whole_warp, last, k, lanes) - member;
    values[k] = positions[k] != no_position ? static_cast<const T*>(job.b_values)[entry] : T{};
  }
  const int runs = warp_lanes - __clz(warp_or((1U << entries) - 1));
#pragma unroll
  for (int k = 0; k < lanes; ++k) {
    if (k >= runs) break;
    __syncwarp();
    const T factor = shuffle(own_factor, lane_number() - member + k);
    if (positions[k] != no_position) sums[positions[k]] = multiply_add(factor, values[k], sums[positions[k]]);
  }
  __syncwarp();
  const T weight = job.weight.as<T>();
  for (int i = member; i < count; i += lanes)
    (static_cast<T*>(job.out) + c_first)[i] = scaled(weight, sums[i]);
}

/// A piece's products find their sums by bisection, or in the positions that were recorded with the pattern.
enum class Mode : std::uint8_t { searches, records, recalls };

/// The products of one entry of A that fall in a piece.
template <class T, class Offset>
struct alignas(sizeof(T) > 8 ? 16 : 8) Run {
  T factor;
  Offset entry;
  int count;
};

/// Moves `part` into `total`, but for what rounding would lose there (Kahan, 1965).
template <class T>
__device__ __forceinline__ void carry(T& total, T& part) {
  if constexpr (ComplexLike<T>) {
    carry(total.re, part.re);
    carry(total.im, part.im);
  } else {
    const T sum = total + part;
    part = isfinite(sum) ? part - (sum - total) : 0;
    total = sum;
  }
}

/// A warp takes a piece of any other row. In single precision, a long row's sums move to the result in steps.
template <Mode TheMode, class T, class Offset>
__global__ void __launch_bounds__(threads)
    pieces_kernel(const __grid_constant__ SparseProduct job, int capacity) {
  constexpr int warps = threads / warp_lanes;
  constexpr int batch = 4;  // With 6, the benchmark takes 4% longer, and with 8, 22%.
  constexpr bool has_sums = TheMode != Mode::records;
  constexpr bool searches = TheMode != Mode::recalls;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  __shared__ Run<T, Offset> all_runs[warps][warp_lanes + 1];
  __shared__ unsigned all_positions[warps][warp_lanes + 1];
  const int warp = shuffle<int>(threadIdx.x / warp_lanes, 0);
  const int lane = lane_number();
  Run<T, Offset>* runs = all_runs[warp];
  T* sums = reinterpret_cast<T*>(shared_bytes) + warp * capacity;
  int* columns =
      reinterpret_cast<int*>(reinterpret_cast<T*>(shared_bytes) + (has_sums ? warps * capacity : 0)) +
      warp * capacity;
  const Index number = Index{blockIdx.x} * warps + warp;
  if (number >= job.piece_count) return;
  const RowChunk piece = job.pieces[number];
  const Offset row_first = offset_at<Offset>(job.c, piece.row);
  const Offset row_end = offset_at<Offset>(job.c, piece.row + 1);
  const Offset a_first = offset_at<Offset>(job.a, piece.row);
  const Offset a_end = offset_at<Offset>(job.a, piece.row + 1);
  std::uint16_t* positions =
      TheMode == Mode::searches ? nullptr : job.positions + job.first_positions[piece.row];
  const Offset first = row_first + piece.number * SparseProduct::piece_span;
  const int count = static_cast<int>(lesser<Offset>(row_end - first, SparseProduct::piece_span));
  const bool is_clipped = count < row_end - row_first;
  if (TheMode == Mode::records && !is_clipped &&
      job.first_positions[piece.row] == job.first_positions[Index{piece.row} + 1])
    return;
  std::int32_t* run_starts = TheMode != Mode::searches && is_clipped && job.run_starts != nullptr
                                 ? job.run_starts + job.first_run_starts[number]
                                 : nullptr;
  const int size = searches ? power_of_two_from(count, warp_lanes, capacity) : count;
#pragma unroll 4
  for (int i = lane; i < size; i += warp_lanes) {
    if (searches) columns[i] = i < count ? job.c.columns[first + i] : no_column;
    if (has_sums) sums[i] = T{};
  }
  T* out = static_cast<T*>(job.out) + first;
  const bool carries =
      has_sums && !std::same_as<T, WideOf<T>> && a_end - a_first > SparseProduct::most_plain_terms;
  for (int i = lane; carries && i < count; i += warp_lanes) out[i] = T{};
  const int low = is_clipped ? job.c.columns[first] : 0;
  const int high = is_clipped ? job.c.columns[first + count - 1] : 0;

  for (Offset done = a_first; done < a_end; done += lesser<Offset>(a_end - done, warp_lanes)) {
    const bool has_entry = lane < a_end - done;
    const int other = has_entry ? job.a.columns[done + lane] : 0;
    Run<T, Offset> own{has_sums && has_entry ? static_cast<const T*>(job.a_values)[done + lane] : T{},
                       offset_at<Offset>(job.b, other)};
    const int whole = has_entry ? static_cast<int>(offset_at<Offset>(job.b, other + 1) - own.entry) : 0;
    int skipped = 0;
    own.count = whole;
    if (TheMode == Mode::recalls && run_starts != nullptr) {
      const std::int32_t* own_start = run_starts + (done - a_first) + lane;
      skipped = has_entry ? *own_start : 0;
      own.count = (has_entry && first + count < row_end ? own_start[a_end - a_first] : whole) - skipped;
    } else if (is_clipped) {
      clip_run(job.b.columns + own.entry, low, high, skipped, own.count);
      if (run_starts != nullptr && has_entry) run_starts[done - a_first + lane] = skipped;
    }
    own.entry += skipped;
    const int after = TheMode == Mode::searches ? 0 : inclusive_sum(whole);
    const unsigned present = __ballot_sync(whole_warp, own.count > 0);
    __syncwarp();
    if (own.count > 0) {
      if (TheMode == Mode::recalls) {
        for (int k = 0; k < own.count; k += 32) prefetch(positions + (after - whole + skipped + k));
      }
      runs[__popc(present & lanes_below())] = own;
      all_positions[warp][__popc(present & lanes_below())] = after - whole + skipped;
    }
    if (lane == 0) {
      runs[__popc(present)] = {};
      all_positions[warp][__popc(present)] = 0;
    }
    __syncwarp();

    for (int run = 0, from = lane; run < __popc(present);) {
      int targets[batch];
      unsigned slots[batch];
      T factors[batch];
      T values[batch];
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        const Run<T, Offset> now = runs[run];
        const bool exists = from < now.count;
        slots[n] = TheMode == Mode::searches ? 0 : all_positions[warp][run] + from;
        targets[n] = !exists ? -1 : searches ? job.b.columns[now.entry + from] : positions[slots[n]];
        values[n] = has_sums && exists ? static_cast<const T*>(job.b_values)[now.entry + from] : T{};
        factors[n] = now.factor;
        const bool goes_on = from - lane + warp_lanes < now.count;
        run += goes_on || now.count == 0 ? 0 : 1;
        from = goes_on ? from + warp_lanes : lane;
      }
      int found[batch];
#pragma unroll
      for (int n = 0; n < batch; ++n)
        found[n] = searches ? position_of<SparseProduct::piece_span>(targets[n], columns, size) : targets[n];
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        if (!has_sums && targets[n] >= 0) positions[slots[n]] = static_cast<std::uint16_t>(found[n]);
        if (has_sums && targets[n] >= 0) sums[found[n]] = multiply_add(factors[n], values[n], sums[found[n]]);
        if (has_sums) __syncwarp();
      }
    }
    if (TheMode != Mode::searches) positions += shuffle(after, warp_lanes - 1);
    if (carries && (done - a_first) % SparseProduct::most_plain_terms == 0) {
#pragma unroll 1
      for (int i = lane; i < count; i += warp_lanes) carry(out[i], sums[i]);
    }
  }
  if (!has_sums) return;
  __syncwarp();
  const T weight = job.weight.as<T>();
#pragma unroll 4
  for (int i = lane; i < count; i += warp_lanes)
    out[i] = scaled(weight, carries ? out[i] + sums[i] : sums[i]);
}

bool is_narrow(const SparseProduct& job) {
  return !job.a.offsets.wide && !job.b.offsets.wide && !job.c.offsets.wide;
}

template <Mode TheMode, class T>
cudaError_t launch_pieces(const SparseProduct& job, cudaStream_t stream) {
  constexpr int warps = threads / warp_lanes;
  constexpr int bytes =
      (TheMode != Mode::records ? sizeof(T) : 0) + (TheMode != Mode::recalls ? sizeof(int) : 0);
  if (job.piece_count == 0) return cudaSuccess;
  const int capacity = power_of_two_from(job.longest_row, warp_lanes, SparseProduct::piece_span);
  return launch_kernel(is_narrow(job) ? pieces_kernel<TheMode, T, int> : pieces_kernel<TheMode, T, Index>,
                       static_cast<unsigned>(ceil_div(job.piece_count, warps)), threads,
                       warps * capacity * bytes, stream, job, capacity);
}

template <class T>
cudaError_t launch_typed(const SparseProduct& job, cudaStream_t stream) {
  constexpr int groups = threads / short_row_entries;
  const cudaError_t status = job.positions != nullptr ? launch_pieces<Mode::recalls, T>(job, stream)
                                                      : launch_pieces<Mode::searches, T>(job, stream);
  if (status != cudaSuccess || !job.has_short_rows) return status;
  const ShortRowLimits limits(job.b, job.short_positions != nullptr);
  const int size = power_of_two_from(job.longest_row, 16, limits.columns);
  if (job.short_positions != nullptr) {
    return launch_kernel(
        is_narrow(job) ? recalling_short_rows_kernel<T, int> : recalling_short_rows_kernel<T, Index>,
        static_cast<unsigned>(ceil_div(job.c.rows, groups)), threads,
        groups * (size + short_row_entries) * sizeof(T), stream, job, size,
        static_cast<int>(rows_ahead * job.a.nnz / job.a.rows));
  }
  return launch_kernel(is_narrow(job) ? short_rows_kernel<T, int> : short_rows_kernel<T, Index>,
                       static_cast<unsigned>(ceil_div(job.c.rows, groups)), threads,
                       groups * (size + short_row_entries) * (sizeof(T) + sizeof(int)), stream, job, size,
                       limits);
}

}  // namespace

cudaError_t launch_sparse_product(const SparseProduct& job, const Launch& launch) {
  return dispatch(job.dtype, [&]<class T>(T) { return launch_typed<T>(job, launch.stream); });
}

cudaError_t launch_record_positions(const SparseProduct& job, cudaStream_t stream) {
  return launch_pieces<Mode::records, float>(job, stream);
}

}  // namespace lacuna::detail
