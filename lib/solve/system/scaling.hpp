#pragma once

#include "solve/system/linear_system.hpp"

// Diagonal scalings of a square matrix.
namespace lacuna::detail {

/// Powers of two, in double precision.
struct Scales {
  AnyVector rows;
  AnyVector cols;
};

/// A rough one removes only the units that change from one unknown to the next.
enum class Balancing : std::uint8_t { rough, full };

/// Curtis and Reid's scaling, which brings the logarithms of the entries closest to 0. It gives about the
/// same matrix however the rows and columns were scaled before, which scaling by largest entries doesn't. A
/// Hermitian matrix stays so.
Scales balancing_scales(const LinearSystem& system, Balancing effort = Balancing::full);
inline Scales balancing_scales(const SparsePtr& matrix, Balancing effort = Balancing::full) {
  return balancing_scales(*local_system(matrix), effort);
}

/// Scales rows and then columns to a 1-norm near 1. Rows are measured with the columns scaled by `start`.
Scales equilibrating_scales(const SparsePtr& matrix, const AnyVector& start);

/// The same with equal scales on both sides, by Ruiz's sweeps.
Scales symmetric_scales(const SparsePtr& matrix, const AnyVector& start, int sweeps);

/// diagonal(left) * matrix * diagonal(right), for real scales and a matrix in double precision. It keeps the
/// pattern, and a symmetric matrix stays so to the last bit.
SparsePtr scaled_copy(const SparseState& matrix, const AnyVector& left, const AnyVector& right, DType dtype);
SystemPtr scaled_copy(const LinearSystem& system, const AnyVector& left, const AnyVector& right, DType dtype);

/// 1 / value, or 0 for 0.
AnyVector reciprocals(const AnyVector& values);

}  // namespace lacuna::detail
