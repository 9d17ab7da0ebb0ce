#pragma once

#include "device/device.hpp"

// Orders a device's queue with a CUDA stream of other code, without waiting. On the CPU these do nothing.
namespace lacuna::detail {

void wait_for_stream(Device& device, CUstream_st* foreign);
void make_stream_wait(Device& device, CUstream_st* foreign);

/// For a stream that may have been destroyed, and so can't be named. This one makes the host wait.
void wait_for_all_streams(Device& device);

}  // namespace lacuna::detail
