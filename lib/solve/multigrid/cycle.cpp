#include "solve/multigrid/cycle.hpp"

#include "solve/inner_product.hpp"

namespace lacuna::detail {

Cycle::Cycle(CycleMatrices matrices, DType dtype, Index columns)
    : matrices_(std::move(matrices)), columns_(columns) {
  const auto add_vectors = [&](Index rows, bool has_spare) {
    const auto vector = [&](Index size) { return unset_vector(dtype, size * columns); };
    vectors_.push_back({vector(rows), vector(rows), vector(has_spare ? rows : 0)});
  };
  for (const CycleLevel& level : matrices_.levels) add_vectors(level.a->rows, true);
  if (matrices_.bottom) add_vectors(matrices_.bottom->rows, false);
}

/// Each statement is one pass, since no more than one term comes before its product. The steps after the
/// correction mirror those before, as CG needs.
void Cycle::descend(std::size_t number, const DensePtr& dot) const {
  const Vectors& own = vectors_[number];
  const auto block = [&](const AnyVector& vector) { return as_block(reshaped(*vector.state(), columns_)); };
  const auto set = [&](const AnyVector& vector, const AnyExpression& value) {
    assign_to(reshaped(*vector.state(), columns_), value);
  };
  if (number == matrices_.levels.size()) {
    multiply_by_bottom(matrices_.bottom, own.b, own.x);
  } else {
    const CycleLevel& level = matrices_.levels[number];
    const AnyExpression a = level.a;
    const AnyExpression b = block(own.b);
    const AnyExpression x = block(own.x);
    const AnyExpression spare = block(own.spare);
    const double first = level.weights.front();
    const double second = level.weights.back();
    const bool has_two_steps = level.weights.size() == 2;

    if (has_two_steps) set(own.x, (first + second) * b - (first * second) * (a * b));
    AnyExpression guess = has_two_steps ? x : first * b;
    if (level.restriction) {
      set(own.spare, has_two_steps ? b - a * x : b - first * (a * b));
      const Vectors& coarse = vectors_[number + 1];
      set(coarse.b, level.restriction * spare);
      descend(number + 1, nullptr);
      guess = guess + level.interpolation * block(coarse.x);
    }
    set(has_two_steps ? own.x : own.spare, guess);
    if (has_two_steps) set(own.spare, second * b - second * (a * x) + x);
    const AnyExpression result = first * b - first * (a * spare) + spare;
    if (dot && columns_ == 1) return InnerProduct().run({with_dot(own.x, result, own.b, dot)});
    set(own.x, result);
  }
  if (dot) InnerProduct().run({only_dot(own.b, own.x, dot)});
}

}  // namespace lacuna::detail
