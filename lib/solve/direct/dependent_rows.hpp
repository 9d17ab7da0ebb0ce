#pragma once

#include "device/for_each.hpp"
#include "solve/direct/triangle_order.hpp"

// A portable loop over rows that depend on earlier rows. On a GPU a warp takes each row, and waits for just
// the rows it needs.
namespace lacuna::detail {

/// Says which rows are finished. The host takes the rows in order, and never waits.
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
inline __device__ Index number_by_start(unsigned* started) {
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

/// Calls body(row) for each row. Before it reads the result of another row, body must call flags.await().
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

}  // namespace lacuna::detail
