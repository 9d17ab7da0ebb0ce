#pragma once

#include "solve/real_vectors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// A user's matrix in the form that coarsening expects: in double precision, with a positive diagonal, and
/// scaled so that the constant vector is nearly null if some usual scaling makes it so.
struct FinestMatrix {
  SparsePtr a;  // diagonal(left) * given * diagonal(right)
  std::optional<AnyVector> left = {};
  std::optional<AnyVector> right = {};
  bool is_hermitian = true;  // And then left is right, or its negative.
};

/// Throws SingularError for a row that has entries but no diagonal.
FinestMatrix finest_matrix(const SparsePtr& given, bool is_hermitian, bool seeks_constant);

}  // namespace lacuna::detail
