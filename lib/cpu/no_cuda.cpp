// Stands in for lib/cuda in a build without the CUDA toolkit.
#include "core/backend.hpp"
#include "core/message.hpp"
#include "core/profiler.hpp"

namespace lacuna::detail {

void begin_profiler_range(const char* /*name*/) {}
void end_profiler_range() {}

std::string cuda_problem() { return "this Lacuna library was built without CUDA"; }

std::shared_ptr<Backend> make_cuda_backend(int /*ordinal*/, CUstream_st* /*stream*/, Kernels /*kernels*/) {
  fail<DeviceError>("no CUDA context: ", cuda_problem());
}

}  // namespace lacuna::detail
