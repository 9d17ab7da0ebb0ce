#pragma once

#include "solve/direct/attempts.hpp"

// Estimates of a factorisation's time and memory, from the predicted fill and the factoriser's costs.
namespace lacuna::detail {

/// Whether factoring is estimated to take at most this long, the estimate's own ordering included.
bool factors_within(const SparsePtr& matrix, double seconds, bool on_host);

/// Throws OutOfMemory if the attempt would take too much memory or time.
void require_affordable(const SparsePtr& matrix, const PivotingAttempt& attempt);

/// Whether the host may factor a sparse matrix again, once an attempt has failed.
bool is_host_fallback_affordable(const SparsePtr& matrix);

}  // namespace lacuna::detail
