#pragma once

#include "spectra/given_matrix.hpp"

namespace lacuna::detail {

/// Norms over all rows show a fit only for the largest rows and columns. Where the matrix has much smaller
/// ones, this says whether x fits those too. It is true for an operator, whose rows it can't see. Waits.
bool fits_small_lines(const GivenMatrix& a, const GivenMatrix& adjoint, double damp, const AnyVector& x,
                      const AnyVector& b, double rtol);

}  // namespace lacuna::detail
