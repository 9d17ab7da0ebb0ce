#include "plan/choices.hpp"

// Measurements are from an H100 80GB HBM3, in double precision.
namespace lacuna::detail {
namespace {

// Microseconds to factor, with cuBLAS batched and then cuSOLVER on eight streams:
//   count \ size   160           256           512             1024
//   4              510, 396      1414, 598     5179, 2001      26848, 4573
//   16             515, 1017     1439, 1431    5243, 6812      27830, 14284
//   64             526, 3922     1561, 5547    5830, 26371     32723, 54392
//   256            835, 15854    3056, 21964   14928, 104798

/// cuBLAS gives each matrix about one thread block, so it needs many of them.
double batched_microseconds(double size, double count, const DeviceInfo& device) {
  return size * size * (0.016 + 1.3e-5 * size) * greater(1.0, 1.3 * count / device.multiprocessors);
}

/// cuSOLVER spreads one matrix over the GPU, but pays a latency for each column.
double streams_microseconds(double size, double count) {
  return 1.2 * size + count * size * ((size <= 256 ? 0.35 : 0.8) + size * size / 1e10);
}

}  // namespace

BlockMethod choose_block_method(const BlockBin& bin, DType dtype, const DeviceInfo& device) {
  if (!device.is_gpu) return BlockMethod::host;
  if (bin.size == 0 || (!device.prefers_vendor && bin.size <= largest_register_block))
    return BlockMethod::registers;
  if (!device.prefers_vendor && bin.size <= largest_on_chip_block(dtype)) return BlockMethod::thread_block;
  if (!device.prefers_vendor && bin.size <= largest_panel_block) return BlockMethod::panels;
  const auto count = static_cast<double>(bin.count);
  return batched_microseconds(bin.size, count, device) <= streams_microseconds(bin.size, count)
             ? BlockMethod::vendor_batched
             : BlockMethod::vendor_streams;
}

}  // namespace lacuna::detail
