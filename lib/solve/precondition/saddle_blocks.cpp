#include "solve/precondition/saddle_blocks.hpp"

#include "solve/krylov/few_steps.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

AnyVector lengths_of_rows(const LinearSystem& matrix) {
  return unset_doubles(matrix.rows()) = real(row_sums(spones(matrix.own_rows())));
}

AnyVector lengths_of_columns(const LinearSystem& matrix) {
  const auto ones = [](const ColumnBlock& block) { return formed(real(spones(block.entries)), DType::f64); };
  return matrix.mapped(ones, std::nullopt)->adjoint_row_sums();
}

}  // namespace

Splitting::Splitting(const AnyVector& mask, DType dtype)
    : is_constraint(mask),
      is_primal(vector_of(1.0 - mask, mask.rows())),
      constraints(mask, dtype),
      primal(is_primal, dtype) {}

SaddleBlocks::SaddleBlocks(const SystemPtr& system, const Splitting& splitting)
    : a(system),
      b(block_of(*a, splitting.constraints, &splitting.primal)),
      c(block_of(*a, splitting.primal, &splitting.constraints)),
      inverses(splitting.primal.part_of(vector_of(1.0 / diagonal(a->diagonal_block()), a->rows()))),
      e(splitting.constraints.part_of(vector_of(diagonal(a->diagonal_block()), a->rows()))),
      updates(
          splitting.constraints.part_of(diagonal_updates(*a, splitting.is_constraint, splitting.is_primal))),
      splitting_(splitting) {
  const InnerProduct& inner = *a->inner();
  if (!std::isfinite(inner.reduced(ReduceOp::abs_max, inverses)))
    throw SingularError(
        "saddle_point: a row that isn't among the constraints has 0 on the diagonal; list it, or try lu()",
        0);
  if (!std::isfinite(inner.reduced(ReduceOp::abs_max, 1.0 / (e + updates))))
    throw SingularError(
        "saddle_point: a constraint has no entries in common with the other unknowns; try lu()", 0);
}

SystemPtr SaddleBlocks::schur_with(double multiple) const {
  return updated_block(*a, splitting_.constraints, splitting_.primal,
                       vector_of(inverses / -multiple, inverses.rows()), *c);
}

bool SaddleBlocks::has_sparse_schur() const {
  // Taylor and Hood's tetrahedra take about twice as many products as the matrix has entries.
  constexpr double most_products = 16;
  const AnyVector lengths = lengths_of_rows(*c);
  return a->inner()->reduced(ReduceOp::sum, hadamard(lengths, lengths)) <=
         most_products * static_cast<double>(a->total_entries());
}

bool SaddleBlocks::overlap() const {
  return a->inner()->reduced(ReduceOp::sum, where(lengths_of_rows(*c) > 1.0, 1.0, 0.0)) >
         0.3 * static_cast<double>(c->total_rows());
}

AnyVector SaddleBlocks::rows_within(Index length) const {
  return unset_doubles(b->rows()) = where(
             maximum(lengths_of_rows(*b), lengths_of_columns(*c)) <= static_cast<double>(length), 1.0, 0.0);
}

bool is_like_its_diagonal(LinearSystem& k, const AnyVector& inverses) {
  // The second five steps shrink the residual to 0.01 in darcy, and to 0.3 in taylor-hood.
  constexpr double most_left = 0.06;
  const AnyVector roots = vector_of(sqrt(abs(inverses)), k.rows());
  FewCgSteps steps(k, formed(diagonal_matrix(inverses)), probe_vector(k.rows(), 0) / roots);
  const auto left_after_five = [&] { return steps.take(5), k.inner()->norm(hadamard(roots, steps.r)); };
  const double first = left_after_five();
  return first <= 1e-3 * std::sqrt(static_cast<double>(k.total_rows())) ||
         left_after_five() <= most_left * first;
}

double smallest_eigenvalue(LinearSystem& k, const AnyVector& inverses, const OperatorPtr& cycle) {
  const AnyVector smooth = vector_of(cycle * vector_of(1.0 / inverses, k.rows()), k.rows());
  const double energy = k.inner()->reduced(ReduceOp::sum, real(hadamard(conj(smooth), k.product() * smooth)));
  const double quotient =
      energy / k.inner()->reduced(ReduceOp::sum, real(hadamard(conj(smooth), smooth / inverses)));
  return quotient > 1e-10 ? lesser(quotient, 1.0) : 1e-10;
}

}  // namespace lacuna::detail
