#pragma once

#include "kernels/element_products.hpp"
#include "lacuna/base/payloads.hpp"
#include "storage/symbolic.hpp"

// Selections, which have been checked, of sparse and dense matrices.
namespace lacuna::detail {

/// The cost follows the entries of the selected rows.
SymbolicResult select_pattern(Device& device, const CsrView& csr, const Selection& rows,
                              const Selection& cols);

/// out = matrix(rows, cols) * x, without forming the selection. `matrix.right` is x.
Task selected_product(Device& device, const DenseState& out, const Spmm& matrix, const Selection& rows,
                      const Selection& cols);

/// out(rows, cols) = source, where the last repeat wins, or combined with it, where all repeats count.
Task scatter(Device& device, const DenseState& out, const Selection& rows, const Selection& cols,
             const Strided& source, Combine combine);

}  // namespace lacuna::detail
