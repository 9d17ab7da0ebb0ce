#pragma once

#include "lacuna/storage/sparse_state.hpp"

// The implementations of SparseMatrix's members with these names.
namespace lacuna::detail {

void optimize(Device& device, const SparsePtr& state);
void set_format(Device& device, const SparsePtr& state, Format format);
Format format_of(const SparseState& state);

}  // namespace lacuna::detail
