// What the planner, and the choice of a default context, need to know about a GPU.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/default_gpu.hpp"
#include "backend/toolkit.hpp"
#include "device/fork.hpp"

namespace lacuna::detail {

std::string installed_driver_problem() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? driver_problem(version, CUDART_VERSION) : "";
}

std::string cuda_problem() {
  if (has_lost_cuda_in_fork()) return cuda_after_fork;
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) {
    note_cuda_started();
    return count > 0 ? "" : "there is no GPU";
  }
  cudaGetLastError();
  if (std::string problem = installed_driver_problem(); !problem.empty()) return problem;
  return text("no GPU can be used (", cudaGetErrorString(status), ")");
}

int toolkit_major_version() { return CUDART_VERSION / 1000; }

int gpu_count() {
  int count = 0;
  if (cuda_problem().empty()) check(cudaGetDeviceCount(&count), "counting GPUs");
  return count;
}

DeviceInfo describe_gpu(int ordinal, Kernels kernels) {
  if (const std::string problem = cuda_problem(); !problem.empty())
    fail<DeviceError>("no CUDA context: ", problem);
  if (const int count = gpu_count(); ordinal < 0 || ordinal >= count)
    fail<DeviceError>("no CUDA context: there is no GPU ", ordinal, " among the ", count, " here");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "describing the GPU");
  int kilohertz = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal), "describing the GPU");
  int single_to_double = 0;
  check(cudaDeviceGetAttribute(&single_to_double, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal),
        "describing the GPU");
  const double bytes_per_second = 2e3 * greater(kilohertz, 1) * greater(properties.memoryBusWidth, 8) / 8;
  return {
      .name = properties.name,
      .is_gpu = true,
      .prefers_vendor = kernels == Kernels::vendor,
      .multiprocessors = properties.multiProcessorCount,
      .bytes_per_second = bytes_per_second,
      .shared_bytes_per_block = static_cast<Index>(properties.sharedMemPerBlockOptin),
      .starts_kernels_early = properties.major >= 9,
      .memory_bytes = static_cast<Index>(properties.totalGlobalMem),
      .has_fast_tensor_cores = properties.major == 9 && single_to_double <= 2 && is_built_for_tensor_cores(),
      .has_memory_pools = properties.memoryPoolsSupported != 0,
      .launches_cooperatively = properties.cooperativeLaunch != 0};
}

}  // namespace lacuna::detail
