#pragma once

#include "solve/direct/factoriser.hpp"

// Which factorisers are tried on a matrix, and with which pivoting.
namespace lacuna::detail {

/// One way to factor.
struct PivotingAttempt {
  const Factoriser* factoriser;
  FactorVariant variant;
  bool analyses_anew = false;
};

/// The available factorisers for a dense or a sparse matrix, as far as the first that takes any
/// matrix and has no fallback.
std::vector<const Factoriser*> factorisers_for(bool is_dense, bool stays_on_host,
                                               double operations_per_row = HUGE_VAL);

/// Their variants that suit the matrix, in the order to try them. `has_order` says whether it has an order of
/// elimination with pivots on the diagonal.
std::vector<PivotingAttempt> list_attempts(std::span<const Factoriser* const> factorisers, Symmetry symmetry,
                                           bool has_order);

/// Whether sparse matrices on the current device can be factored there. It loads cuDSS.
bool has_gpu_factoriser();

}  // namespace lacuna::detail
