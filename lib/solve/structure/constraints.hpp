#pragma once

#include "solve/system/linear_system.hpp"

// Finds the constraints of a saddle point [K C; B E]. A mask is in double precision, and holds 1 or 0. All of
// this waits.
namespace lacuna::detail {

/// A mask of the constraints, or nothing if the matrix doesn't look like a saddle point.
std::optional<AnyVector> find_constraints(const LinearSystem& system, bool is_hermitian);

/// For each row i of the first mask, what eliminating the unknowns of the second one by one would add to its
/// diagonal: the sum of -a(i, j) * a(j, i) / a(j, j) over j other than i. Other rows get 0.
AnyVector diagonal_updates(const LinearSystem& system, const AnyVector& rows, const AnyVector& cols);

/// Whether most entries of a sample have no mirror image in the pattern.
bool is_far_from_symmetric(CsrView csr);

}  // namespace lacuna::detail
