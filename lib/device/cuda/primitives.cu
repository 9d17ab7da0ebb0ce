// Scan and sort, from CUB. They take long to compile, so no other file includes them.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "device/cuda/cuda_device.hpp"
#include "device/for_each.hpp"
#include "lacuna/kernels/launch.cuh"

namespace lacuna::detail {
namespace {

/// CUB is called once for the size of its workspace, and once to work.
template <class Call>
void with_workspace(Device& device, const char* doing, Call call) {
  cudaGetLastError();  // CUB would report an error that other code has left behind, and perhaps handled.
  std::size_t bytes = 0;
  check(call(nullptr, bytes), doing);
  const BufferPtr workspace = device.allocate(static_cast<Index>(bytes), 1);
  ++device.counters.launches;
  check(call(workspace->data(), bytes), doing);
}

Array<std::uint32_t> count_up(Device& device, Index count) {
  return tabulate<std::uint32_t>(device, count, [] LACUNA_HD(Index i) { return i; });
}

template <class Key>
Array<std::uint32_t> sort_keys(Device& device, Array<Key>& keys, Array<std::uint32_t> sources, int bits) {
  if (keys.size == 0 || bits == 0) return sources;
  const auto other_keys = device.array<Key>(keys.size);
  const auto other_sources = device.array<std::uint32_t>(keys.size);
  cub::DoubleBuffer<Key> key_buffers(keys.data(), other_keys.data());
  cub::DoubleBuffer<std::uint32_t> source_buffers(sources.data(), other_sources.data());
  with_workspace(device, "sorting", [&](void* workspace, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, key_buffers, source_buffers,
                                           static_cast<std::uint32_t>(keys.size), 0,
                                           lesser<int>(bits, 8 * sizeof(Key)), device.stream());
  });
  if (key_buffers.selector == 1) keys = other_keys;
  return source_buffers.selector == 1 ? other_sources : sources;
}

__global__ void loop_test_kernel(cudaGraphConditionalHandle handle, const double* running, int* last_copy) {
  *last_copy = INT_MAX;
  cudaGraphSetConditional(handle, *running != 0 ? 1 : 0);
}

}  // namespace

cudaError_t launch_loop_test(cudaGraphConditionalHandle handle, const LoopLaunch& loop, cudaStream_t stream) {
  return launch_kernel(loop_test_kernel, 1, 1, 0, stream, handle, loop.running, loop.last_copy);
}

void CudaDevice::exclusive_scan(Index* values, Index count) {
  with_workspace(*this, "scanning", [&](void* workspace, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, count, stream());
  });
}

Array<std::uint32_t> CudaDevice::sort(Array<std::uint32_t>& keys, int bits) {
  return sort_keys(*this, keys, count_up(*this, keys.size), bits);
}

Array<std::uint32_t> CudaDevice::sort(Array<std::uint64_t>& keys, int bits) {
  return sort_keys(*this, keys, count_up(*this, keys.size), bits);
}

void CudaDevice::sort_pairs(Array<std::uint32_t>& keys, Array<std::uint32_t>& values, int bits) {
  values = sort_keys(*this, keys, values, bits);
}

}  // namespace lacuna::detail
