#pragma once

#include <optional>

#include "data/dense.hpp"
#include "data/mask.hpp"
#include "data/pattern.hpp"

// The symbolic part of statements with a sparse result, kept so that new values don't repeat it.
namespace lacuna::detail {

enum class Derivation : std::uint8_t {
  product,
  sum,
  intersection,
  equality,
  selection,
  band,
  kron,
  placement,
  diagonal,
  full
};

struct DerivedKey {
  Derivation kind;
  std::vector<Index> numbers = {};
  std::vector<std::shared_ptr<const IndicesState>> lists = {};
  std::vector<PatternPtr> operands = {};
};

/// A pattern, with what it takes to compute its values.
struct Derived {
  PatternPtr pattern;
  Array<std::uint32_t> sources = {};  // Of a selection: the operand's entry for each.
  std::vector<Mask> masks = {};       // Of a sum: the entries that each operand has, or empty for all.
  // Of a product on a GPU.
  Array<RowChunk> pieces = {};
  Index longest_row = 0;
  bool has_short_rows = true;
  Array<std::uint16_t> places =
      {};  // Each product's place in its piece. Empty if that would take too much memory.
  Array<Index> first_places = {};  // For each row. Rows with the same columns share their places.
};

/// A result is kept until one of its operands or its context dies, memory is short, or it is the least
/// recently used and the device has this many, or they take an eighth of its memory.
inline constexpr int most_derived_patterns = 64;

std::optional<Derived> find_derived(Device& device, const DerivedKey& key);

/// What is kept for the key, after building it if need be.
Derived derived(Device& device, const DerivedKey& key, const std::function<Derived()>& build);

void forget_derived(const Pattern& operand) noexcept;
void forget_derived(const Device& device) noexcept;

}  // namespace lacuna::detail
