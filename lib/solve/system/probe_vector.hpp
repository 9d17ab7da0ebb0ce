#pragma once

#include "dynamic/vectors.hpp"

namespace lacuna::detail {

/// A repeatable random vector. Its elements have either sign and magnitudes from 0.5 to 1.5, so that no row
/// of an ordinary matrix cancels.
AnyVector probe_vector(Index size, std::uint64_t seed);

}  // namespace lacuna::detail
