#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// Predicts from an iteration's residuals so far how long it will take.
class ConvergenceRate {
 public:
  void note(Index iterations, double residual) {
    looks_.push_back({iterations, looks_.empty() ? residual : lesser(residual, looks_.back().least)});
  }

  /// If it goes on as in its second half. Infinite if that gained nothing.
  double iterations_to(double residual) const {
    if (looks_.size() < 2) return HUGE_VAL;
    const Look& last = looks_.back();
    const Look& middle =
        *(std::partition_point(looks_.begin() + 1, looks_.end() - 1,
                               [&](const Look& look) { return 2 * look.iterations <= last.iterations; }) -
          1);
    if (!(last.least < middle.least)) return HUGE_VAL;
    return static_cast<double>(last.iterations - middle.iterations) * std::log(residual / last.least) /
           std::log(last.least / middle.least);
  }

 private:
  struct Look {
    Index iterations;
    double least;
  };

  std::vector<Look> looks_;
};

/// An iteration gives up once it has run for `least_iterations`, if it seems to need `most_remaining` more.
struct StallLimit {
  Index least_iterations = std::numeric_limits<Index>::max();
  double most_remaining = HUGE_VAL;
};

}  // namespace lacuna::detail
