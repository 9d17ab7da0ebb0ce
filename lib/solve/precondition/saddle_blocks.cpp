#include "solve/precondition/saddle_blocks.hpp"

#include "solve/krylov/few_steps.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

AnyVector copy_of(const Subset& subset, const AnyExpression& whole) {
  return vector_of(subset.part_of(vector_of(whole, whole.rows())), subset.size());
}

AnyVector lengths_of_rows(const LinearSystem& matrix) {
  return unset_doubles(matrix.rows()) = real(row_sums(spones(matrix.own_rows())));
}

AnyVector lengths_of_columns(const LinearSystem& matrix) {
  const auto ones = [](const ColumnBlock& block) { return formed(real(spones(block.entries)), DType::f64); };
  return matrix.mapped(ones, std::nullopt)->adjoint_row_sums();
}

/// The diagonal of E - B * inverse(D) * C, at the constraints.
AnyVector schur_diagonal(const LinearSystem& system, const AnyVector& constraints, const AnyVector& primal) {
  return vector_of(hadamard(constraints, diagonal(system.diagonal_block())) +
                       diagonal_updates(system, constraints, primal),
                   system.rows());
}

AnyVector squares_times(const LinearSystem& system, const AnyExpression& weights) {
  const AnyExpression magnitudes = abs(system.own_rows());
  return vector_of(hadamard(magnitudes, magnitudes) * system.with_ghosts(vector_of(weights, system.rows())),
                   system.rows());
}

std::optional<AnyVector> outer_constraints(const LinearSystem& system, const AnyVector& mask) {
  AnyVector outer =
      vector_of(mask && !schur_diagonal(system, mask, vector_of(1.0 - mask, system.rows())), system.rows());
  if (system.inner()->reduced(ReduceOp::sum, outer) == 0) return std::nullopt;
  outer = outer && squares_times(system, mask - outer);
  return system.inner()->reduced(ReduceOp::sum, outer) > 0 ? std::optional(outer) : std::nullopt;
}

/// An outer constraint's long row would spoil multigrid. Without it a constant pressure would be free, so a
/// small shift holds that, and the iteration makes up for the difference in a few steps.
SystemPtr with_outer_decoupled(const SystemPtr& system, const Splitting& splitting) {
  if (!splitting.outer) return system;
  const InnerProduct& inner = *system->inner();
  const AnyVector& outer = *splitting.outer;
  const Index rows = system->rows();
  const AnyVector is_held = vector_of(splitting.constraints.mask() && squares_times(*system, outer), rows);
  const double share = greater(1 / inner.reduced(ReduceOp::sum, is_held), 1e-5);
  const AnyVector primal = vector_of(splitting.primal.mask() - outer, rows);
  const AnyVector shifts =
      vector_of(share * hadamard(is_held, schur_diagonal(*system, is_held, primal)), rows);
  const double sign = inner.reduced(ReduceOp::sum, real(shifts)) > 0 ? -1 : 1;
  const AnyVector added = vector_of(
      shifts + sign * hadamard(outer, squares_times(*system, where(shifts, 1.0 / abs(shifts), 0))), rows);
  const AnyVector kept = vector_of(1.0 - outer, rows);
  return system->mapped(
      [&](const ColumnBlock& block) {
        const AnyExpression rest =
            prune(diagonal_matrix(kept) * spones(block.entries) * diagonal_matrix(block.by_column.value()));
        const AnyExpression entries = hadamard(rest, block.entries);
        return formed(block.is_own ? entries + diagonal_matrix(added) : entries, system->dtype());
      },
      kept);
}

}  // namespace

Splitting::Splitting(const LinearSystem& system, const AnyVector& mask)
    : outer(outer_constraints(system, mask)),
      constraints(outer ? vector_of(mask - *outer, mask.rows()) : mask),
      primal(vector_of(outer ? 1.0 - mask + *outer : 1.0 - mask, mask.rows())) {}

SaddleBlocks::SaddleBlocks(const SystemPtr& system, const Splitting& splitting)
    : a(with_outer_decoupled(system, splitting)),
      b(block_of(*a, splitting.constraints, &splitting.primal)),
      c(block_of(*a, splitting.primal, &splitting.constraints)),
      inverses(copy_of(splitting.primal, 1.0 / diagonal(a->diagonal_block()))),
      e(copy_of(splitting.constraints, diagonal(a->diagonal_block()))),
      updates(copy_of(splitting.constraints,
                      diagonal_updates(*a, splitting.constraints.mask(), splitting.primal.mask()))),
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
  // The second five steps shrink the residual to 0.15 in darcy, and to 0.55 in taylor-hood.
  constexpr double most_left = 0.25;
  const AnyVector roots = vector_of(sqrt(abs(inverses)), k.rows());
  FewCgSteps steps(k, formed(diagonal_matrix(inverses)), probe_vector(k.rows(), 0) / roots);
  const auto left_after_five = [&] { return steps.take(5), k.inner()->norm(hadamard(roots, steps.r)); };
  const double first = left_after_five();
  return first <= 1e-3 * std::sqrt(static_cast<double>(k.total_rows())) ||
         left_after_five() <= most_left * first;
}

double smallest_eigenvalue(LinearSystem& k, const AnyVector& inverses, const OperatorPtr& cycle) {
  const AnyVector smooth = vector_of(cycle * vector_of(1.0 / inverses, k.rows()), k.rows());
  const std::vector<AnyScalar> sums =
      k.inner()->totals({dot(smooth, k.product() * smooth), dot(smooth, smooth / inverses)});
  const double quotient = read_element<double>(*AnyScalar(abs(sums[0] / sums[1])).state(), 0, 0);
  return quotient > 1e-10 ? lesser(quotient, 1.0) : 1e-10;
}

}  // namespace lacuna::detail
