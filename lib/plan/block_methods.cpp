#include "plan/program.hpp"

// Measurements are from an H100 80GB HBM3, in double precision.
namespace lacuna::detail {
namespace {

/// cuBLAS gives each matrix about one thread block, so it needs many of them.
double batched_microseconds(double size, double count, const DeviceInfo& device) {
  const double cube = size * size * size;
  return 2e-5 * cube * greater(1.0, 2 * count / device.multiprocessors) + 8 * size;
}

/// cuSOLVER spreads one matrix over the GPU, but pays a latency for each column.
double streams_microseconds(double size, double count) {
  constexpr double overlap = 4;
  return 2.6 * size * greater(1.0, count / overlap) + count * size * size * size / 3e7;
}

}  // namespace

BlockMethod choose_block_method(const BlockBin& bin, DType dtype, const DeviceInfo& device) {
  if (!device.is_gpu) return BlockMethod::host;
  if (bin.size == 0 || (!device.prefers_vendor && bin.size <= largest_register_block))
    return BlockMethod::registers;
  if (!device.prefers_vendor && bin.size <= largest_on_chip_block(dtype)) return BlockMethod::thread_block;
  const auto count = static_cast<double>(bin.count);
  return batched_microseconds(bin.size, count, device) <= streams_microseconds(bin.size, count)
             ? BlockMethod::vendor_batched
             : BlockMethod::vendor_streams;
}

}  // namespace lacuna::detail
