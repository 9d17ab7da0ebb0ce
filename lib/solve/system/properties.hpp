#pragma once

#include "dynamic/statements.hpp"
#include "storage/sparse.hpp"

// Questions about a square matrix. All of these wait.
namespace lacuna::detail {

/// These compare a(i, j) with a(j, i), relative to sqrt(|a(i, i) * a(j, j)|).
bool is_hermitian(const SparsePtr& matrix);
bool is_symmetric(const SparsePtr& matrix);

/// The relative rounding error of the entries. Single-precision entries count as exact if all end in eight
/// zero bits, as small integers do.
double precision_of(const SparsePtr& matrix);

/// Whether the unknowns seem to have very different units: some entry dwarfs the diagonal of its row. Scaled
/// rows and penalties don't look like that.
bool has_uneven_columns(const SparsePtr& matrix);

/// The first row whose diagonal entry is missing, 0 or not finite, or with `must_be_positive` below 0; or -1.
/// Waits.
Index first_bad_pivot(const SparseState& matrix, bool must_be_positive = false);

/// Throws SingularError for such a row, with advice on what to use `instead`.
void require_pivots(const char* name, const SparseState& matrix, bool must_be_positive, const char* instead);

/// Whether no entry is stored on the other side of the diagonal.
bool has_only_triangle(const CsrView& csr, bool is_lower);

/// Whether it is like a chain, a tree or a narrow band, whose factors hardly fill in.
bool is_thin(const CsrView& csr);

/// Throws SingularError for a NaN or an infinity.
void require_finite(const SparsePtr& matrix);

/// The number of consecutive rows that have the same nodes as neighbours, or 1.
Index unknowns_per_node(const CsrView& csr);

}  // namespace lacuna::detail
