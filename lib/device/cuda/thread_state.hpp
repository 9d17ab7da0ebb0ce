#pragma once

#include "device/cuda/status.hpp"

struct CUctx_st;

// What CUDA keeps for each thread, which Lacuna borrows and puts back.
namespace lacuna::detail {

/// The context that a runtime call for this GPU would use now, without making one on any other GPU.
CUctx_st* context_for(int ordinal);

/// Makes a context current. Unlike cudaSetDevice, putting the old one back never creates one.
class ContextGuard {
 public:
  explicit ContextGuard(CUctx_st* context) noexcept;
  ContextGuard(const ContextGuard&) = delete;
  ContextGuard& operator=(const ContextGuard&) = delete;
  ~ContextGuard();

  /// Throws if it failed.
  void require() const;

 private:
  int status_ = 0;
  bool has_pushed_ = false;
};

/// While any thread captures in CUDA's global mode, allocating or waiting in another would ruin that capture.
/// This exempts the thread.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace lacuna::detail
