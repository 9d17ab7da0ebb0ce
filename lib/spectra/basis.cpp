#include "spectra/basis.hpp"

#include "base/message.hpp"
#include "solve/system/inner_product.hpp"
#include "spectra/columns.hpp"

namespace lacuna::detail {

Basis::Basis(DType dtype, Index rows, Index capacity, std::optional<AnyExpression> metric)
    : vectors_(dense_allocated(current_device(), dtype, rows, capacity, Layout::col_major)),
      metric_(std::move(metric)),
      image_(unset_vector(dtype, metric_ ? rows : 0)),
      numbers_(unset_vector(dtype, 2 * capacity + 1).state()),
      dimension_(rows) {}

void Basis::reserve(Index capacity) {
  if (capacity <= vectors_->cols) return;
  const DensePtr larger = dense_allocated(current_device(), dtype(), rows(), capacity, Layout::col_major);
  assign_to(columns_of(larger, 0, vectors_->cols), as_matrix(vectors_));
  vectors_ = larger;
  numbers_ = unset_vector(dtype(), 2 * capacity + 1).state();
}

void Basis::draw_with(const AnyVector& weights, Index dimension) {
  weights_ = weights;
  dimension_ = dimension;
}

Eigen::VectorXcd Basis::project_out(Index number, Index recent) {
  const auto numbers = [&](Index first, Index count) {
    return std::make_shared<DenseState>(part_of(*numbers_, {first, count, 1}, {0, 1, 1}));
  };
  AnyVector w = column(number);
  const auto subtract = [&](Index count, Index position) {
    if (count == 0) return;
    const AnyExpression others = as_matrix(columns_of(vectors_, number - count, count));
    AnyVector along(numbers(position, count));
    along = adjoint(others) * (metric_ ? (image_ = *metric_ * w) : w);
    w -= others * along;
  };
  subtract(recent, number + 1);
  subtract(number, 0);
  assign_to(numbers(number, 1), metric_ ? dot(w, image_ = *metric_ * w) : norm(w));
  Eigen::VectorXcd found = downloaded(numbers(0, number + 1 + recent));
  if (!found.allFinite()) fail<Error>("a product with the matrix gave a NaN or an infinity");
  // When nothing is left, rounding may make the square negative.
  if (metric_) found(number) = std::sqrt(greater(found(number).real(), 0.0));
  return found;
}

/// Returns the Gram-Schmidt coefficients.
Eigen::VectorXcd Basis::project_out_deflated(Index number) {
  const Index count = lesser(deflated_, number);
  Eigen::VectorXcd taken = Eigen::VectorXcd::Zero(number + 1);
  if (count == 0) return taken;
  AnyVector w = column(number);
  AnyVector along = unset_vector(dtype(), count);
  project_until_settled([&] {
    along = adjoint(first(count)) * (metric_ ? (image_ = *metric_ * w) : w);
    w -= first(count) * along;
    const Eigen::VectorXcd found = downloaded(along.state());
    taken.head(count) += found;
    return found.stableNorm();
  });
  return taken;
}

/// Orthogonalises the column as often as it needs, and normalises it. False if only rounding is left.
bool Basis::settle(Index number, Index recent, Eigen::VectorXcd& coordinates) {
  coordinates = Eigen::VectorXcd::Zero(number + 1);
  for (int round = 0; round < 3; ++round, recent = 0) {
    const Eigen::VectorXcd found = project_out(number, recent);
    coordinates.head(number) += found.head(number);
    coordinates.segment(number - recent, recent) += found.tail(recent);
    const double left = found(number).real();
    if (number >= dimension_ || left <= greater(0x1p-51 * coordinates.stableNorm(), 0x1p-1022)) return false;
    // Twice is enough (Kahan): a pass that removed less than it left has lost no digits.
    if (found.head(number).stableNorm() > left) continue;
    coordinates(number) = left;
    column(number) = (1 / left) * column(number);
    return true;
  }
  return false;
}

Eigen::VectorXcd Basis::orthonormalise(Index number, Index recent) {
  const Eigen::VectorXcd along_deflated = project_out_deflated(number);
  Eigen::VectorXcd coordinates;
  if (settle(number, lesser(recent, number), coordinates)) {
    project_out_deflated(number);
  } else {
    draw(number);
  }
  return coordinates + along_deflated;
}

void Basis::draw(Index number) {
  if (number >= dimension_) return fill_dense(column(number).state(), 0);
  assign_to(columns_of(vectors_, number, 1), random_block(dtype(), rows(), 1, ++draws_));
  if (weights_) column(number) = hadamard(*weights_, column(number));
  if (Eigen::VectorXcd unused; !settle(number, 0, unused))
    throw SingularError("eigsh: the mass matrix isn't positive definite", 0);
  project_out_deflated(number);
}

void Basis::rotate(const HostMatrix& combinations, Index from) {
  if (combinations.cols() == 0) return;
  assign_to(columns_of(vectors_, from, combinations.cols()),
            as_matrix(columns_of(vectors_, from, combinations.rows())) * as_operand(combinations, dtype()));
}

}  // namespace lacuna::detail
