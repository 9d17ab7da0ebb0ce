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
    samples_.push_back({iterations, samples_.empty() ? residual : lesser(residual, samples_.back().least)});
  }

  /// Extrapolates the rate of the latter half of the iterations so far. Infinite if they made no progress.
  double iterations_to(double residual) const {
    if (samples_.size() < 2) return HUGE_VAL;
    const Sample& last = samples_.back();
    const Sample& middle = *(
        std::partition_point(samples_.begin() + 1, samples_.end() - 1,
                             [&](const Sample& sample) { return 2 * sample.iterations <= last.iterations; }) -
        1);
    if (!(last.least < middle.least)) return HUGE_VAL;
    return static_cast<double>(last.iterations - middle.iterations) * std::log(residual / last.least) /
           std::log(last.least / middle.least);
  }

 private:
  struct Sample {
    Index iterations;
    double least;
  };

  std::vector<Sample> samples_;
};

/// An iteration gives up once it has run for `least_iterations`, if it seems to need `most_remaining` more.
struct StallLimit {
  Index least_iterations = std::numeric_limits<Index>::max();
  double most_remaining = HUGE_VAL;
};

}  // namespace lacuna::detail
