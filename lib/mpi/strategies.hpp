#pragma once

#include "mpi/matrix.hpp"
#include "solve/system/strategy.hpp"

// Ways to solve a system on more than one rank. All ranks call each function, and get the same result or
// error.
namespace lacuna::detail {

struct SharedStrategy {
  /// As Strategy::improve.
  std::function<SolveReport(AnyVector& x, const AnyVector& b)> improve;
  std::function<std::string()> describe;
  bool has_null_space = false;  // As far as its multigrid can tell.
};

/// `product` is the matrix's system_operator().
SharedStrategy shared_iteration(const DistributedPtr& matrix, const std::shared_ptr<RowShare>& product,
                                MethodChoice method, const PreconditionerChoice& preconditioner,
                                const StallLimit& stall_limit = {}, const Assurance& assurance = {});

/// An ordinary solver on rank 0.
SharedStrategy solved_at_root(const DistributedPtr& matrix, const MethodChoice& method);

SharedStrategy shared_automatic(const DistributedPtr& matrix, const MethodChoice& method);

}  // namespace lacuna::detail
