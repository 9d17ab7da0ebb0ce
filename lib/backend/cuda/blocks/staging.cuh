#pragma once

#include <cuda_pipeline_primitives.h>

#include "kernels/element_products.hpp"

// A warp copies its blocks to shared memory with coalesced reads.
namespace lacuna::detail {

/// A block's rows (or columns, if it is column-major) lie an odd number of elements apart in shared memory,
/// so that lanes use different banks.
class ElementStaging {
 public:
  static constexpr bool moves_packets = false;

  explicit ElementStaging(int size)
      : size_(size), factor_(size % 2 == 0 ? static_cast<unsigned>(ceil_div(1 << 20, size)) : 0) {}

  LACUNA_INLINE int size() const { return size_; }
  LACUNA_INLINE int pitch() const { return size_ | 1; }

  /// Starts copying `count` elements. The division is exact, since count * size is below 2^20.
  template <class T>
  __device__ __forceinline__ void copy(T* to, const T* from, int count) const {
    constexpr int batch = 4;
    const auto copy_one = [&](unsigned i) {
      __pipeline_memcpy_async(to + i + (i * factor_ >> 20), from + i, sizeof(T));
    };
    int i = threadIdx.x % warp_lanes;
#pragma unroll 1
    for (; i + (batch - 1) * warp_lanes < count; i += batch * warp_lanes) {
#pragma unroll
      for (int n = 0; n < batch; ++n) copy_one(i + n * warp_lanes);
    }
#pragma unroll
    for (int n = 0; n < batch - 1; ++n) {
      if (i + n * warp_lanes < count) copy_one(i + n * warp_lanes);
    }
  }

 private:
  int size_;
  unsigned factor_;
};

/// The same in 16-byte packets, for aligned blocks of one size. It needs fewer loads and stores, which limit
/// the speed for large blocks.
template <class T, int Size>
class PacketStaging {
 public:
  static constexpr bool moves_packets = true;

  LACUNA_INLINE static int size() { return Size; }
  LACUNA_INLINE static constexpr int pitch() { return (line_packets | 1) * per_packet; }

  /// Starts copying `count` elements, which make whole blocks.
  __device__ __forceinline__ static void copy(T* to, const T* from, int count) {
    const int lane = threadIdx.x % warp_lanes;
    to += lane / line_packets * pitch() + lane % line_packets * per_packet;
    from += lane * per_packet;
#pragma unroll 1
    for (int first = 0; first < count / Size; first += Size) {
#pragma unroll
      for (int line = 0; line < Size; line += warp_lanes / line_packets)
        __pipeline_memcpy_async(to + (first + line) * pitch(), from + (first + line) * Size, packet_bytes);
    }
  }

 private:
  static constexpr int per_packet = packet_bytes / sizeof(T);
  static constexpr int line_packets = Size / per_packet;
  static_assert(Size % per_packet == 0 && warp_lanes % line_packets == 0 &&
                Size * line_packets % warp_lanes == 0);
};

}  // namespace lacuna::detail
