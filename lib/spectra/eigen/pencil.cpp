#include "spectra/eigen/pencil.hpp"

#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/columns.hpp"

namespace lacuna::detail {
namespace {

double least_positive(const AnyExpression& values) {
  return reduced(ReduceOp::min, where(values > 0.0, values, HUGE_VAL));
}

bool spans_more_than(const AnyVector& norms, double ratio) {
  return reduced(ReduceOp::max, norms) > ratio * least_positive(norms);
}

/// A row's 1-norm depends on the units of its neighbours. This replaces it by the diagonal of a symmetric
/// equilibration, which has only the row's own units.
void remove_units(const SparsePtr& matrix, AnyVector& norms) {
  constexpr int sweeps = 8;
  const AnyVector diagonal = unset_doubles(matrix->rows) = abs(detail::diagonal(matrix));
  const AnyVector start = unset_doubles(matrix->rows) =
      1.0 / sqrt(where(diagonal, diagonal, where(norms, norms, 1.0)));
  const AnyVector scales = symmetric_scales(matrix, start, sweeps).rows;
  norms = where(norms, 1.0 / scales / scales, 0.0);
}

}  // namespace

Pencil::Pencil(GivenMatrix stiffness, std::optional<GivenMatrix> mass, bool hermitian, Monitor& watcher)
    : k(std::move(stiffness)),
      m(std::move(mass)),
      is_hermitian(hermitian),
      monitor(watcher),
      row_norms(k.find_row_norms()),
      mass_norms(m ? m->find_row_norms()
                   : AnyVector(dense_filled(DType::f64, k.rows, 1, Layout::row_major, 1))) {
  is_uneven = spans_more_than(row_norms, is_hermitian ? 1e6 : 1e4) || (m && spans_more_than(mass_norms, 1e4));
  if (is_uneven && is_hermitian) {
    if (k.entries) remove_units(k.entries, row_norms);
    if (m && m->entries) remove_units(m->entries, mass_norms);
  }
  least_ratio = least_positive(where(mass_norms, row_norms / mass_norms, 0.0));
  if (least_ratio == HUGE_VAL) least_ratio = 1;
  row_norms = where(row_norms, row_norms, least_ratio * where(mass_norms, mass_norms, 1.0));
}

std::pair<Eigen::VectorXd, Eigen::VectorXd> Pencil::balanced_norms(const AnyExpression& x,
                                                                   const AnyExpression& mx,
                                                                   const AnyExpression& r,
                                                                   const Eigen::VectorXd& magnitudes) const {
  const Index count = magnitudes.size();
  AnyExpression scales = in_each_column(row_norms, count);
  if (m || is_uneven)
    scales =
        scales + hadamard(in_each_row(magnitudes, DType::f64, k.rows), in_each_column(mass_norms, count));
  // A Hermitian pencil is balanced from both sides, so that it stays so.
  if (is_uneven && is_hermitian) scales = sqrt(scales);
  const auto weighted = [&](const AnyExpression& rows) {
    return column_norms(is_uneven ? rows / scales : rows, count);
  };
  const Eigen::VectorXd unit = m || is_uneven ? weighted(mx) : Eigen::VectorXd::Ones(count);
  return {weighted(r).cwiseQuotient(unit),
          column_norms(is_uneven && !is_hermitian ? x : hadamard(scales, x), count).cwiseQuotient(unit)};
}

Residuals Pencil::measure(const DensePtr& x, const DensePtr& mx, const DensePtr& r,
                          const Eigen::VectorXd& magnitudes, double most_rounding) const {
  const Index count = magnitudes.size();
  const auto first = [&](const DensePtr& all) { return as_matrix(columns_of(all, 0, count)); };
  const auto [norms, terms] = balanced_norms(first(x), first(mx), first(r), magnitudes);
  Eigen::VectorXd rounding = (rounding_level(epsilon()) * terms).cwiseMax(least_rounding_);
  if (is_uneven && is_hermitian) {
    // Where a stiff link's terms cancel, their rounding is in the value, and so in every row's residual.
    const Eigen::VectorXcd stiffness =
        column_dots(first(x), hadamard(in_each_column(row_norms, count), first(x)), count);
    rounding = rounding.cwiseMax(8 * epsilon() *
                                 stiffness.cwiseQuotient(column_dots(first(x), first(mx), count)).cwiseAbs());
  }
  // atol is for the residual as the user would compute it.
  Eigen::VectorXd absolute = Eigen::VectorXd::Constant(count, monitor.atol());
  if (monitor.atol() > 0 && (m || is_uneven))
    absolute = (column_norms(first(r), count).array() <= monitor.atol()).select(norms, 0);
  // A vector without mass belongs to no finite value.
  return monitor.judged(terms.array().isFinite().select(norms, NAN), magnitudes,
                        rounding.cwiseMin(most_rounding).cwiseMax(resolved_share(epsilon()) * rounding),
                        absolute);
}

void Pencil::excuse_normwise_rounding() {
  if (!m && !spans_more_than(row_norms, 1e6))
    least_rounding_ = 16 * epsilon() * reduced(ReduceOp::max, row_norms);
}

double Pencil::rounding_of(const AnyVector& x) const {
  const DensePtr unit = block_of(as_matrix(x.state()) / norm_of(x), k.rows, 1);
  const AnyExpression mx = as_matrix(block_of(times_mass(as_matrix(unit)), k.rows, 1));
  return epsilon() * balanced_norms(as_matrix(unit), mx, mx, Eigen::VectorXd::Zero(1)).second(0);
}

}  // namespace lacuna::detail
