#pragma once

#include <functional>
#include <vector>

#include "solve/multigrid/smoothers/smoother.hpp"
#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// A level as the cycle uses it. It is scaled so that its eigenvalues are at most 1, which keeps it within
/// single precision's range and makes the smoother's weights plain numbers.
struct CycleLevel {
  SystemPtr a;
  SmootherPtr smoother;
  SystemPtr interpolation = {};  // Both are null if smoothing is all that the level gets.
  SystemPtr restriction = {};
};

/// Stands for all further levels. Without a function there are none.
struct CoarseSolver {
  Index rows = 0;
  std::function<void(const AnyVector& in, AnyVector out)> solve = {};
};

/// A V-cycle from `input` to `output`, with its own vectors. Those hold `columns` values for each row.
class Cycle {
 public:
  Cycle(std::vector<CycleLevel> levels, CoarseSolver coarse_solver, DType dtype, Index columns);

  const AnyVector& input() const { return vectors_.front().b; }
  const AnyVector& output() const { return vectors_.front().x; }

  /// Doesn't wait.
  void run() const { descend(0); }

 private:
  void descend(std::size_t number) const;

  std::vector<CycleLevel> levels_;
  CoarseSolver coarse_solver_;
  std::vector<LevelVectors> vectors_;
};

/// out = inverse * in in one kernel. The matrix is stored by rows, and it and the sums are in double
/// precision.
void apply_coarse_inverse(const DensePtr& inverse, const AnyVector& in, const AnyVector& out);

/// out = hadamard(scales, in), times or over a size on the device. It works in double precision, and each of
/// the scales serves as many elements as there are columns.
void rescale(const AnyVector& scales, const AnyVector& in, const DensePtr& size, bool divides,
             const AnyVector& out);

}  // namespace lacuna::detail
