// Stands in for backend/cuda in a build without the CUDA toolkit.
#include "backend/backend.hpp"
#include "backend/default_gpu.hpp"
#include "backend/toolkit.hpp"
#include "base/message.hpp"

namespace lacuna::detail {

std::string cuda_problem() { return "this Lacuna library was built without CUDA"; }

int toolkit_major_version() { return 13; }

int gpu_count() { return 0; }

std::string installed_driver_problem() { return ""; }

DeviceInfo describe_gpu(int /*ordinal*/, Kernels /*kernels*/) {
  fail<DeviceError>("no CUDA context: ", cuda_problem());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::unique_ptr<Backend> make_cuda_backend(DeviceInfo /*info*/, int /*ordinal*/, CUstream_st* /*stream*/) {
  fail<DeviceError>("no CUDA context: ", cuda_problem());
}

}  // namespace lacuna::detail
