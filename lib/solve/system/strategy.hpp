#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/solve/methods.hpp"

namespace lacuna::detail {

class Strategy;
using StrategyPtr = std::unique_ptr<Strategy>;

/// A method that has been set up for one matrix.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// x is a finite guess, and stays finite. b is finite and not 0.
  virtual SolveReport improve(AnyVector& x, const AnyVector& b) = 0;

  /// Iterates on all columns of b at once, which gives improve() its guesses. Without a report, x is
  /// unchanged.
  virtual std::optional<SolveReport> iterate_columns(const DensePtr& /*b*/, const DensePtr& /*x*/) {
    return std::nullopt;
  }

  /// Solves and checks all columns at once, if has_factors(). Without a report, x may hold anything.
  virtual std::optional<SolveReport> solve_columns(const DensePtr& /*b*/, const DensePtr& /*x*/) {
    return std::nullopt;
  }

  /// A strategy for the adjoint matrix, which shares what it can, or null if this one will do. `kind` made
  /// the preconditioner. It is good until refresh().
  virtual StrategyPtr adjoint(const PreconditionerChoice& kind) = 0;

  /// Whether record() works.
  virtual bool can_be_recorded() const { return false; }

  /// Whether a solve has had to try what record() can't.
  virtual bool has_needed_host() const { return false; }

  /// Adds a solve from x = 0 to the user's capture or loop. The result is 1 if that succeeds, and otherwise
  /// 0.
  virtual AnyScalar record(AnyVector& /*x*/, const AnyVector& /*b*/) {
    throw std::logic_error("this strategy can't be recorded");
  }

  virtual double log_determinant() = 0;
  virtual Inertia inertia() {
    throw Error("inertia: this solver has no factors; make it with ldlt() or cholesky()");
  }

  /// Lets the next set-up have the factors' workspace. This strategy still works.
  virtual void release_factors() {}

  /// As Operator::refresh. It may keep `values`.
  virtual bool refresh(const SystemPtr& /*values*/) { return false; }

  /// What runs where, in sentences.
  virtual std::string describe() const = 0;

  virtual bool has_factors() const { return false; }

  /// The inverse, if applying it once needs no check.
  virtual OperatorPtr exact_inverse() const { return nullptr; }
};

inline double default_tolerance(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-5 : 1e-8; }

}  // namespace lacuna::detail
