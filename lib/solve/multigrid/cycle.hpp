#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dynamic/vectors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// A level as the cycle uses it. It is scaled so that its eigenvalues are at most 1, which keeps it within
/// single precision's range and makes the smoother's weights plain numbers.
struct CycleLevel {
  SparsePtr a;
  std::vector<double> weights;   // Of the smoother's one or two steps, x += weight * (b - a * x).
  SparsePtr interpolation = {};  // Both are null if smoothing is all that the level gets.
  SparsePtr restriction = {};
};

struct CycleMatrices {
  std::vector<CycleLevel> levels;
  DensePtr bottom;  // Stands for all further levels, if any. It is in double precision, and stored by rows.
};

/// A V-cycle from `input` to `output`, with its own vectors. Those hold `columns` values for each row.
class Cycle {
 public:
  /// A CycleLevel whose matrices may be operators.
  struct Stage {
    Index rows;
    AnyExpression a;
    std::vector<double> weights;
    std::optional<AnyExpression> interpolation = {};
    std::optional<AnyExpression> restriction = {};
  };

  /// Stands for all further levels. Without a function there are none.
  struct Bottom {
    Index rows = 0;
    std::function<void(const AnyVector& in, AnyVector out)> solve = {};
  };

  Cycle(std::vector<Stage> stages, Bottom bottom, DType dtype, Index columns);
  Cycle(const CycleMatrices& matrices, DType dtype, Index columns);

  const AnyVector& input() const { return vectors_.front().b; }
  const AnyVector& output() const { return vectors_.front().x; }

  /// Doesn't wait. Also stores dot(input, output), if given a place for it.
  void run(const DensePtr& dot = nullptr) const { descend(0, dot); }

 private:
  struct Vectors {
    AnyVector b;
    AnyVector x;
    AnyVector spare;
  };

  void descend(std::size_t number, const DensePtr& dot) const;

  std::vector<Stage> stages_;
  Bottom bottom_;
  Index columns_;
  std::vector<Vectors> vectors_;
};

/// out = matrix * in in one kernel, which sums in double precision whatever the vectors' type.
void multiply_by_bottom(const DensePtr& matrix, const AnyVector& in, const AnyVector& out);

/// out = hadamard(scales, in), times or over a size on the device. It works in double precision, and each of
/// the scales serves as many elements as there are columns.
void rescale(const AnyVector& scales, const AnyVector& in, const DensePtr& size, bool divides,
             const AnyVector& out);

}  // namespace lacuna::detail
