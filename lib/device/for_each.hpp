#pragma once

#include "device/atomics.hpp"
#include "device/device.hpp"
#include "device/row_finder.hpp"
#include "device/threads.hpp"
#include "lacuna/kernels/sparse_views.hpp"

#ifdef __CUDACC__
#include "device/cuda/status.hpp"
#include "lacuna/kernels/launch.cuh"
#endif

// Loops that run on whichever device they are given. Files in a portable/ folder are compiled as CUDA when
// the build has it, so each algorithm is written once, and the CPU tests cover the code that the GPU runs.
namespace lacuna::detail {

inline constexpr int loop_threads = 256;

// On the CPU, a task has at least this many calls, which outlast the microsecond that waking a thread takes.
inline constexpr Index loop_grain = 2048;

#ifdef __CUDACC__
template <int Lanes, int Resident, class F>
__global__ void LACUNA_LAUNCH_BOUNDS(loop_threads, Resident) loop_kernel(Index count, F body) {
  const Index i = (Index{blockIdx.x} * loop_threads + threadIdx.x) / Lanes;
  if (i < count) body(i);
}
#endif

// These take the body by value, so that the compiler knows that no store changes what it captured.
template <class F>
[[gnu::flatten]] void loop_on_host(Index first, Index end, const F body) {
  for (; first < end; ++first) body(first);
}

template <class F>
[[gnu::flatten]] void entries_on_host(const CsrView csr, Index row, Index end_row, const F body) {
  for (; row < end_row; ++row) {
    const Index end = csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) body(row, entry);
  }
}

/// Calls body(i) for i below count, in any order. On a GPU, `Lanes` threads make each call together, and use
/// few enough registers for `Resident` thread blocks to share a multiprocessor.
template <int Lanes = 1, int Resident = 0, class F>
void for_each(Device& device, Index count, F body) {
  if (count == 0) return;
  ++device.counters.launches;
#ifdef __CUDACC__
  if (device.is_cuda()) {
    const auto blocks = static_cast<unsigned>(ceil_div(count * Lanes, loop_threads));
    check(
        launch_kernel(loop_kernel<Lanes, Resident, F>, blocks, loop_threads, 0, device.stream(), count, body),
        "launching a loop");
    return;
  }
#endif
  const Index tasks = task_count(count * Lanes, loop_grain);
  share_tasks(tasks, [&](Index task, int /*thread*/) {
    loop_on_host(even_cut(count, task, tasks), even_cut(count, task + 1, tasks), body);
  });
}

template <class F>
struct AtEntries {
  CsrView csr;
  F body;

  LACUNA_HD void operator()(Index group) const {
    const Index first = group * entries_per_warp(csr);
    const Index end = lesser(first + entries_per_warp(csr), csr.nnz);
    RowFinder finder(csr, first);
    for (Index start = first; start < end; start += warp_lanes) {
      each_lane([&](int lane) {
        const Index row = finder.row_of(start, lane);
        if (start + lane < end) body(row, start + lane);
      });
    }
  }
};

/// Calls body(row, entry) for each entry. GPU threads share out entries, so long rows cost no more.
template <class F>
void for_each_entry(Device& device, const CsrView& csr, F body) {
  if (device.is_cuda()) {
    for_each<warp_lanes>(device, ceil_div(csr.nnz, entries_per_warp(csr)), AtEntries<F>{csr, body});
  } else if (csr.rows > 0) {
    ++device.counters.launches;
    share_rows(csr, 2 * loop_grain,
               [&](Index row, Index end, int /*thread*/) { entries_on_host(csr, row, end, body); });
  }
}

template <class T, class F>
struct StoreResult {
  T* results;
  Index valid;
  F compute;
  LACUNA_HD void operator()(Index i) const { results[i] = i < valid ? static_cast<T>(compute(i)) : T{}; }
};

template <class T, class F>
Array<T> tabulate(Device& device, Index count, F compute) {
  Array<T> results = device.array<T>(count);
  for_each(device, count, StoreResult<T, F>{results.data(), count, compute});
  return results;
}

/// count + 1 running sums of amount(i), from 0 to the total.
template <class F>
Array<Index> prefix_sums(Device& device, Index count, F amount) {
  Array<Index> sums = device.array<Index>(count + 1);
  for_each(device, count + 1, StoreResult<Index, F>{sums.data(), count, amount});
  device.exclusive_scan(sums.data(), count + 1);
  return sums;
}

inline Index total_of(const Array<Index>& sums) {
  return sums.buffer->device().read(sums.data() + sums.size - 1);
}

template <class F>
struct NoteIf {
  unsigned long long* first;
  F holds;
  LACUNA_HD void operator()(Index i) const {
    if (holds(i)) atomic_lower(first, static_cast<unsigned long long>(i));
  }
};

template <class T>
Array<T> filled_with_bytes(Device& device, Index count, int byte) {
  Array<T> array = device.array<T>(count);
  device.fill_bytes(array.data(), byte, count * Index{sizeof(T)});
  return array;
}

/// The first i below count for which holds(i), or -1. Waits.
template <class F>
Index find_first(Device& device, Index count, F holds) {
  if (count == 0) return -1;
  const auto first = filled_with_bytes<unsigned long long>(device, 1, 0xff);
  for_each(device, count, NoteIf<F>{first.data(), holds});
  return static_cast<Index>(device.read(first.data()));
}

/// The bits that hold any value below `count`.
inline int bits_for(Index count) {
  return count <= 1 ? 0 : 64 - __builtin_clzll(static_cast<unsigned long long>(count - 1));
}

}  // namespace lacuna::detail
