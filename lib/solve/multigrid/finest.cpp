#include "solve/multigrid/finest.hpp"

#include "base/message.hpp"
#include "solve/multigrid/level.hpp"

namespace lacuna::detail {
namespace {

/// How far a positive vector is from being null: near 0 if most rows cancel, and near 1 if none does.
double mean_defect(const AnyExpression& matrix, const AnyVector& inverse_diagonal, const AnyVector& vector) {
  const AnyExpression shares = hadamard_of(inverse_diagonal, abs_of(matrix * vector)) / vector;
  return reduced(ReduceOp::sum, {Op::minimum, {shares, 1.0}}) / static_cast<double>(vector.state()->rows);
}

/// `other`, if it is much nearer to null than `usual`.
std::optional<AnyVector> better_vector(const AnyExpression& matrix, const AnyVector& inverse_diagonal,
                                       const AnyVector& usual, const AnyExpression& other) {
  // Boundary rows alone give about 0.01.
  constexpr double small_defect = 0.05;
  const double defect = mean_defect(matrix, inverse_diagonal, usual);
  if (defect < small_defect) return std::nullopt;
  const AnyExpression is_empty(Op::less_equal, {inverse_diagonal, 0.0});
  AnyVector candidate = vector_of({Op::where, {is_empty, 1.0, other}}, usual.state()->rows);
  if (mean_defect(matrix, inverse_diagonal, candidate) < defect / 2) return candidate;
  return std::nullopt;
}

void refuse_missing_diagonal(const SparsePtr& a, const AnyVector& sizes) {
  const AnyExpression lacking(Op::where, {{Op::less_equal, {sizes, 0.0}}, row_sums_of(abs_of(a)), 0.0});
  if (reduced(ReduceOp::max, lacking) > 0)
    throw SingularError(
        "amg: a row has entries but 0 on the diagonal; for a saddle point, precondition the blocks with "
        "blockdiag(), or try lu()",
        0);
}

}  // namespace

FinestMatrix finest_matrix(const SparsePtr& given, bool is_hermitian, bool seeks_constant) {
  const Index size = given->rows;
  const DType dtype = widened(given->dtype());
  // A history of its own, so that these few products don't count towards a change of format.
  const SparsePtr a =
      dtype == given->dtype() ? make_sparse(given->pattern, given->values) : formed(given, dtype);
  const AnyVector diagonal = vector_of(diagonal_of(a), size);
  const bool is_positive = !is_complex(dtype) && reduced(ReduceOp::min, diagonal) > 0;
  const AnyVector sizes = is_positive ? diagonal : vector_of(abs_of(diagonal), size);
  if (!is_positive && reduced(ReduceOp::min, sizes) == 0) refuse_missing_diagonal(a, sizes);
  const AnyVector inverses = reciprocals(sizes);

  FinestMatrix finest{a, {}, {}, is_hermitian};
  if (seeks_constant) {
    const AnyVector ones(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
    finest.right = better_vector(a, inverses, ones, {Op::sqrt, {inverses}});
    const AnyVector right = finest.right.value_or(ones);
    const auto left =
        is_hermitian ? std::nullopt : better_vector(adjoint_of(a), inverses, right, inverses / right);
    finest.left = left ? left : finest.right;
  }
  if (!is_positive) {
    const AnyVector phases = vector_of(hadamard_of(inverses, {Op::conj, {diagonal}}), size);
    const auto all_are = [&](double sign) {
      constexpr double rounding = 1e-5;
      return reduced(ReduceOp::abs_max, phases - sign * abs_of(phases)) < rounding;
    };
    if (!all_are(1)) {
      finest.is_hermitian = is_hermitian && all_are(-1);
      finest.left.emplace(finest.left ? vector_of(hadamard_of(phases, *finest.left), size) : phases);
    }
  }
  if (finest.left) {
    const AnyExpression rows_scaled = as_diagonal(*finest.left) * a;
    finest.a = formed(finest.right ? rows_scaled * as_diagonal(*finest.right) : rows_scaled);
  }
  return finest;
}

}  // namespace lacuna::detail
