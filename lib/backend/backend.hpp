#pragma once

#include "backend/block_kernels.hpp"
#include "backend/pass_kernels.hpp"
#include "backend/product_kernels.hpp"

namespace lacuna::detail {

/// A device, and its kernels.
class Backend {
 public:
  explicit Backend(std::shared_ptr<Device> device) : device_(std::move(device)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend();

  Device& device() const { return *device_; }

  virtual PassKernels& passes() = 0;
  virtual ProductKernels& products() = 0;
  virtual BlockKernels& blocks() = 0;

 private:
  std::shared_ptr<Device> device_;
};

std::unique_ptr<Backend> make_cpu_backend(DeviceInfo info);

/// Why no GPU can be used, or nothing if one can.
std::string cuda_problem();

/// If the driver is too old for the runtime, a sentence that names both versions, which are given in CUDA's
/// encoding.
std::string driver_problem(int driver_version, int runtime_version);
std::string installed_driver_problem();

/// Throws DeviceError if there is no such GPU.
DeviceInfo describe_gpu(int ordinal, Kernels kernels);
std::unique_ptr<Backend> make_cuda_backend(DeviceInfo info, int ordinal, CUstream_st* stream);

}  // namespace lacuna::detail
