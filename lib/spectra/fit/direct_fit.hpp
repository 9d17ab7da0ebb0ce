#pragma once

#include "dynamic/vectors.hpp"

// Direct methods for least squares. They take a finite matrix in double precision. With a `damp`
// above 0, the problem has damp times the identity below that matrix, and b has rows for it.
namespace lacuna::detail {

class DirectFit {
 public:
  virtual ~DirectFit() = default;

  /// The shortest x that minimises norm(b - A*x), or nothing if it can't be found accurately. Waits.
  virtual std::optional<AnyVector> solve(const AnyVector& b) = 0;
  /// Whether solve() refines its answer itself.
  virtual bool refines() const = 0;
  virtual const char* name() const = 0;
};

/// Factors a dense copy on the host. What lies within `precision` of each entry doesn't add to the rank.
std::unique_ptr<DirectFit> dense_fit(const SparsePtr& matrix, double damp, double precision);
double dense_fit_seconds(DType dtype, Index rows, Index cols);

/// Factors sparse augmented systems, when it first needs them.
std::unique_ptr<DirectFit> augmented_fit(const SparsePtr& matrix, double damp, double precision);
bool augmented_fit_takes_at_most(const SparsePtr& matrix, double seconds);

}  // namespace lacuna::detail
