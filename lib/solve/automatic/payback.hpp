#pragma once

#include "solve/direct/costs.hpp"

namespace lacuna::detail {

/// Says when a solver that iterates again and again should have factored: once the time that factors would
/// have saved is what they cost. That is never more than twice the time of the best choice in hindsight.
class Payback {
 public:
  /// An estimate, so that the choice is the same in every run.
  void add_solve(double seconds) {
    spent_ += seconds;
    ++solves_;
  }

  /// It orders the matrix only once the cheapest conceivable factors would have paid.
  bool is_reached(const SparsePtr& matrix) {
    const auto has_paid = [&](const FactorTimes& times) {
      return spent_ - solves_ * times.solve >= times.factoring;
    };
    if (solves_ < 2 || !has_paid(least_factor_times(matrix->values->rows))) return false;
    if (!times_) times_ = factor_times(matrix);
    return has_paid(*times_);
  }

  void give_up() { times_ = {HUGE_VAL, 0}; }

 private:
  double spent_ = 0;
  double solves_ = 0;
  std::optional<FactorTimes> times_;
};

}  // namespace lacuna::detail
