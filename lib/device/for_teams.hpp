#pragma once

#include "device/for_each.hpp"
#include "device/team.hpp"

// Runs code for teams on whichever device it is given. It is for files in a portable/ folder.
namespace lacuna::detail {

#ifdef __CUDACC__
template <bool OnChip, class F>
__global__ void __launch_bounds__(most_team_threads)
    team_kernel(TeamShape shape, Index jobs, char* pool, const __grid_constant__ F body) {
  extern __shared__ __align__(16) char team_memory[];
  Team team{static_cast<int>(threadIdx.x) & (shape.lanes - 1),
            shape.lanes,
            static_cast<int>(threadIdx.x) / shape.lanes,
            shape.workers,
            OnChip ? team_memory + shape.total_bytes() : pool + blockIdx.x * shape.bytes,
            OnChip,
            reinterpret_cast<double*>(team_memory)};
  for (Index job = blockIdx.x; job < jobs; job += gridDim.x) {
    body(team, job);
    __syncthreads();
  }
}
#endif

/// Allocates the teams' memory. The task calls body(team, job) for each job, in any order. On the CPU, the
/// shape must have one lane.
template <class F>
Task for_teams(Device& device, TeamShape shape, Index jobs, F body) {
  constexpr Index alignment = 128;
  shape.bytes = ceil_div(shape.bytes, alignment) * alignment;
  shape.is_on_chip = shape.is_on_chip && device.is_cuda();
  // Memory off the chip is allocated only for as many teams as run at once.
  const Index at_once = !device.is_cuda() ? thread_count()
                        : shape.is_on_chip
                            ? jobs
                            : Index{device.info().multiprocessors} * (most_team_threads / shape.threads());
  const Index teams = lesser(jobs, lesser(at_once, shape.most_teams));
  const Array<char> pool = device.array<char>(shape.is_on_chip ? 0 : teams * shape.bytes);
#ifdef __CUDACC__
  if (device.is_cuda()) {
    auto* kernel = shape.is_on_chip ? team_kernel<true, F> : team_kernel<false, F>;
    // The limit is the same for every launch, since threads may make theirs at once.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(device.info().shared_bytes_per_block)),
          "preparing teams");
    return [=, &device] {
      ++device.counters.launches;
      check(launch_kernel(kernel, static_cast<unsigned>(teams), shape.threads(),
                          shape.total_bytes() + (shape.is_on_chip ? shape.bytes : 0), device.stream(), shape,
                          jobs, pool.data(), body),
            "launching teams");
    };
  }
#endif
  return [=, &device] {
    ++device.counters.launches;
    share_tasks(
        jobs,
        [&](Index job, int thread) {
          Team team{.memory = pool.data() + thread * shape.bytes};
          body(team, job);
        },
        static_cast<int>(teams));
  };
}

}  // namespace lacuna::detail
