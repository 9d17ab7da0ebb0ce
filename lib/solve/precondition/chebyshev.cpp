// Chebyshev's iteration from 0 as a preconditioner. Each row is divided by the sum of its entries'
// magnitudes, which puts a definite matrix's eigenvalues between 0 and 1 without an estimate that could be
// wrong.
#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/solve/methods.hpp"
#include "solve/system/linear_system.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

class Chebyshev final : public Operator {
 public:
  Chebyshev(const SparsePtr& entries, Index degree)
      : Operator(entries->dtype(), entries->rows, entries->cols),
        degree_(degree),
        weights_(weights_for(entries)),
        scaled_(matrix_operator(formed(diagonal_matrix(weights_) * entries), "", std::identity())) {
    can_be_captured = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    // With this bound, the polynomial reduces the error by about a half or more for eigenvalues in [lowest,
    // 1].
    const double lowest = 1 / (2.0 * static_cast<double>(degree_ * degree_));
    const double middle = (1 + lowest) / 2;
    const double radius = (1 - lowest) / 2;
    const auto block = [&] {
      return dense_allocated(current_device(), out->dtype, rows, out->cols, Layout::row_major);
    };
    const DensePtr right = block();
    assign_to(right, diagonal_matrix(weights_) * as_block(in));
    const AnyExpression c = as_block(right);
    DensePtr now = block();
    DensePtr before = block();
    assign_to(now, c / middle);
    double ratio = radius / middle;
    for (Index step = 1; step < degree_; ++step) {
      const double next_ratio = 1 / (2 * middle / radius - ratio);
      const double momentum = ratio * next_ratio;
      const double gain = 2 * next_ratio / radius;
      const AnyExpression x = as_block(now);
      const AnyExpression next = (1 + momentum) * x + gain * c - gain * (scaled_->matrix * x);
      assign_to(before, step == 1 ? next : next - momentum * as_block(before));
      std::swap(now, before);
      ratio = next_ratio;
    }
    assign_to(out, as_block(now));
  }

  bool refresh(const SystemPtr& updated) override {
    const SparsePtr values = updated->diagonal_block();
    const AnyVector weights = weights_for(values);
    scaled_->refresh(local_system(formed(diagonal_matrix(weights) * values)));
    weights_ = weights;
    return true;
  }

  std::string describe() const override { return text("a Chebyshev polynomial of degree ", degree_); }

 private:
  static AnyVector weights_for(const SparsePtr& entries) {
    require_pivots("chebyshev", *entries, false, "no preconditioner, or lu()");
    const AnyVector diagonal = vector_of(detail::diagonal(entries), entries->rows);
    return vector_of(abs(diagonal) / diagonal / row_sums(abs(entries)), entries->rows);
  }

  Index degree_;
  AnyVector weights_;
  OperatorPtr scaled_;
};

}  // namespace

}  // namespace lacuna::detail

lacuna::Preconditioner lacuna::chebyshev(Index degree) {
  constexpr Index highest = 1000;
  if (degree < 1 || degree > highest)
    detail::fail<Error>("chebyshev: the degree is ", degree, ", but must be between 1 and ", highest);
  return Preconditioner({.build =
                             [=](const detail::SystemPtr& system) {
                               return std::make_shared<detail::Chebyshev>(system->diagonal_block(), degree);
                             },
                         .ignores_order = true});
}
