#pragma once

#include "lacuna/ir/tree.hpp"
#include "storage/sources.hpp"

namespace lacuna::detail {

/// The statement's arrays, with those that its solvers and factors were set up from.
std::shared_ptr<const Sources> sources_of(const Tree& tree);

}  // namespace lacuna::detail
