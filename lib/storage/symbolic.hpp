#pragma once

#include <optional>

#include "storage/dense.hpp"
#include "storage/mask.hpp"
#include "storage/pattern.hpp"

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
  full,
  masked,
  reshaped,
  repeated,
  written
};

struct SymbolicKey {
  Derivation kind;
  std::vector<Index> numbers = {};
  std::vector<std::shared_ptr<const IndicesState>> lists = {};
  std::vector<PatternPtr> operands = {};
};

struct Stretches;

/// A pattern, with what it takes to compute its values.
struct SymbolicResult {
  PatternPtr pattern;
  Array<std::uint32_t> sources = {};  // Of a selection: the operand's entry for each.
  std::vector<Mask> masks = {};       // Of a sum: the entries that each operand has, or empty for all.
  // Of a product on a GPU.
  Array<RowChunk> pieces = {};
  Index longest_row = 0;
  bool has_short_rows = true;
  Array<std::uint16_t> positions =
      {};  // Each product's position in its piece. Empty if that would take too much memory.
  Array<Index> first_positions = {};  // For each row. Rows with the same columns share their positions.
  // For each entry of A in a short row, 8 bytes: its products' positions in that row. Empty if some entry has
  // more.
  Array<std::uint64_t> short_positions = {};
  // For each piece of a row that has several, and each entry of A in that row: how many products come before
  // it.
  Array<std::int32_t> run_starts = {};
  Array<Index> first_run_starts = {};  // For each piece.
  std::shared_ptr<const Stretches> stretches =
      {};  // If A's rows are cut. The rest is then for the second product.
};

/// The first of two products, in which each stretch of a row of A is a row.
struct Stretches {
  BufferPtr offsets;
  PatternPtr summing;  // The stretches of each row.
  SymbolicResult product;
};

/// A result is cached until one of its operands or its context dies, or memory is short. The least recently
/// used is also dropped when a device has this many, or they take an eighth of its memory.
inline constexpr int most_symbolic_results = 64;

std::optional<SymbolicResult> find_symbolic(Device& device, const SymbolicKey& key);

/// The cached result for the key, which is built if need be.
SymbolicResult symbolic_result(Device& device, const SymbolicKey& key,
                               const std::function<SymbolicResult()>& build);

void forget_symbolic(const Pattern& operand) noexcept;
void forget_symbolic(const IndicesState& list) noexcept;
void forget_symbolic(const Device& device) noexcept;

}  // namespace lacuna::detail
