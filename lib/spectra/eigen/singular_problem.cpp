#include "spectra/eigen/singular_problem.hpp"

#include "solve/system/probe_vector.hpp"
#include "spectra/graded.hpp"

namespace lacuna::detail {
namespace {

Eigen::VectorXd norms_beside(const AnyExpression& known, const DensePtr& block) {
  const DensePtr along = dense_shape(block->dtype, 0, 0, Layout::col_major);
  project_until_settled([&] {
    assign_to(along, adjoint(known) * as_matrix(block));
    assign_to(block, as_matrix(block) - known * as_matrix(along));
    return reduced(ReduceOp::abs_max, as_matrix(along));
  });
  return column_norms(as_matrix(block), block->cols);
}

/// For matrix * from = values * to: the norms of the residuals, and of the terms that were rounded in them.
std::pair<Eigen::VectorXd, Eigen::VectorXd> one_side(const GivenMatrix& matrix, const DensePtr& from,
                                                     const DensePtr& to, const Eigen::VectorXd& values,
                                                     const AnyExpression& known) {
  const Index count = values.size();
  const auto scrambled = [&](const DensePtr& block, std::uint64_t seed) {
    return block_of(hadamard(in_each_column(probe_vector(block->rows, seed), count), as_matrix(block)),
                    block->rows, count);
  };
  const auto image_of = [&](const DensePtr& block) {
    return block_of(matrix.product() * as_matrix(block), matrix.rows, count);
  };
  const DensePtr residual = image_of(from);
  assign_to(residual,
            as_matrix(residual) - hadamard(in_each_row(values, DType::f64, matrix.rows), as_matrix(to)));
  // With random signs, the terms of a product don't cancel.
  return {norms_beside(known, residual), norms_beside(known, scrambled(image_of(scrambled(from, 1)), 2))};
}

}  // namespace

double SingularProblem::least_row_or_column_norm() {
  const auto least_of = [](const AnyVector& norms) {
    return reduced(ReduceOp::min, where(norms, norms, HUGE_VAL));
  };
  const double least = lesser(least_of(a.find_row_norms()), least_of(adjoint.find_row_norms()));
  return least < HUGE_VAL ? least : 1;
}

Residuals SingularProblem::confirm(const DensePtr& left, const DensePtr& right,
                                   const AnyExpression& known_left, const AnyExpression& known_right) {
  const Index count = monitor.count();
  const DensePtr image = block_of(a.product() * as_matrix(right), a.rows, count);
  const Spectrum best =
      graded_svd(block_of(detail::adjoint(as_matrix(left)) * as_matrix(image), count, count));
  result = {best.values, block_of(as_matrix(right) * as_matrix(best.vectors), a.cols, count),
            block_of(as_matrix(left) * as_matrix(best.left), a.rows, count)};
  const Eigen::VectorXd values = downloaded(best.values).real();
  const auto [of_left, left_terms] = one_side(a, result.vectors, result.left, values, known_left);
  const auto [of_right, right_terms] = one_side(adjoint, result.left, result.vectors, values, known_right);
  const Eigen::VectorXd absolute = Eigen::VectorXd::Constant(count, monitor.atol());
  const double level = rounding_level(a.epsilon);
  // The vector of an empty row or column has no terms of its own.
  const double least = least_row_or_column_norm();
  Residuals worse = monitor.judged(of_left, values, level * left_terms.cwiseMax(least), absolute);
  const Residuals other = monitor.judged(of_right, values, level * right_terms.cwiseMax(least), absolute);
  for (Index j = 0; j < count; ++j) {
    if (other.norms(j) / other.allowed(j) <= worse.norms(j) / worse.allowed(j) || other.norms(j) == 0)
      continue;
    for (const auto part : {&Residuals::norms, &Residuals::allowed, &Residuals::scales, &Residuals::rounding})
      (worse.*part)(j) = (other.*part)(j);
  }
  return worse;
}

}  // namespace lacuna::detail
