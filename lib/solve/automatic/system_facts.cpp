#include "solve/automatic/system_facts.hpp"

#include "base/message.hpp"
#include "solve/system/contrast.hpp"
#include "solve/system/properties.hpp"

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

bool has_zero_column(const LinearSystem& system) {
  const SystemPtr magnitudes =
      system.mapped([](const ColumnBlock& block) { return formed(abs(block.entries)); }, std::nullopt);
  return system.inner()->reduced(ReduceOp::min, magnitudes->adjoint_row_sums()) == 0;
}

[[noreturn]] void refuse_as_singular(const char* cause) {
  throw SingularError(text("solve: the matrix is singular: ", cause), 0);
}

}  // namespace

SystemFacts facts_of_system(const SystemPtr& system, DType given) {
  const InnerProduct& inner = *system->inner();
  const auto reals = [&] { return unset_vector(real_of(system->dtype()), system->rows()); };
  SystemFacts facts{system, {}, system, reals(), reals(), reals()};
  if (system->has_uneven_columns()) {
    const Scales& scales = facts.scales.emplace(balancing_scales(*system));
    facts.balanced = rescaled(*system, scales.rows, scales.cols);
  }
  const SparsePtr rows = facts.balanced->own_rows();
  facts.weights = row_sums(abs(rows));
  if (inner.reduced(ReduceOp::min, facts.weights) == 0) refuse_as_singular("a row has only zeros");
  facts.weights = 1.0 / facts.weights;
  facts.is_hermitian = facts.balanced->is_hermitian();
  facts.has_diagonal = !inner.holds_anywhere(first_bad_pivot(*system->diagonal_block()) >= 0);
  if (!facts.is_hermitian && !facts.has_diagonal && has_zero_column(*system))
    refuse_as_singular("a column has only zeros");
  const AnyVector& shares = facts.sum_shares = abs(hadamard(facts.weights, row_sums(rows)));
  if (inner.reduced(ReduceOp::max, shares) <= 4 * epsilon_of(given))
    refuse_as_singular("every row adds up to 0; fix one unknown");
  const double least_share = inner.reduced(ReduceOp::min, shares);
  facts.jacobi_iterations = estimated_iterations(
      least_share, inner.reduced(ReduceOp::sum, shares) / static_cast<double>(system->total_rows()));
  facts.diagonal_shares = hadamard(facts.weights, abs(diagonal(facts.balanced->diagonal_block())));
  facts.is_dominant =
      facts.has_diagonal && inner.reduced(ReduceOp::min, facts.diagonal_shares) >= dominant_share;
  facts.is_indefinite = !facts.has_diagonal || shows_both_signs(*facts.balanced, facts.is_hermitian, given);
  return facts;
}

}  // namespace lacuna::detail
