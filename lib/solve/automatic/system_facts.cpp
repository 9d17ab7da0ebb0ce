#include "solve/automatic/system_facts.hpp"

#include "base/message.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/system/contrast.hpp"
#include "solve/system/properties.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// Predicts the iterations of CG with Jacobi from the rows' sum shares. The least share acts as a shift of
/// the smallest eigenvalue. The rest comes from boundary rows, whose proportion tells the width of the
/// domain. On a cube of 160^3 points this gives 510, which is the true count.
double estimated_iterations(double least_share, double mean_share) {
  const double boundary = mean_share - least_share;
  return 5 / std::sqrt(least_share + lesser(boundary, 10 * boundary * boundary));
}

/// Two cheap proofs that a matrix is indefinite. With each row's sign chosen to make its diagonal positive,
/// the sum of all entries is negative. Or it is Hermitian, and links rows whose diagonal entries differ in
/// sign.
bool shows_both_signs(const LinearSystem& system, bool is_hermitian, DType given) {
  const InnerProduct& inner = *system.inner();
  const SparsePtr rows = system.own_rows();
  const AnyVector diagonal = vector_of(detail::diagonal(system.diagonal_block()), rows->rows);
  const AnyExpression turned = hadamard(abs(diagonal) / diagonal, row_sums(rows));
  if (inner.reduced(ReduceOp::sum, real(turned)) <
      -100 * epsilon_of(given) * inner.reduced(ReduceOp::abs_sum, diagonal))
    return true;
  if (!is_hermitian) return false;
  AnyVector is_negative = unset_doubles(rows->rows);
  is_negative = where(real(diagonal) <= 0.0, 1.0, 0.0);
  const double negatives = inner.reduced(ReduceOp::sum, is_negative);
  return negatives > 0 && negatives < static_cast<double>(system.total_rows()) &&
         inner.reduced(ReduceOp::max,
                       hadamard(1.0 - is_negative, abs(rows) * system.with_ghosts(is_negative))) > 0;
}

AnyVector norms_of_columns(const LinearSystem& system) {
  return system.mapped([](const ColumnBlock& block) { return formed(abs(block.entries)); }, std::nullopt)
      ->adjoint_row_sums();
}

bool has_hubs(const LinearSystem& system) {
  const Index length = greater<Index>(256, 16 * system.total_entries() / system.total_rows());
  const CsrView csr = system.own_rows()->pattern->csr;
  return system.inner()->holds_anywhere(csr.rows > 0 && has_row_beyond(current_device(), csr, length));
}

/// The least share of its diagonal entry by which that outweighs the rest of a column.
double margin_of_columns(const LinearSystem& system) {
  const AnyVector pivots = vector_of(abs(diagonal(system.diagonal_block())), system.rows());
  return system.inner()->reduced(ReduceOp::min, where(pivots, 2.0 - norms_of_columns(system) / pivots, -1.0));
}

/// They give a Hermitian saddle point, and its Schur complement, diagonals of about 1.
std::optional<Scales> saddle_point_scales(const LinearSystem& system, const AnyVector& constraints) {
  const Index rows = system.rows();
  const AnyVector updates = diagonal_updates(system, constraints, vector_of(1.0 - constraints, rows));
  const AnyVector scales = vector_of(1.0 / sqrt(abs(diagonal(system.diagonal_block())) + abs(updates)), rows);
  if (!std::isfinite(system.inner()->reduced(ReduceOp::abs_max, log(scales)))) return std::nullopt;
  return symmetric_scales(system.diagonal_block(), scales, 0);
}

/// Finds what a block preconditioner could use, and the scales to work in.
void find_structure(SystemFacts& facts) {
  // As dominant_share does for rows, this bounds the inverse of the scaled matrix, here by 2000.
  constexpr double least_margin = 5e-4;
  const LinearSystem& system = *facts.system;
  facts.is_hermitian = system.is_hermitian();
  facts.has_even_columns = !system.has_uneven_columns();
  facts.is_directed_graph = !facts.is_hermitian && has_hubs(system);
  if (const double margin = facts.is_directed_graph ? margin_of_columns(system) : -1; margin > -1e-6) {
    facts.is_dominant_graph = true;
    facts.column_margin = margin >= least_margin ? margin : 0;
    return;
  }
  if (const auto found = find_constraints(system, facts.is_hermitian)) facts.constraints.emplace(*found);
  if (!facts.is_hermitian) facts.cells = find_nodes(system, 0, "solve");
  if (facts.is_hermitian && facts.constraints)
    facts.scales = saddle_point_scales(system, facts.constraints->mask());
  if (!facts.scales && !facts.has_even_columns) facts.scales.emplace(balancing_scales(system));
}

[[noreturn]] void refuse_as_singular(const char* cause) {
  throw SingularError(text("solve: the matrix is singular: ", cause), 0);
}

}  // namespace

SystemFacts facts_of_system(const SystemPtr& system, DType given) {
  const InnerProduct& inner = *system->inner();
  const auto reals = [&] { return unset_vector(real_of(system->dtype()), system->rows()); };
  SystemFacts facts{system, {}, system, reals()};
  facts.times = solve_times(*system);
  find_structure(facts);
  if (facts.scales) facts.balanced = rescaled(*system, facts.scales->rows, facts.scales->cols);
  const SparsePtr rows = facts.balanced->own_rows();
  facts.weights = row_sums(abs(rows));
  if (inner.reduced(ReduceOp::min, facts.weights) == 0) refuse_as_singular("a row has only zeros");
  facts.weights = 1.0 / facts.weights;
  if (facts.scales && !facts.is_hermitian) facts.is_hermitian = facts.balanced->is_hermitian();
  facts.has_diagonal = !inner.holds_anywhere(first_bad_pivot(*system->diagonal_block()) >= 0);
  if (!facts.is_hermitian && !facts.has_diagonal &&
      inner.reduced(ReduceOp::min, norms_of_columns(*system)) == 0)
    refuse_as_singular("a column has only zeros");
  facts.sum_shares = abs(hadamard(facts.weights, row_sums(rows)));
  const AnyVector shares = reals() = facts.sum_shares;
  if (inner.reduced(ReduceOp::max, shares) <= 4 * epsilon_of(given))
    refuse_as_singular("every row adds up to 0; fix one unknown");
  const double least_share = inner.reduced(ReduceOp::min, shares);
  facts.diagonal_shares = hadamard(facts.weights, abs(diagonal(facts.balanced->diagonal_block())));
  const AnyVector diagonal_shares = reals() = facts.diagonal_shares;
  if (!facts.constraints) facts.sum_shares = shares, facts.diagonal_shares = diagonal_shares;
  const auto mean = [&](const AnyExpression& values) {
    return inner.reduced(ReduceOp::sum, values) / static_cast<double>(system->total_rows());
  };
  // Where entries of both signs cancel, as on an irregular mesh, the boundary doesn't tell the width.
  facts.jacobi_iterations = estimated_iterations(
      least_share, mean(m_matrix_misfit(shares, diagonal_shares)) > 1e-3 ? least_share : mean(shares));
  facts.is_dominant = facts.has_diagonal && inner.reduced(ReduceOp::min, diagonal_shares) >= dominant_share;
  facts.is_indefinite = !facts.has_diagonal || (!facts.is_dominant_graph &&
                                                shows_both_signs(*facts.balanced, facts.is_hermitian, given));
  return facts;
}

}  // namespace lacuna::detail
