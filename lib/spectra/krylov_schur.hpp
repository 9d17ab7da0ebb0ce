#pragma once

#include "spectra/basis.hpp"
#include "spectra/restarts.hpp"

namespace lacuna::detail {

/// Writes its second argument from its first.
using Multiply = std::function<void(const AnyVector&, AnyVector)>;

inline Multiply product_with(const AnyExpression& matrix) {
  return [matrix](const AnyVector& x, AnyVector y) { y = matrix * x; };
}

/// Stewart's restarted Arnoldi process. For a Hermitian operator, it is thick-restart Lanczos.
class KrylovSchur final : public RestartedProcess {
 public:
  /// The basis has room for size + 1 vectors.
  KrylovSchur(Basis basis, Index size, bool is_hermitian, Multiply multiply, Score score);

  RitzValues grow() override;
  void keep(Index count) override;
  void lock(Index count) override;

  /// After grow(): starts again with another operator, from a combination of the Ritz vectors.
  void restart(Multiply multiply, Score score, const Eigen::VectorXcd& weights);

  const Basis& basis() const { return basis_; }
  const SchurForm& form() const { return form_; }

 private:
  Basis basis_;
  bool is_hermitian_;
  Multiply multiply_;
  Score score_;
  Small projected_;  // The operator times the basis is the basis, with one more vector, times this.
  SchurForm form_;
  Index kept_ = 0;
};

/// The estimates for a process whose values are the problem's own.
Residuals plain_estimate(const RitzValues& ritz, const Monitor& monitor, double epsilon);

/// For an inverted problem, whose residuals say little about the true ones.
Residuals inverted_estimate(const RitzValues& ritz, const Monitor& monitor, double accuracy);

/// For any but Which::nearest, the shift is ignored.
Score score_for(Which which, std::complex<double> shift);

/// Calls attempt(offset) for ever larger offsets from a shift that is an eigenvalue, until one doesn't throw.
/// `unit` is the size of the eigenvalues.
void beside_shift(double unit, const Monitor& monitor, const std::function<void(double)>& attempt);

}  // namespace lacuna::detail
