#include "spectra/exponential/chains.hpp"

#include <algorithm>
#include <numeric>

#include "lacuna/front/graphs.hpp"

namespace lacuna::detail {
namespace {

// Below this rate, the solves' rounding moves a chain's sum by less than 1e-9.
constexpr double least_chain_speed = 1e7;

std::vector<double> real_parts_on_host(const AnyExpression& value, Index size) {
  std::vector<double> values(static_cast<std::size_t>(size));
  read_dense(*vector_of(real(value), size).state(), Layout::row_major, values.data());
  return values;
}

/// An indicator matrix, with a 1 at (part_of[state], state) for each of the given states.
SparsePtr part_marks(const std::vector<Index>& states, const std::vector<Index>& part_of, Index parts) {
  std::vector<Index> rows;
  rows.reserve(states.size());
  for (const Index state : states) rows.push_back(part_of[state]);
  const std::vector<double> ones(states.size(), 1.0);
  return sparse_from_triplets(current_device(), {DType::f64,
                                                 parts,
                                                 std::ssize(part_of),
                                                 rows,
                                                 states,
                                                 {ones.data(), std::ssize(ones)},
                                                 IndexBase::zero});
}

}  // namespace

AnyVector generator_misfit(const SparsePtr& matrix) {
  const Index size = matrix->rows;
  const AnyVector norms = vector_of(row_sums(adjoint(abs(matrix))), size);
  const AnyVector leaks = vector_of(abs(row_sums(adjoint(matrix))), size);
  const AnyVector outflows = vector_of(abs(norms + 2.0 * vector_of(diagonal(matrix), size)), size);
  return vector_of(leaks + outflows - 16 * epsilon_of(DType::f64) * norms, size);
}

std::optional<FastChains> FastChains::in(const SparsePtr& matrix, const InverseFactory& inverse_of) {
  const Index size = matrix->rows;
  const AnyVector exits = vector_of(abs(diagonal(matrix)), size);
  if (reduced(ReduceOp::max, exits) < least_chain_speed) return std::nullopt;
  const std::vector<double> rates = real_parts_on_host(exits, size);
  const std::vector<double> of_columns = real_parts_on_host(generator_misfit(matrix), size);
  const std::vector<double> of_rows = real_parts_on_host(generator_misfit(formed(adjoint(matrix))), size);
  const std::vector<Index> part_of = components_of(formed(prune(matrix))).labels.to_host();
  const auto parts = static_cast<std::size_t>(std::ranges::max(part_of) + 1);
  std::vector<double> speeds(parts);
  std::vector<bool> keeps_sum(parts, true);
  std::vector<bool> keeps_constants(parts, true);
  for (Index state = 0; state < size; ++state) {
    const Index part = part_of[state];
    speeds[part] = greater(speeds[part], rates[state]);
    if (of_columns[state] > 0) keeps_sum[part] = false;
    if (of_rows[state] > 0) keeps_constants[part] = false;
  }
  for (std::size_t part = 0; part < parts; ++part) {
    if (speeds[part] < least_chain_speed || !(keeps_sum[part] || keeps_constants[part])) speeds[part] = 0;
  }
  if (std::ranges::max(speeds) == 0) return std::nullopt;
  return FastChains(matrix, inverse_of, part_of, speeds, keeps_sum);
}

FastChains::FastChains(const SparsePtr& matrix, const InverseFactory& inverse_of,
                       const std::vector<Index>& part_of, const std::vector<double>& speeds,
                       const std::vector<bool>& keeps_sum)
    : leaks_(unset_doubles(matrix->rows)), has_residual_(unset_doubles(matrix->rows)) {
  const Index size = matrix->rows;
  const Index parts = std::ssize(speeds);
  std::vector<Index> members;
  std::vector<Index> summed;
  for (Index state = 0; state < size; ++state) {
    if (speeds[part_of[state]] == 0) continue;
    members.push_back(state);
    if (keeps_sum[part_of[state]]) summed.push_back(state);
  }
  members_ = part_marks(members, part_of, parts);
  sums_ = part_marks(summed, part_of, parts);
  const AnyVector speed_of_part(
      dense_copied(current_device(), DType::f64, parts, 1, Layout::row_major, {speeds.data(), parts}));
  const AnyVector speed = vector_of(adjoint(members_) * speed_of_part, size);
  has_residual_ = where(speed < 1e12, 1.0, 0.0);

  // The leak must be in a likely state, which the others reach soon. One short backward Euler step finds it.
  const AnyVector time = vector_of(where(speed, least_chain_speed / speed, 0.0), size);
  const AnyVector forwards = vector_of(hadamard(time, vector_of(row_sums(adjoint(sums_)), size)), size);
  const AnyVector backwards = vector_of(time - forwards, size);
  const AnyVector ones = unset_vector(matrix->dtype(), size) = 1.0;
  const AnyVector found = unset_vector(matrix->dtype(), size);
  inverse_of(formed(diagonal_matrix(ones) - diagonal_matrix(forwards) * matrix -
                    diagonal_matrix(backwards) * adjoint(matrix)))(ones, found.state());
  const std::vector<double> likely = real_parts_on_host(found, size);
  std::vector<Index> grounds(speeds.size(), -1);
  for (const Index state : members) {
    Index& ground = grounds[part_of[state]];
    if (ground < 0 || likely[state] > likely[ground]) ground = state;
  }
  std::erase(grounds, -1);
  leaks_ = adjoint(part_marks(grounds, part_of, parts)) * speed_of_part;
  std::erase_if(grounds, [&](Index state) { return keeps_sum[part_of[state]]; });
  grounds_ = part_marks(grounds, part_of, parts);
}

void FastChains::mend(AnyVector& residual, const AnyVector& b_less_x) const {
  const AnyVector excess = vector_of(sums_ * vector_of(residual - b_less_x, sums_->cols), sums_->rows);
  residual -= where(leaks_, vector_of(adjoint(sums_) * excess, sums_->cols), 0.0);
  residual = hadamard(has_residual_, residual);
}

StepInverse FastChains::inverse(const SparsePtr& shifted, double c, const InverseFactory& inverse_of) const {
  const Index size = shifted->rows;
  const Index parts = members_->rows;
  const AnyVector source = unset_vector(shifted->dtype(), size) = c * leaks_;
  const StepInverse leaky = inverse_of(formed(shifted + diagonal_matrix(source)));
  const AnyVector response = unset_vector(shifted->dtype(), size);
  const AnyVector kept = unset_vector(shifted->dtype(), size);
  leaky(source, response.state());
  leaky(unset_vector(shifted->dtype(), size) = 1.0, kept.state());
  const AnyVector units = vector_of(sums_ * response + grounds_ * kept, parts);
  const SparsePtr spread = formed(diagonal_matrix(response) * adjoint(members_) *
                                  diagonal_matrix(vector_of(where(abs(units), 1.0 / units, 0.0), parts)));
  return [=, sums = sums_, grounds = grounds_](const AnyExpression& b, const DensePtr& x) {
    leaky(b, x);
    AnyVector y(x);
    y += spread * vector_of(sums * vector_of(b - y, size) + grounds * y, parts);
  };
}

}  // namespace lacuna::detail
