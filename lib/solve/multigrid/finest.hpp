#pragma once

#include "solve/system/scaling.hpp"

namespace lacuna::detail {

/// With these on its two sides, a user's matrix has the form that coarsening expects: its diagonal is
/// positive, and the constant vector is nearly null if some usual scaling makes it so.
struct FinestScales {
  std::optional<AnyVector> left = {};
  std::optional<AnyVector> right = {};
  bool is_hermitian = true;  // And then left is right, or its negative.
  bool is_relaxed = false;   // As in NullVectorSearch.
};

struct FinestMatrix : FinestScales {
  SystemPtr a;  // diagonal(left) * given * diagonal(right), in double precision.
};

/// Throws SingularError for a row that has entries but no diagonal.
FinestMatrix finest_matrix(const LinearSystem& given, bool is_hermitian, bool seeks_constant);

/// Below a finest level that was relaxed, the scales that make the constant nearly null again.
Scales relaxed_units(LinearSystem& level, bool is_hermitian);

/// The preconditioner is diagonal(out) * cycle * diagonal(in), where the largest of `in` is 1.
struct OuterScales {
  AnyVector in;
  AnyVector out;
  bool suit_single_precision;
  double gain;  // `in` was divided by it, and `out` multiplied.
};

/// `scales` are the finest level's own.
OuterScales outer_scales(const FinestScales& finest, const AnyVector& scales, DType dtype,
                         const InnerProduct& inner);

}  // namespace lacuna::detail
