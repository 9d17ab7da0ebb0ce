#pragma once

#include <span>
#include <vector>

#include "device/queue_lock.hpp"
#include "lacuna/kernels/sparse_views.hpp"
#include "lacuna/storage/arrays.hpp"

namespace lacuna::detail {

/// A user's 32- or 64-bit indices as kernels read them: counted from 0.
struct IndexView {
  Offsets raw;
  Index base = 0;

  // Unsigned, so that the most negative index doesn't overflow on its way to being refused.
  LACUNA_INLINE Index operator[](Index i) const {
    return static_cast<Index>(static_cast<std::uint64_t>(raw[i]) - static_cast<std::uint64_t>(base));
  }
  LACUNA_INLINE bool is_outside(Index i, Index extent) const {
    return (*this)[i] < 0 || (*this)[i] >= extent;
  }
};

/// A user's index array, copied to the device unless it is there.
struct StagedIndices {
  StagedIndices(Device& device, IndexArray array, IndexBase base)
      : buffer(device.stage(array.data, array.size * (array.wide ? 8 : 4))),
        view{{buffer->data(), array.wide}, base == IndexBase::one ? 1 : 0} {}

  /// As the user wrote it, for a message.
  Index written(Index i) const {
    Device& device = buffer->device();
    return view.raw.wide ? device.read(static_cast<const std::int64_t*>(view.raw.data) + i)
                         : device.read(static_cast<const std::int32_t*>(view.raw.data) + i);
  }

  BufferPtr buffer;
  IndexView view;
};

inline std::vector<Index> copy_to_host(Device& device, IndexArray array) {
  const QueueLock lock(device);
  const auto read = [&](auto element) {
    std::vector<decltype(element)> host(static_cast<std::size_t>(array.size));
    device.transfer(host.data(), array.data, array.size * Index{sizeof(element)});
    return std::vector<Index>(host.begin(), host.end());
  };
  return array.wide ? read(std::int64_t{}) : read(std::int32_t{});
}

template <class I>
std::vector<Index> copy_to_host(Device& device, const I* data, Index size) {
  return copy_to_host(device, std::span<const I>(data, static_cast<std::size_t>(size)));
}

}  // namespace lacuna::detail
