#pragma once

#include "dynamic/vectors.hpp"
#include "solve/system/inner_product.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// A level's matrix while the hierarchy is built. It is in double precision, because the smooth errors that
/// the coarse levels are for have an energy below single precision's rounding.
struct LevelMatrix {
  SparsePtr a;
  /// What each diagonal entry would be if nothing had cancelled on the way down. Rounding is relative to it.
  AnyVector mass;
  /// With these on both sides, the eigenvalues are at most 1. A row that is only rounding has 0.
  AnyVector scales;
  /// The rows that smoothing alone solves, such as identity and penalty rows.
  Array<std::uint8_t> is_settled;
};

/// `mass` is absent on the finest level. `noise` is the share of it that may be rounding. With `mixed_units`,
/// as in systems of equations, the scales are found in a way that no scaling of the unknowns changes.
LevelMatrix measure_level(const SparsePtr& a, const std::optional<AnyVector>& mass, double noise,
                          bool mixed_units);

/// Row sums overestimate the largest eigenvalue of an elastic body by about half, which weakens the smoother.
void tighten_scales(AnyVector& scales, const AnyExpression& a, const InnerProduct& inner);

AnyVector restricted_mass(const SparseState& restriction, const AnyVector& mass);

/// diagonal(left) * matrix * diagonal(right), with the matrix's own pattern.
SparsePtr scaled_copy(const SparseState& matrix, const AnyVector& left, const AnyVector& right, DType dtype);

/// 1 / value, or 0 for 0.
AnyVector reciprocals(const AnyVector& values);

}  // namespace lacuna::detail
