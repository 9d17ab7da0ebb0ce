#pragma once

#include "backend/cpu/simd/kernels.hpp"

namespace lacuna::detail {

/// Returns false unless the matrix has its own values in CSR order.
bool csr_product(const Spmv& product, const RowRun& rows);

}  // namespace lacuna::detail
