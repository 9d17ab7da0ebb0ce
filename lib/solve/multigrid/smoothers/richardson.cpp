// Each statement is one pass, since no more than one term comes before its product.
#include "solve/multigrid/smoothers/smoother.hpp"

namespace lacuna::detail {
namespace {

class RichardsonSteps final : public Smoother {
 public:
  RichardsonSteps(double first, std::optional<double> second) : first_(first), second_(second) {}

  Iterate presmooth(const AnyExpression& a, const LevelVectors& vectors) const override {
    const AnyExpression b = vectors.block(vectors.b);
    if (!second_) return {first_ * b, b - first_ * (a * b)};
    vectors.set(vectors.x, (first_ + *second_) * b - (first_ * *second_) * (a * b));
    const AnyExpression x = vectors.block(vectors.x);
    return {x, b - a * x};
  }

  AnyExpression postsmooth(const AnyExpression& a, const AnyExpression& guess,
                           const LevelVectors& vectors) const override {
    const auto step = [&](double weight, const AnyVector& from) {
      const AnyExpression x = vectors.block(from);
      return weight * vectors.block(vectors.b) - weight * (a * x) + x;
    };
    vectors.set(second_ ? vectors.x : vectors.spare, guess);
    if (second_) vectors.set(vectors.spare, step(*second_, vectors.x));
    return step(first_, vectors.spare);
  }

 private:
  double first_;
  std::optional<double> second_;
};

}  // namespace

SmootherPtr richardson_steps(double first, std::optional<double> second) {
  return std::make_shared<RichardsonSteps>(first, second);
}

}  // namespace lacuna::detail
