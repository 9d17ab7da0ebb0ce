#pragma once

#include "lacuna/storage/sparse_state.hpp"
#include "storage/dense.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail {

/// The pattern of a list of positions, and which of them add up to each entry.
struct Assembly {
  PatternPtr pattern;
  Array<std::uint32_t> sources;  // The list's positions, sorted stably by entry.
  Array<std::uint32_t> starts;   // Each entry's first source, and the end. Empty if no position repeats.
};

void assemble_values(Device& device, const Assembly& assembly, const DenseState& out, const Strided& given);

/// The entry that each position adds to.
std::shared_ptr<const IndicesState> entries_of_positions(Device& device, const Assembly& assembly);

}  // namespace lacuna::detail
