#pragma once

#include "solve/system/inner_product.hpp"

// Questions about a square matrix whose answers don't depend on the units of its equations. All of these
// wait.
namespace lacuna::detail {

/// Each entry is compared with its mirror image on the scale of their own two diagonal entries.
bool is_hermitian(const SparsePtr& matrix);
bool is_symmetric(const SparsePtr& matrix);

/// How far the entries may be from what was meant. Floats that all end in eight zero bits, as small integers
/// do, weren't rounded, so only a factorisation's own precision limits them.
double precision_of(const SparsePtr& matrix);

/// Whether the unknowns seem to have very different units: some entry dwarfs the diagonal of its row. Scaled
/// rows and penalties don't look like that.
bool has_uneven_columns(const SparsePtr& matrix);

/// Powers of two, in double precision.
struct Scales {
  AnyVector rows;
  AnyVector cols;
};

/// Curtis and Reid's scaling, which brings the logarithms of the entries closest to 0. It gives about the
/// same matrix however the rows and columns were scaled before, which scaling by largest entries doesn't. A
/// Hermitian matrix stays so.
Scales balancing_scales(const SparsePtr& matrix);

/// The same for any matrix, from one with a 1 for each entry that isn't 0, and the sums of the logarithms of
/// those entries' sizes.
Scales balancing_scales(const AnyExpression& ones, const Scales& logarithms, bool is_hermitian,
                        const InnerProduct& inner = {});

/// Scales rows and then columns to a 1-norm near 1. Rows are measured with the columns scaled by `start`.
Scales equilibrating_scales(const SparsePtr& matrix, const AnyVector& start);

/// The same with equal scales on both sides, by Ruiz's sweeps.
Scales symmetric_scales(const SparsePtr& matrix, const AnyVector& start, int sweeps);

}  // namespace lacuna::detail
