#pragma once

#include "lacuna/base/config.hpp"

// What each generation of GPUs has room for. An architecture is a compute capability times 100.
namespace lacuna::detail {

#ifdef __CUDA_ARCH__
inline constexpr int compiled_architecture = __CUDA_ARCH__;
#else
inline constexpr int compiled_architecture = 900;
#endif

/// Turing's. A kernel that needs more must size itself from the device.
inline constexpr int least_shared_bytes_per_block = 64 * 1024;

/// For launch bounds: `wanted` thread blocks on a multiprocessor, or as many as it can hold.
LACUNA_HD constexpr int resident_blocks(int threads, int wanted, int architecture = compiled_architecture) {
  const bool is_for_servers = architecture == 800 || architecture / 100 == 9 || architecture / 100 == 10;
  const int most_threads = is_for_servers ? 2048 : architecture < 800 ? 1024 : 1536;
  return lesser(wanted, lesser(most_threads / threads, is_for_servers ? 32 : 16));
}

}  // namespace lacuna::detail

#define LACUNA_LAUNCH_BOUNDS(threads, ...) \
  __launch_bounds__(threads, ::lacuna::detail::resident_blocks(threads, __VA_ARGS__))
