// Work on rows that depend on earlier rows. On a GPU a warp takes each row, and waits for just the rows it
// needs.
#include "solve/direct/triangular.hpp"

#include "device/deferred_error.hpp"
#include "device/for_each.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/wide_values.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

struct RowFlags {
  unsigned* done;  // One for each row, and then the count of thread blocks that have started.

  LACUNA_INLINE void await([[maybe_unused]] Index row) const {
#ifdef __CUDA_ARCH__
    for (unsigned flag = 0; flag == 0;)
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(flag) : "l"(done + row) : "memory");
#endif
  }
};

LACUNA_INLINE void synchronize_lanes() {
#ifdef __CUDA_ARCH__
  __syncwarp();
#endif
}

#ifdef __CUDACC__
/// Numbers the threads in the order that their blocks start, so that all with lower numbers are running or
/// done.
__device__ Index number_by_start(unsigned* started) {
  __shared__ unsigned ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(started, 1);
  __syncthreads();
  return Index{ticket} * loop_threads + threadIdx.x;
}

template <class F>
__global__ void __launch_bounds__(loop_threads)
    ordered_kernel(const std::int32_t* order, Index rows, RowFlags flags, F body) {
  const Index number = number_by_start(flags.done + rows) / warp_lanes;
  if (number >= rows) return;
  const Index row = order[number];
  body(row);
  __syncwarp();
  if (threadIdx.x % warp_lanes == 0)
    asm volatile("st.release.gpu.global.u32 [%0], 1;" ::"l"(flags.done + row) : "memory");
}
#endif

template <class F>
void for_each_in_order(Device& device, const TriangleOrder& order, [[maybe_unused]] RowFlags flags, F body) {
  const Index rows = order.rows.size;
  if (rows == 0) return;
  ++device.counters.launches;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    device.fill_bytes(flags.done, 0, 4 * (rows + 1));
    return check(
        launch_kernel(ordered_kernel<F>, static_cast<unsigned>(ceil_div(rows * warp_lanes, loop_threads)),
                      loop_threads, 0, device.stream(), order.rows.data(), rows, flags, body),
        "launching a substitution");
  }
#endif
  for (Index number = 0; number < rows; ++number) body(order.rows.data()[number]);
}

/// A row's level is one more than the highest among the rows it needs, and 0 until it is known.
struct LevelSearch {
  CsrView csr;
  bool is_lower;
  std::uint32_t* levels;  // And after them the count of thread blocks that have started.

  /// It polls and never blocks, since the rows that it needs may belong to its own warp.
  LACUNA_HD void operator()(Index number) const {
    constexpr int batch = 4;
    const Index row = is_lower ? number : csr.rows - 1 - number;
    const Index end = csr.offsets[row + 1];
    std::uint32_t highest = 0;
    for (Index first = csr.offsets[row]; first <= end;) {
      bool are_known = true;
      LACUNA_UNROLL
      for (Index entry = first; entry < first + batch; ++entry) {
        if (entry >= end || csr.columns[entry] == row) continue;
        const std::uint32_t level = atomic_read(levels + csr.columns[entry]);
        are_known = are_known && level > 0;
        highest = greater(highest, level);
      }
      if (are_known) first += batch;
      if (first > end) *static_cast<volatile std::uint32_t*>(levels + row) = highest + 1;
    }
  }
};

#ifdef __CUDACC__
__global__ void __launch_bounds__(loop_threads) level_kernel(LevelSearch search) {
  const Index number = number_by_start(search.levels + search.csr.rows);
  if (number < search.csr.rows) search(number);
}
#endif

Array<std::uint32_t> levels_of_rows(Device& device, const CsrView& csr, bool is_lower) {
  const auto levels = filled_with_bytes<std::uint32_t>(device, csr.rows + 1, 0);
  const LevelSearch search{csr, is_lower, levels.data()};
#ifdef __CUDACC__
  if (device.is_cuda()) {
    check(launch_kernel(level_kernel, static_cast<unsigned>(csr.rows / loop_threads + 1), loop_threads, 0,
                        device.stream(), search),
          "ordering rows");
    return {levels.buffer, csr.rows};
  }
#endif
  for (Index number = 0; number < csr.rows; ++number) search(number);
  return {levels.buffer, csr.rows};
}

