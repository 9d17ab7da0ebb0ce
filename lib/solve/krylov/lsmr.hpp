#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/solve/methods.hpp"

namespace lacuna::detail {

/// The backward error is the smaller of norm(r) / norm(b) and norm(adjoint(A) * r) / (norm(A) * norm(r)).
struct LsmrJob {
  AnyExpression a;
  AnyExpression adjoint;
  std::optional<AnyVector> scales;  // They multiply the columns, and have the matrix's type.
  double epsilon;                   // The relative rounding error of a product.
  double backward_error;            // The tolerance.
  /// If set, it goes on until x changes by less than this share while the backward error falls eightfold, or
  /// until that is rounding.
  std::optional<double> change;
  Index limit;
  std::function<bool(const Progress&)> callback;  // Returning false stops it.
  bool stops_at_once = false;  // If not, the callback may be told of several iterations after they have run.
};

struct LsmrResult {
  SolveReport report;
  bool has_settled = false;  // Whether x had stopped changing.
};

/// Goes on from x.
LsmrResult run_lsmr(const LsmrJob& job, AnyVector& x, const AnyVector& b);

}  // namespace lacuna::detail
