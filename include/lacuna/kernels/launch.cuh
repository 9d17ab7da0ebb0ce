#pragma once

#include <cuda_runtime.h>

#include "lacuna/kernels/gpu_limits.hpp"
#include "lacuna/kernels/sparse_views.hpp"

// Each launch returns its own status, never an error that an earlier CUDA call left behind.
namespace lacuna::detail {

/// One thread block for each unit of work, up to as many as the GPU runs at once, times `waves`.
template <auto Kernel>
unsigned resident_grid(Index units, int threads, const Launch& launch, Index waves = 1) {
  static const Index resident = [&] {
    int blocks = 0;  // If this fails, so does the launch, which reports it.
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, Kernel, threads, 0) == cudaSuccess ? blocks
                                                                                                     : 1;
  }();
  const Index most = lesser<Index>(waves * resident * launch.multiprocessors, Scratch::most_reducing_blocks);
  return static_cast<unsigned>(greater<Index>(lesser(units, most), 1));
}

/// One thread block for each unit of work. A reduction gets only a few whole waves of blocks, since each
/// block adds a partial result to combine.
template <auto Kernel>
unsigned grid_size(Index units, int threads, const Sink& sink, const Launch& launch) {
  constexpr Index waves = 4;
  if (sink.reduction.op != ReduceOp::none) return resident_grid<Kernel>(units, threads, launch, waves);
  return static_cast<unsigned>(greater<Index>(lesser<Index>(units, 0x7fffffff), 1));
}

inline cudaLaunchConfig_t launch_config(dim3 blocks, int threads, std::size_t shared_bytes,
                                        cudaStream_t stream) {
  return {blocks, dim3(threads), shared_bytes, stream, nullptr, 0};
}

template <class... Parameters, class... Arguments>
cudaError_t launch_kernel(void (*kernel)(Parameters...), dim3 blocks, int threads, std::size_t shared_bytes,
                          cudaStream_t stream, const Arguments&... arguments) {
  const cudaLaunchConfig_t config = launch_config(blocks, threads, shared_bytes, stream);
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

/// Starts to bring a line into the second-level cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ void let_next_pass_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ __forceinline__ void await_last_pass() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// A kernel for launch_pass calls this before it touches anything that an earlier kernel may use.
/// Waiting first lets only one kernel start early. On an H100, spmv-real/ca-CondMat takes 6.0 us; in the
/// other order, 7.2.
__device__ __forceinline__ void begin_pass() {
  await_last_pass();
  let_next_pass_start();
}

/// Hides the gap between kernels, where the GPU can and the kernel was compiled to wait in begin_pass.
template <auto Kernel, class... Arguments>
cudaError_t launch_pass(dim3 blocks, int threads, const Launch& launch, const Arguments&... arguments) {
  static const bool waits_for_itself = [] {
    cudaFuncAttributes attributes{};
    return cudaFuncGetAttributes(&attributes, Kernel) == cudaSuccess && attributes.ptxVersion >= 90;
  }();
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = launch_config(blocks, threads, 0, launch.stream);
  config.attrs = &early;
  config.numAttrs = launch.starts_early && waits_for_itself ? 1 : 0;
  return cudaLaunchKernelEx(&config, Kernel, arguments...);
}

}  // namespace lacuna::detail
