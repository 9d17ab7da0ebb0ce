#pragma once

#include <cuda_runtime_api.h>

#include "base/message.hpp"
#include "device/fork.hpp"

namespace lacuna::detail {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // It is reported here, so the user's next check shouldn't find it.
  if (status == cudaErrorMemoryAllocation) fail<OutOfMemory>("CUDA ran out of memory while ", doing);
  // Another library may have started CUDA in the parent, so a fork isn't always known.
  if (status == cudaErrorInitializationError)
    fail<DeviceError>("CUDA couldn't start while ", doing, ". ", cuda_after_fork);
  fail<DeviceError>("CUDA failed while ", doing, ": ", cudaGetErrorString(status));
}

/// Owns a CUDA or vendor handle, whose destructor can't report a failure.
template <class Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) Destroy(handle_);
  }

  Handle get() const { return handle_; }

  /// For the function that creates it.
  Handle* put() { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

}  // namespace lacuna::detail