TriangleOrder order_rows(const PatternPtr& pattern) {
  using Side = TriangleOrder::Side;
  Device& device = pattern->device();
  const CsrView csr = pattern->csr;
  const auto reaches_beyond = [&](bool is_lower) {
    return find_first(device, csr.rows, [=] LACUNA_HD(Index row) {
             return csr.length(row) > 0 && (is_lower ? csr.columns[csr.offsets[row + 1] - 1] > row
                                                     : csr.columns[csr.offsets[row]] < row);
           }) >= 0;
  };
  const Side side = !reaches_beyond(true)    ? Side::lower
                    : !reaches_beyond(false) ? Side::upper
                                             : Side::neither;
  if (side == Side::neither) return {};
  Array<std::uint32_t> levels = levels_of_rows(device, csr, side == Side::lower);
  TriangleOrder order{side, {device.sort(levels, bits_for(csr.rows + 1)).buffer, csr.rows}};
  const std::uint32_t* sorted = levels.data();
  order.depth = csr.rows > 0 ? device.read(sorted + csr.rows - 1) : 0;
  // A launch takes about as long as a wait between rows, and an H100 has warps for 8448 waiting rows.
  constexpr Index wide_level = 2048;
  if (csr.rows == 0 || csr.rows < wide_level * order.depth) return order;
  const Array<Index> found = device.array<Index>(order.depth);
  Index* starts = found.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index k) {
    if (k == 0 || sorted[k] != sorted[k - 1]) starts[sorted[k] - 1] = k;
  });
  order.level_starts.assign(order.depth + 1, csr.rows);
  device.transfer(order.level_starts.data(), starts, order.depth * Index{sizeof(Index)});
  return order;
}

template <int Lanes, class T>
void substitute_by_levels(Device& device, const TriangleOrder& order, CsrView csr, const T* values,
                          const T* b, T* x) {
  const Index skipped = order.side == TriangleOrder::Side::lower ? 0 : 1;
  for (Index level = 0; level < order.depth; ++level) {
    const std::int32_t* rows = order.rows.data() + order.level_starts[level];
    for_each<Lanes>(device, order.level_starts[level + 1] - order.level_starts[level],
                    [=] LACUNA_HD(Index k) {
                      const Index row = rows[k];
                      const Index first = csr.offsets[row] + skipped;
                      const Index end = first + csr.length(row) - 1;
                      const T sum = sum_over_lanes<Lanes, T>(first, end, [&](Index entry, T partial) {
                        return multiply_add(values[entry], x[csr.columns[entry]], partial);
                      });
                      if (is_first_lane<Lanes>())
                        x[row] = (b[row] - sum) / values[skipped == 0 ? end : first - 1];
                    });
  }
}

template <class T>
void substitute(Device& device, const TriangleOrder& order, RowFlags flags, CsrView csr, const T* values,
                const T* b, T* x) {
  if (device.info().is_gpu && !order.level_starts.empty())
    return (csr.nnz <= 5 * csr.rows ? substitute_by_levels<1, T>
                                    : substitute_by_levels<8, T>)(device, order, csr, values, b, x);
  const bool is_lower = order.side == TriangleOrder::Side::lower;
  for_each_in_order(device, order, flags, [=] LACUNA_HD(Index row) {
    // From the far end, whose rows were done first, to the diagonal.
    const Index first = is_lower ? csr.offsets[row] : csr.offsets[row + 1] - 1;
    const Index step = is_lower ? 1 : -1;
    const Index count = csr.length(row) - 1;
    const T right = b[row];
    const T pivot = values[first + count * step];
    const T sum = sum_over_lanes<warp_lanes, T>(0, count, [&](Index k, T partial) {
      const Index col = csr.columns[first + k * step];
      const T value = values[first + k * step];
      flags.await(col);
      return multiply_add(value, x[col], partial);
    });
    if (is_first_lane<warp_lanes>()) x[row] = (right - sum) / pivot;
  });
}

template <class T>
void eliminate(Device& device, const TriangleOrder& order, RowFlags flags, CsrView csr, T* values) {
  for_each_in_order(device, order, flags, [=] LACUNA_HD(Index row) {
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1] && csr.columns[entry] < row; ++entry) {
      const Index above = csr.columns[entry];
      const Index pivot = csr.find(above, above);
      if (pivot < 0) continue;
      flags.await(above);
      const T multiplier = values[entry] / values[pivot];
      synchronize_lanes();
      one_lane([&] { values[entry] = multiplier; });
      // The shorter of the two rows is walked, and the other searched, so that one long row costs little.
      const bool walks_own = csr.offsets[row + 1] - entry < csr.offsets[above + 1] - pivot;
      each_lane([&](int lane) {
        for (Index walked = (walks_own ? entry : pivot) + 1 + lane;
             walked < csr.offsets[(walks_own ? row : above) + 1]; walked += warp_lanes) {
          const Index found = csr.find(walks_own ? above : row, csr.columns[walked]);
          const Index target = walks_own ? walked : found;
          if (found >= 0)
            values[target] = multiply_add(-multiplier, values[walks_own ? found : walked], values[target]);
        }
      });
      synchronize_lanes();
    }
  });
}

