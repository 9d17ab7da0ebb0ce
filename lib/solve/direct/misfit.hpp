#pragma once

#include "dynamic/vectors.hpp"

// Judges answers to a singular system. A huge null vector makes any backward error small, so these don't let
// an answer's size excuse its residual.
namespace lacuna::detail {

/// Whether the residual is small beside b, as a whole and row by row.
bool fits_within(const SparsePtr& matrix, const AnyVector& x, const AnyVector& b, double tolerance);

/// Whether the terms cancel in the rows where b is 0.
bool cancels_within(const SparsePtr& matrix, const AnyVector& x, const AnyVector& b, double tolerance);

/// Whether `other` fits far better than x.
bool fits_better(const SparsePtr& matrix, const AnyVector& other, const AnyVector& x, const AnyVector& b);

}  // namespace lacuna::detail
