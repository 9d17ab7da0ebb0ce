#include "solve/multigrid/coarse_solver.hpp"

#include "lacuna/solve/block_solve.hpp"

namespace lacuna::detail {

/// With B the inverse of A + E and F = I - B * E, it is F^4 * B, which takes an eigenvalue v to v^4 / (v +
/// e)^5. A null vector's v is rounding, of up to e / 100. A lower power would leave it a huge gain, and CG
/// then fails if b is slightly inconsistent.
PseudoInverse pseudo_inverse(const Level& level, double noise) {
  const Index size = level.a->rows();
  const DType dtype = level.a->dtype();
  const AnyExpression shares = hadamard(hadamard(level.scales, level.mass), level.scales);
  const AnyVector shifts = vector_of(where(level.scales <= 0.0, 1.0, noise * shares), size);
  const SparsePtr shift = formed(diagonal_matrix(shifts), dtype);
  const SparsePtr shifted =
      formed(scaled_copy(*level.a->diagonal_block(), level.scales, level.scales, dtype) + shift);
  const SolvePayload factors{{}, no_factors(dtype)};
  factor_blocks(TreeOf({Op::block_diagonal, {AnyExpression(Op::diagonal_blocks, {shifted}, size)}}), factors,
                nullptr);

  const auto square = [&] { return dense_allocated(current_device(), dtype, size, size, Layout::row_major); };
  const DensePtr inverse = square();
  const DensePtr result = square();
  const AnyExpression b(Kind::matrix, inverse);
  assign_to(result, sparse_identity(dtype, size));
  assign_to(inverse, {Op::solve, {{Kind::matrix, result}}, factors, dtype});
  const DensePtr filter = square();
  const DensePtr squared = square();
  const AnyExpression f(Kind::matrix, filter);
  const AnyExpression f2(Kind::matrix, squared);
  assign_to(filter, AnyExpression(Kind::matrix, result) - b * shift);
  const AnyVector null_shares = vector_of(where(level.scales <= 0.0, 0.0, abs(1.0 - diagonal(f))), size);
  assign_to(squared, f * f);
  assign_to(filter, f2 * b);
  assign_to(result, f2 * f);
  return {result, null_shares};
}

DensePtr collapsed(const std::vector<CycleLevel>& levels, const DensePtr& inverse) {
  if (levels.empty()) return inverse;
  const Index rows = levels.front().a->rows();
  const DType dtype = levels.front().a->dtype();
  const Cycle cycle(levels, dense_coarse_solver(inverse), dtype, rows);
  assign_to(reshaped(*cycle.input().state(), rows), sparse_identity(dtype, rows));
  cycle.run();
  return reshaped(*cycle.output().state(), rows);
}

CoarseSolver dense_coarse_solver(const DensePtr& inverse) {
  if (!inverse) return {};
  return {inverse->rows,
          [=](const AnyVector& in, const AnyVector& out) { apply_coarse_inverse(inverse, in, out); }};
}

}  // namespace lacuna::detail
