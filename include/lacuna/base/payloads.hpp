#pragma once

#include <complex>
#include <limits>

#include "lacuna/base/config.hpp"

// What structural nodes hold besides their operands.
namespace lacuna::detail {

struct NoPayload {
  bool operator==(const NoPayload&) const = default;
};

/// The diagonals to keep, by column minus row.
struct Band {
  static constexpr Index unbounded = std::numeric_limits<Index>::max();
  Index lowest = -unbounded;
  Index highest = unbounded;

  LACUNA_INLINE bool has(Index row, Index col) const { return col - row >= lowest && col - row <= highest; }
  bool operator==(const Band&) const = default;
};

/// How a block matrix's operands, given row by row, are arranged.
struct Grid {
  int cols;

  bool operator==(const Grid&) const = default;
};

struct Extents {
  Index rows;
  Index cols;

  bool operator==(const Extents&) const = default;
};

/// A reduction that gives one number for each row of a matrix.
struct RowReduction {
  enum class Of : std::uint8_t { max, min, argmax, argmin, norm, count, sum, dot };
  Of of;
  bool only_stored = false;

  LACUNA_INLINE constexpr bool seeks_extreme() const { return of <= Of::argmin; }
  LACUNA_INLINE constexpr bool gives_extreme() const { return of <= Of::min; }
  bool operator==(const RowReduction&) const = default;
};

/// An array whose elements depend on their position alone.
struct Generator {
  enum class Of : std::uint8_t { uniform, normal, linspace };
  Of of;
  Extents extents;
  std::uint64_t seed = 0;
  std::complex<double> first = 0;
  std::complex<double> last = 0;

  bool operator==(const Generator&) const = default;
};

/// What a write to a selection does with the value that is there.
enum class Combine : std::uint8_t { replace, add, min, max };

}  // namespace lacuna::detail