void signal_unless_finite(Device& device, const DenseState& x, Signal signal) {
  const WideValues values(x);
  for_each(device, x.rows, [=] LACUNA_HD(Index i) {
    if (!std::isfinite(values[i].re) || !std::isfinite(values[i].im))
      atomic_write(signal.mailbox, signal.number);
  });
}

}  // namespace

std::shared_ptr<const TriangleOrder> triangle_order_of(const PatternPtr& pattern) {
  return cached<TriangleOrder>(pattern, [&] { return order_rows(pattern); });
}

/// Levels a period apart don't touch, so each remainder can run at once (Washio and Hayami's cyclic
/// colouring).
SparsePtr shallow_permutation(const PatternPtr& lower) {
  constexpr Index few_levels = 64;
  constexpr Index narrow_band = 8;  // Its incomplete factors are nearly exact, in the given order only.
  constexpr std::uint32_t least_period = 4;
  constexpr std::uint32_t most_period = 32;
  Device& device = current_device();
  const CsrView csr = lower->csr;
  const Index depth = triangle_order_of(lower)->depth;
  if (depth <= few_levels || csr.rows < narrow_band * depth) return nullptr;
  Array<std::uint32_t> keys = levels_of_rows(device, csr, true);
  std::uint32_t* levels = keys.data();
  const auto inverted = filled_with_bytes<unsigned long long>(device, 1, 0xff);
  unsigned long long* longest = inverted.data();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    atomic_lower(longest, ~0ULL - (levels[row] - levels[csr.columns[entry]]));
  });
  const auto period =
      std::clamp(static_cast<std::uint32_t>(~device.read(longest)) + 1, least_period, most_period);
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) { levels[row] %= period; });
  const Array<std::uint32_t> order = device.sort(keys, bits_for(most_period));
  const SparsePtr identity = sparse_identity(DType::f32, csr.rows);
  return make_sparse(make_pattern({csr.rows, csr.rows, csr.rows, identity->pattern->csr.offsets,
                                   reinterpret_cast<const std::int32_t*>(order.data())},
                                  identity->pattern->offsets, order.buffer),
                     identity->values);
}

bool is_sequential(const SparseState& matrix) {
  // A wait between rows takes a GPU a microsecond or more, and the host takes about 200 entries in that time.
  constexpr Index entries_per_step = 200;
  constexpr Index least_steps = 4096;
  constexpr Index near = 8;
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const Index steps = greater(least_steps, csr.nnz / entries_per_step);
  if (csr.rows < steps) return false;
  if (has_row_beyond(device, csr, steps)) return true;
  for (const Index side : {-1, 1}) {
    // A row that needs none of its near neighbours starts a chain.
    const Index chains = total_of(prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) {
      for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
        const Index distance = side * (csr.columns[entry] - row);
        if (distance > 0 && distance <= near) return 0;
      }
      return 1;
    }));
    if (csr.rows >= steps * chains) return true;
  }
  return false;
}

OperatorPtr triangular_inverse(const SparsePtr& matrix) {
  const auto order = triangle_order_of(matrix->pattern);
  Device& device = current_device();
  const auto done = device.array<unsigned>(device.is_cuda() ? matrix->rows + 1 : 0);
  return function_operator(matrix->dtype(), {matrix->rows, matrix->cols}, "substitution", true,
                           [=, &device](const DensePtr& in, const DensePtr& out) {
                             device.submit([=, &device, b = *in, x = *out] {
                               dispatch(x.dtype, [&]<class T>(T) {
                                 substitute(device, *order, {done.data()}, matrix->pattern->csr,
                                            static_cast<const T*>(matrix->values->data),
                                            static_cast<const T*>(b.data), static_cast<T*>(x.data));
                               });
                             });
                           });
}

void report_overflow_later(const DensePtr& solution) {
  Device& device = current_device();
  const auto error = defer_error(
      device, SingularError(
                  "solve: in a graph, a substitution gave a NaN or an infinity: the right-hand side has one, "
                  "or the triangular matrix is singular to working precision",
                  0));
  device.submit([&device, error, x = *solution] { signal_unless_finite(device, x, *error); });
}

void factor_incompletely(const SparseState& matrix, const PatternPtr& lower) {
  Device& device = current_device();
  const auto order = triangle_order_of(lower);
  const auto done = device.array<unsigned>(matrix.rows + 1);
  dispatch(matrix.dtype(), [&]<class T>(T) {
    eliminate(device, *order, {done.data()}, matrix.pattern->csr, static_cast<T*>(matrix.values->data));
  });
}

}  // namespace lacuna::detail
