#include "spectra/eigen/hermitian_problem.hpp"

#include "base/message.hpp"
#include "spectra/graded.hpp"

namespace lacuna::detail {
namespace {

using Is = Definiteness::Is;

HostSpectrum projected_eigh(const DensePtr& matrix) {
  const HostMatrix projected = downloaded(matrix);
  const Eigen::VectorXd magnitudes = projected.diagonal().cwiseAbs();
  if (magnitudes.maxCoeff() <= 1e4 * magnitudes.minCoeff()) return host_eigh(projected);
  const Spectrum found = graded_eigh(uploaded(projected / 2 + projected.adjoint() / 2, matrix->dtype));
  return {downloaded(found.values).real(), downloaded(found.vectors)};
}

}  // namespace

HermitianProblem::HermitianProblem(GivenMatrix stiffness, std::optional<GivenMatrix> mass, Monitor& watcher)
    : Pencil(std::move(stiffness), std::move(mass), true, watcher) {
  if (!m) return;
  if (has_entries() && reduced(ReduceOp::min, mass_norms) == 0)
    massless.emplace(k.entries, where(mass_norms, 0.0, 1.0));
  if (massless && massless->dimension < monitor.count())
    fail<ShapeError>("eigsh: ", monitor.count(), " values were asked for, but only ", massless->dimension,
                     " unknowns have mass");
  mass_kind = definiteness_of(filled_mass(), mass_norms);
  if (mass_kind.is == Is::definite) {
    metric_ = m->product();
    return;
  }
  // The vectors are orthogonal in any mixture of the two matrices, so a definite one is taken.
  massless.reset();
  if (!has_entries())
    fail<Error>("eigsh: the mass matrix isn't positive definite, and then both matrices need their entries");
  GivenMatrix mixture = k;
  if (mass_kind.is == Is::semidefinite) mixture.entries = formed(m->entries + k.entries / least_ratio);
  if (definiteness_of(mixture, row_norms).is != Is::definite)
    fail<Error>("eigsh: neither the matrix nor the mass matrix is positive definite; use eigs()");
  metric_ = mixture.product();
}

GivenMatrix HermitianProblem::filled_mass() const {
  GivenMatrix filled = m.value();
  if (massless)
    filled.entries = formed(filled.entries + diagonal_matrix(vector_of(1.0 - massless->kept, k.rows)));
  return filled;
}

Basis HermitianProblem::basis(Index capacity) const {
  Basis made(k.dtype, k.rows, capacity, metric_);
  if (!m) return made;
  const AnyExpression norms = mass_kind.is == Is::definite     ? AnyExpression(mass_norms)
                              : mass_kind.is == Is::indefinite ? AnyExpression(row_norms)
                                                               : mass_norms + row_norms / least_ratio;
  made.draw_with(vector_of(where(norms, 1.0 / sqrt(norms), 0.0), k.rows),
                 massless ? massless->dimension : k.rows);
  return made;
}

OperatorPtr HermitianProblem::mass_inverse() const {
  // A large mass matrix takes a few dozen steps of CG, and its factors would be large.
  constexpr Index most_factored_rows = 20'000;
  const GivenMatrix mass = filled_mass();
  const bool factors = mass_kind.is_well_conditioned ? mass.entries && mass.rows <= most_factored_rows
                                                     : can_be_factored(mass.entries);
  return factors ? factored_inverse(mass.entries, Factoring::cholesky) : iterated_inverse(mass, true);
}

Residuals HermitianProblem::confirm(const AnyExpression& vectors) {
  const Index count = monitor.count();
  const DensePtr x = block(count);
  const DensePtr kx = block(count);
  const DensePtr mx = m ? block(count) : x;
  const DensePtr given = block(count);
  const DensePtr image = block(count);
  assign_to(given, vectors);
  assign_to(image, (m && mass_kind.is == Is::indefinite ? *m : k).product() * as_matrix(given));
  const HostSpectrum best =
      projected_eigh(block_of(adjoint(as_matrix(given)) * as_matrix(image), count, count));
  assign_to(x, as_matrix(given) * as_operand(best.vectors, k.dtype));
  assign_to(kx, k.product() * as_matrix(x));
  Eigen::VectorXd values = best.values;
  if (m) {
    assign_to(mx, times_mass(as_matrix(x)));
    const Eigen::VectorXd masses = column_dots(as_matrix(x), as_matrix(mx), count).real();
    if (mass_kind.is != Is::definite &&
        !(masses.cwiseAbs().minCoeff() > 1e-13 * masses.cwiseAbs().maxCoeff()))
      fail<Error>("eigsh: fewer than ", count, " values are finite, since the mass matrix has a low rank");
    values = column_dots(as_matrix(x), as_matrix(kx), count).real().cwiseQuotient(masses);
    const AnyExpression factors = in_each_row(masses.array().abs().rsqrt().matrix(), DType::f64, k.rows);
    for (const DensePtr& part : {x, kx, mx}) assign_to(part, hadamard(factors, as_matrix(part)));
  }
  const Positions order = by_falling(-values);
  result = {uploaded(values(order), DType::f64), std::ranges::is_sorted(order) ? x : columns_at(x, order)};
  assign_to(image, as_matrix(kx) - hadamard(in_each_row(values, k.dtype, k.rows), as_matrix(mx)));
  return measure(x, mx, image, values.cwiseAbs());
}

}  // namespace lacuna::detail
