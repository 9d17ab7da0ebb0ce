#include "spectra/hermitian_problem.hpp"

namespace lacuna::detail {
namespace {

Eigen::VectorXd column_norms(const AnyExpression& block, Index cols) {
  return downloaded({Op::line_reduction,
                     {AnyExpression(Op::transpose, {block})},
                     LineReduction{LineReduction::Of::norm},
                     DType::f64},
                    cols, 1)
      .real();
}

}  // namespace

HermitianProblem::HermitianProblem(GivenMatrix stiffness, std::optional<GivenMatrix> mass, Monitor& watcher)
    : k(std::move(stiffness)), m(std::move(mass)), monitor(watcher), row_sizes(unset_doubles(k.rows)) {
  if (k.entries) {
    row_sizes = row_sums_of(abs_of(k.entries));
    least_row_size = reduced(ReduceOp::min, {Op::where, {row_sizes, row_sizes, HUGE_VAL}});
  } else {
    const AnyVector probe = vector_of(k.product() * probe_vector(k.rows, 0), k.rows);
    const double size = norm_of(probe);
    least_row_size = size > 0 ? norm_of(k.product() * (probe / size)) : 0;
    fill_dense(row_sizes.state(), 0);
  }
  if (least_row_size == 0 || least_row_size == HUGE_VAL) least_row_size = 1;
  row_sizes = {Op::maximum, {row_sizes, least_row_size}};
}

Residuals HermitianProblem::measure(const DensePtr& x, const DensePtr& kx, const DensePtr& mx,
                                    const Eigen::VectorXd& values, const DensePtr& out) const {
  const Index count = monitor.count();
  const auto wanted = [&](const DensePtr& all) { return as_matrix(columns_of(all, 0, count)); };
  const AnyExpression factors(Op::repeat_rows, {AnyVector(uploaded(values, k.dtype))}, k.rows);
  assign_to(out, as_matrix(kx) - hadamard_of(factors, as_matrix(mx)));
  const AnyExpression sizes(Op::transpose, {AnyExpression(Op::repeat_rows, {row_sizes}, count)});
  const Eigen::VectorXd rounding =
      rounding_level(k.epsilon) * column_norms(hadamard_of(sizes, wanted(x)), count);
  const Eigen::VectorXd scales = values.head(count).cwiseAbs().maxCoeff() *
                                 (m ? column_norms(wanted(mx), count) : Eigen::VectorXd::Ones(count));
  return {column_norms(wanted(out), count),
          scales.binaryExpr(rounding,
                            [&](double scale, double level) { return monitor.tolerance(scale, level); }),
          scales.maxCoeff()};
}

Residuals HermitianProblem::confirm(const AnyExpression& vectors) {
  const Index count = monitor.count();
  const DensePtr x = block(count);
  const DensePtr kx = block(count);
  const DensePtr mx = m ? block(count) : x;
  const DensePtr given = block(count);
  const DensePtr image = block(count);
  assign_to(given, vectors);
  assign_to(image, k.product() * as_matrix(given));
  const SmallSpectrum best =
      small_eigh(downloaded(adjoint_of(as_matrix(given)) * as_matrix(image), count, count));
  const AnyExpression rotation = as_operand(best.vectors, k.dtype);
  assign_to(x, as_matrix(given) * rotation);
  assign_to(kx, as_matrix(image) * rotation);
  if (m) assign_to(mx, times_mass(as_matrix(x)));
  result = {uploaded(best.values, DType::f64), x};
  return measure(x, kx, mx, best.values, image);
}

}  // namespace lacuna::detail
