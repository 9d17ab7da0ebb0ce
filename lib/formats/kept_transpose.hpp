#pragma once

#include "storage/sparse.hpp"

// A matrix keeps the values of its transpose once a statement has needed those of the same version twice.
namespace lacuna::detail {

/// The values, brought up to date, or null if they aren't kept. Statements of one form have one `statement`.
BufferPtr kept_transpose(Device& device, const SparseState& matrix, std::uint64_t statement);

/// Whether that would launch nothing.
bool has_current_transpose(const SparseState& matrix);

}  // namespace lacuna::detail
