#include "device/cuda/thread_state.hpp"

#include <cuda.h>

#include "device/cuda/foreign_capture.hpp"

namespace lacuna::detail {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned version = 12000;
  check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr),
        "loading the driver");
#else
  check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr), "loading the driver");
#endif
  if (address == nullptr) fail<DeviceError>("the CUDA driver has no ", name);
  return reinterpret_cast<Function*>(address);
}

/// Found through the runtime, so that the library loads where there is no driver.
struct Driver {
  decltype(cuStreamIsCapturing)* is_capturing =
      driver_function<decltype(cuStreamIsCapturing)>("cuStreamIsCapturing");
  decltype(cuCtxGetCurrent)* current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxPushCurrent)* push = driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  decltype(cuCtxPopCurrent)* pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
  decltype(cuDeviceGet)* device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(cuDevicePrimaryCtxRetain)* retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

void check_driver(int status) {
  if (status == CUDA_ERROR_OUT_OF_MEMORY) fail<OutOfMemory>("CUDA ran out of memory while selecting a GPU");
  if (status != CUDA_SUCCESS)
    fail<DeviceError>("CUDA failed while selecting a GPU: the driver's status is ", status);
}

}  // namespace

CUctx_st* context_for(int ordinal) {
  int selected = 0;
  check(cudaGetDevice(&selected), "selecting a GPU");
  CUcontext context = nullptr;
  check_driver(driver().current(&context));
  if (selected == ordinal && context == nullptr) {
    check(cudaSetDevice(ordinal), "selecting a GPU");
    check_driver(driver().current(&context));
  }
  if (selected == ordinal) return context;
  // It is retained for as long as the process lasts, as the runtime does.
  CUdevice device = 0;
  check_driver(driver().device(&device, ordinal));
  check_driver(driver().retain(&context, device));
  return context;
}

// The context came from context_for, so the driver is loaded, and nothing here throws.
ContextGuard::ContextGuard(CUctx_st* context) noexcept {
  CUcontext current = nullptr;
  status_ = driver().current(&current);
  if (status_ != CUDA_SUCCESS || current == context) return;
  status_ = driver().push(context);
  has_pushed_ = status_ == CUDA_SUCCESS;
}

ContextGuard::~ContextGuard() {
  CUcontext popped = nullptr;
  if (has_pushed_) driver().pop(&popped);
}

bool is_capturing(cudaStream_t stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (const CUresult result = driver().is_capturing(stream, &status); result != CUDA_SUCCESS)
    check(static_cast<cudaError_t>(result), "asking whether the stream is being captured");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void ContextGuard::require() const { check_driver(status_); }

}  // namespace lacuna::detail
