#pragma once

#include <functional>
#include <optional>

#include "dynamic/vectors.hpp"

// What a preconditioner can offer an iteration, beyond its product.

namespace lacuna::detail {

/// The preconditioner is a multiple of diagonal(scales) * core * diagonal(scales), whose core works in single
/// precision. So CG can scale and convert within passes that it makes anyway.
struct MixedPrecisionCore {
  AnyVector scales;  // Real, and in single precision.
  AnyVector input;
  AnyVector output;
  std::function<void(const DensePtr& dot)> run;  // It also stores dot(input, output).
  std::function<double()> multiple;
};

/// Which errors a preconditioner's product with the residual shows.
enum class Coverage : std::uint8_t {
  rough_errors,
  all_but_null_space,  // The matrix is singular, or too nearly so for this preconditioner.
  all_errors
};

/// A preconditioner that is near the inverse, as multigrid is.
class ErrorEstimator {
 public:
  virtual ~ErrorEstimator() = default;

  /// It may wait.
  virtual Coverage coverage() = 0;
};

inline Coverage coverage_of(const OperatorPtr& preconditioner) {
  auto* estimator = dynamic_cast<ErrorEstimator*>(preconditioner.get());
  return estimator != nullptr ? estimator->coverage() : Coverage::rough_errors;
}

class IteratedOperator : public Operator {
 public:
  using Operator::Operator;

  virtual std::optional<MixedPrecisionCore> mixed_precision_core() { return std::nullopt; }

  /// The operator for vectors that hold `columns` values for each row. It is good until refresh().
  virtual OperatorPtr for_columns(Index columns) = 0;
};

/// As IteratedOperator::for_columns, also for a matrix's operator. Null for any other.
OperatorPtr operator_for_columns(const OperatorPtr& single, Index columns);

}  // namespace lacuna::detail
