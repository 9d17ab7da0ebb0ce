#include "spectra/eigen/similarity.hpp"

namespace lacuna::detail {
namespace {

SparsePtr mapped_entries(Op function, const AnyExpression& matrix) {
  SparsePtr result = formed(matrix, DType::f64);
  update_values(current_device(), result, [&](const DensePtr& values) {
    assign_to(values, {function, {AnyVector(values)}});
  });
  return result;
}

SparsePtr off_diagonal_magnitudes(const SparsePtr& matrix) {
  const SparsePtr both = formed(abs(matrix), DType::f64);
  return formed(prune(formed(both - diagonal_matrix(vector_of(diagonal(both), matrix->rows)))));
}

double off_diagonal_sum(const SparsePtr& matrix) {
  return reduced(ReduceOp::sum, row_sums(off_diagonal_magnitudes(matrix)));
}

/// It exponentiates only differences of the logarithms, since the factors themselves may overflow.
Similarity similarity_with(const SparsePtr& given, const AnyVector& logarithms) {
  const SparsePtr matrix = formed(prune(given));
  const SparsePtr ones = formed(spones(abs(matrix)), DType::f64);
  const SparsePtr factors =
      mapped_entries(Op::exp, ones * diagonal_matrix(logarithms) - diagonal_matrix(logarithms) * ones);
  return {formed(hadamard(matrix, factors)), logarithms};
}

}  // namespace

std::optional<Similarity> balanced_similarity(const SparsePtr& matrix) {
  constexpr int most_sweeps = 200;
  constexpr double least_gain = 4;
  const Index size = matrix->rows;
  const SparsePtr rows = off_diagonal_magnitudes(matrix);
  const SparsePtr cols = formed(adjoint(rows));
  // Counting the diagonal keeps a triangular matrix from being scaled without end.
  const AnyVector diagonal = unset_doubles(size) = abs(detail::diagonal(matrix));
  AnyVector scales(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
  const double before = reduced(ReduceOp::sum, rows * scales);
  double sum = HUGE_VAL;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const AnyVector of_rows = vector_of(rows * scales / scales, size);
    const double last = std::exchange(sum, reduced(ReduceOp::sum, of_rows));
    if (!(sum < 0.99 * last)) break;
    const AnyVector of_cols = vector_of(hadamard(cols * vector_of(1.0 / scales, size), scales), size);
    // All unknowns move at once, so each goes half of the way.
    const AnyExpression step = pow(of_rows + diagonal, 0.25) / pow(of_cols + diagonal, 0.25);
    scales = hadamard(scales, where(of_rows + diagonal && of_cols + diagonal, step, 1.0));
  }
  if (!(least_gain * sum < before)) return std::nullopt;
  return similarity_with(matrix, vector_of(log(scales), size));
}

std::optional<Similarity> symmetrising_similarity(const SparsePtr& matrix) {
  const Index size = matrix->rows;
  const SparsePtr magnitudes = off_diagonal_magnitudes(matrix);
  const SparsePtr ones = formed(spones(magnitudes));
  const SparsePtr mutual = formed(hadamard(ones, adjoint(ones)));
  const SparsePtr of_entries = formed(hadamard(mutual, mapped_entries(Op::log, magnitudes)));
  // An entry whose transposed one is 0 should shrink by 100, but with a low weight in the fit.
  const SparsePtr one_way = formed(1e-4 * (ones - mutual));
  const SparsePtr wanted = formed(0.5 * of_entries + std::log(100.0) * one_way);
  const SparsePtr weights = formed(mutual + one_way + adjoint(one_way));
  // The least-squares fit of the differences along the links is a Laplace problem.
  const AnyVector drift = vector_of(row_sums(wanted) - row_sums(adjoint(wanted)), size);
  if (reduced(ReduceOp::abs_max, drift) < 1e-8) return std::nullopt;
  const SparsePtr laplacian =
      formed(diagonal_matrix(vector_of((1 + 1e-11) * row_sums(weights) + 1e-16, size)) - weights);
  const AnyVector logarithms(DType::f64, size);
  improve(*make_solver(DType::f64, {{size, size}, [&] { return SparsePtr(laplacian); }}, {}, {}),
          *logarithms.state(), *drift.state());
  if (!(reduced(ReduceOp::max, logarithms) - reduced(ReduceOp::min, logarithms) > 3)) return std::nullopt;
  Similarity found = similarity_with(matrix, logarithms);
  if (!(off_diagonal_sum(found.matrix) <= 2 * off_diagonal_sum(matrix))) return std::nullopt;
  return found;
}

}  // namespace lacuna::detail
