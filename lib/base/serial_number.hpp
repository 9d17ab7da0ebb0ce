#pragma once

#include <atomic>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// Names an immutable object. Unlike an address it is never used again, so a key can hold it without keeping
/// the object alive.
inline Index next_serial_number() {
  static std::atomic<Index> last{0};
  return ++last;
}

}  // namespace lacuna::detail
