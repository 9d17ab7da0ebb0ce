#include "spectra/eigen/definiteness.hpp"

#include "solve/direct/factorisation.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/eigen/inverses.hpp"
#include "spectra/eigen/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

using Is = Definiteness::Is;

// Rounding a semi-definite matrix to single precision moves its zeros by less than this.
constexpr double rounded_zero = 1e-5;

/// Lanczos finds a negative value at the rate at which CG would converge, so a few rounds settle a mass
/// matrix.
std::optional<Definiteness> by_lanczos(const GivenMatrix& matrix, const AnyVector& scales) {
  constexpr Index size = 30;
  constexpr int most_rounds = 8;
  KrylovSchur process(Basis(matrix.dtype, matrix.rows, size + 1), true, [&](const AnyVector& x, AnyVector y) {
    y = hadamard(scales, matrix.product() * vector_of(hadamard(scales, x), matrix.rows));
  });
  double highest = 0;
  for (int round = 0; round < most_rounds; ++round, process.keep(size / 2)) {
    const RitzValues ritz = process.grow(0, size, score_for(Which::smallest, 0));
    highest = greater(highest, ritz.values.cwiseAbs().maxCoeff());
    const double lowest = ritz.values(0).real();
    if (lowest < -rounded_zero * highest) return Definiteness{Is::indefinite};
    const double steps = static_cast<double>(size) * (1 + round / 2.0);
    if (2 * steps * std::sqrt(greater(lowest - ritz.residuals(0), 0.0) / highest) >= 18)
      return Definiteness{Is::definite, true};
  }
  return std::nullopt;
}

bool has_cholesky_factors(const AnyExpression& matrix) {
  try {
    const Factorisation factors(formed(matrix), {.factoring = Factoring::cholesky});
    return true;
  } catch (const SingularError&) {
    return false;
  }
}

}  // namespace

Definiteness definiteness_of(const GivenMatrix& matrix, const AnyVector& row_norms) {
  // Below this, factors take less time than Lanczos.
  constexpr Index least_iterated_rows = 1000;
  const SparsePtr& entries = matrix.entries;
  AnyVector scales = unset_doubles(matrix.rows) =
      entries ? real(diagonal(entries)) : AnyExpression(row_norms);
  if (entries && reduced(ReduceOp::min, where(scales, scales, -1.0 * row_norms)) < 0) return {Is::indefinite};
  scales = 1.0 / sqrt(where(scales, scales, 1.0));
  const SparsePtr scaled = entries ? scaled_copy(*entries, scales, scales, matrix.dtype) : nullptr;
  if (scaled && reduced(ReduceOp::max, row_sums(abs(scaled)) - 2 * abs(diagonal(scaled))) < -0.01)
    return {Is::definite, true};
  if (matrix.rows >= least_iterated_rows) {
    if (const std::optional<Definiteness> found = by_lanczos(matrix, scales)) return *found;
  }
  if (!can_be_factored(scaled) || has_cholesky_factors(scaled)) return {Is::definite};
  return {has_cholesky_factors(scaled + rounded_zero * sparse_identity(matrix.dtype, matrix.rows))
              ? Is::semidefinite
              : Is::indefinite};
}

}  // namespace lacuna::detail
