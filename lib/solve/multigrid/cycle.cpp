#include "solve/multigrid/cycle.hpp"

#include "solve/system/inner_product.hpp"

namespace lacuna::detail {
namespace {

std::vector<Cycle::Stage> stages_of(const CycleMatrices& matrices) {
  std::vector<Cycle::Stage> stages;
  stages.reserve(matrices.levels.size());
  for (const CycleLevel& level : matrices.levels) {
    stages.push_back({level.a->rows, level.a, level.weights});
    if (!level.interpolation) continue;
    stages.back().interpolation = level.interpolation;
    stages.back().restriction = level.restriction;
  }
  return stages;
}

Cycle::Bottom bottom_of(const DensePtr& matrix) {
  if (!matrix) return {};
  return {matrix->rows,
          [=](const AnyVector& in, const AnyVector& out) { multiply_by_bottom(matrix, in, out); }};
}

}  // namespace

Cycle::Cycle(const CycleMatrices& matrices, DType dtype, Index columns)
    : Cycle(stages_of(matrices), bottom_of(matrices.bottom), dtype, columns) {}

Cycle::Cycle(std::vector<Stage> stages, Bottom bottom, DType dtype, Index columns)
    : stages_(std::move(stages)), bottom_(std::move(bottom)), columns_(columns) {
  const auto add_vectors = [&](Index rows, bool has_spare) {
    const auto vector = [&](Index size) { return unset_vector(dtype, size * columns); };
    vectors_.push_back({vector(rows), vector(rows), vector(has_spare ? rows : 0)});
  };
  for (const Stage& stage : stages_) add_vectors(stage.rows, true);
  if (bottom_.solve) add_vectors(bottom_.rows, false);
}

/// Each statement is one pass, since no more than one term comes before its product. The steps after the
/// correction mirror those before, as CG needs.
void Cycle::descend(std::size_t number, const DensePtr& dot) const {
  const Vectors& own = vectors_[number];
  const auto block = [&](const AnyVector& vector) { return as_block(reshaped(*vector.state(), columns_)); };
  const auto set = [&](const AnyVector& vector, const AnyExpression& value) {
    assign_to(reshaped(*vector.state(), columns_), value);
  };
  if (number == stages_.size()) {
    bottom_.solve(own.b, own.x);
  } else {
    const Stage& level = stages_[number];
    const AnyExpression& a = level.a;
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
      set(coarse.b, *level.restriction * spare);
      descend(number + 1, nullptr);
      guess = guess + *level.interpolation * block(coarse.x);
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
