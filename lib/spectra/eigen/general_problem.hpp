#pragma once

#include "spectra/eigen/inverses.hpp"
#include "spectra/eigen/krylov_schur.hpp"

namespace lacuna::detail {

/// Any square pencil, for Krylov-Schur in complex arithmetic.
class GeneralProblem : public Pencil {
 public:
  GeneralProblem(GivenMatrix matrix, std::optional<GivenMatrix> mass, Monitor& watcher)
      : Pencil(std::move(matrix), std::move(mass), false, watcher) {}

  /// False if the values are so sensitive that rounding costs them digits. Throws ConvergenceError if it
  /// leaves fewer than four.
  bool solve(Which which, std::complex<double> shift);

  /// True residuals. Waits.
  Residuals residuals_of(const DensePtr& candidates) const;

  Eigen::VectorXcd values;
  DensePtr vectors;

 private:
  void iterate(Which which, std::complex<double> shift);
  void shift_and_invert(std::complex<double> shift);
  KrylovSchur process_for(Multiply multiply, const std::optional<Condensation>& condensed = {}) const;
  Residuals confirm(const KrylovSchur& process, const Basis& schur_vectors, const Positions& wanted,
                    const SpectralTransform& transform);
  void make_real_pairs_real(const SpectralTransform& transform);

  std::uint64_t seed_ = 0;
  double condition_ = 1;      // The largest condition number of a value.
  Eigen::VectorXd rounding_;  // What rounding may leave in each pair's residual.
};

}  // namespace lacuna::detail
