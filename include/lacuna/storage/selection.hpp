#pragma once

#include <memory>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

struct IndicesState;

struct Range {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  bool operator==(const Range&) const = default;
};

/// Rows or columns: all, a range or a list.
struct Selection {
  bool everything = false;
  Range range;
  std::shared_ptr<const IndicesState> list;

  /// With `all` replaced by a range. Throws IndexError if an index isn't below `extent`.
  Selection within(Index extent, const char* dimension) const;
  bool operator==(const Selection&) const = default;
};

struct Selections {
  Selection rows;
  Selection cols;

  bool operator==(const Selections&) const = default;
};

}  // namespace lacuna::detail
