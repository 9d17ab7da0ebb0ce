#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// Gives inverse(A) * b, or nothing if it fails.
using TrySolve = std::function<std::optional<AnyVector>(const AnyVector& b)>;

/// Whether rounding the entries to single precision can change a solution by 3%. The matrix may then have
/// been singular before it was rounded. The condition number only bounds that change, and can be a thousand
/// times too high, since rounding errors mostly cancel.
///
/// The system holds the rounded entries in double precision, and x is any large solution. Waits.
bool is_decided_by_rounding(const LinearSystem& system, const AnyVector& x, const TrySolve& solve);

}  // namespace lacuna::detail
