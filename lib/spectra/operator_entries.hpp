#pragma once

#include "spectra/given_matrix.hpp"

namespace lacuna::detail {

/// An operator's entries, from two products for each column. Entries that are only the products' rounding are
/// left out. It is null if there are too many to hold. Waits.
SparsePtr entries_from_products(const char* name, const GivenMatrix& matrix);

}  // namespace lacuna::detail
