#pragma once

#include "solve/direct/attempts.hpp"

// Estimates of a factorisation's time and memory, from the predicted fill and the factoriser's costs.
namespace lacuna::detail {

/// Whether factoring is estimated to take at most this long, the estimate's own ordering included.
bool factors_within(const SparsePtr& matrix, double seconds, bool on_host);

/// In seconds, with the best sparse factoriser that there is.
struct FactorTimes {
  double factoring;  // With the ordering.
  double solve;      // With refinement.
};

/// Lower bounds for a mesh with this many entries, which need no ordering.
FactorTimes least_factor_times(Index entries);

/// Factors that would take over a quarter of the memory take forever.
FactorTimes factor_times(const SparsePtr& matrix);

/// Throws OutOfMemory if the attempt would take too much memory or time.
void require_affordable(const SparsePtr& matrix, const PivotingAttempt& attempt);

/// Whether the host may factor a sparse matrix again, once an attempt has failed.
bool is_host_fallback_affordable(const SparsePtr& matrix);

}  // namespace lacuna::detail
