#pragma once

#include "storage/dense.hpp"
#include "storage/pattern.hpp"

// Numbering the unknowns of a square matrix so that linked ones are near each other. Each run of `block_size`
// rows is one node, which stays together.
namespace lacuna::detail {

/// For each new number, the old one. The same pattern always gets the same list. Waits.
std::shared_ptr<const IndicesState> find_locality_order(Device& device, const CsrView& csr, Index block_size);

/// Whether most entries of a sample read a part of x that the neighbouring rows don't, so that caches don't
/// help. Waits.
bool is_scattered(Device& device, const CsrView& csr, Index block_size);

}  // namespace lacuna::detail
