#pragma once

#include <optional>

#include "dynamic/vectors.hpp"

namespace lacuna::detail {

/// One level's vectors in a cycle. Each holds `columns` values for each row.
struct LevelVectors {
  AnyVector b;
  AnyVector x;
  AnyVector spare;
  Index columns;

  AnyExpression block(const AnyVector& vector) const { return as_block(reshaped(*vector.state(), columns)); }
  void set(const AnyVector& vector, const AnyExpression& value) const {
    assign_to(reshaped(*vector.state(), columns), value);
  }
};

/// Damps the rough errors of a * x = b, where no eigenvalue of `a` exceeds 1. Its last step is returned as an
/// expression, so that the cycle can fuse it with what follows. No call waits.
class Smoother {
 public:
  struct Iterate {
    AnyExpression x;  // It doesn't read `spare`.
    AnyExpression residual;
  };

  virtual ~Smoother() = default;

  /// Starts from x = 0.
  virtual Iterate presmooth(const AnyExpression& a, const LevelVectors& vectors) const = 0;

  /// Goes on from `guess`. For CG, it must be the adjoint of presmooth().
  virtual AnyExpression postsmooth(const AnyExpression& a, const AnyExpression& guess,
                                   const LevelVectors& vectors) const = 0;
};

using SmootherPtr = std::shared_ptr<const Smoother>;

/// What a smoother may depend on. None of it changes with the matrix's values.
struct SmoothedLevel {
  std::size_t number;  // 0 for the finest.
  Index rows;
  Index entries;
  bool is_hermitian;
};

/// A parameter of the hierarchy.
using SmootherMethod = SmootherPtr (*)(const SmoothedLevel&);

/// For real eigenvalues.
SmootherPtr chebyshev_smoother(const SmoothedLevel& level);

/// For any eigenvalues.
SmootherPtr jacobi_smoother(const SmoothedLevel& level);

/// One or two steps of x += weight * (b - a * x).
SmootherPtr richardson_steps(double first, std::optional<double> second = {});

}  // namespace lacuna::detail
