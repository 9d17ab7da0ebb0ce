#pragma once

#include <memory>

#include "harness.hpp"

namespace bench {

/// A matrix as cuSPARSE takes it, converted ahead of any timing.
struct VendorMatrix {
  std::vector<la::detail::BufferPtr> arrays;
  la::detail::Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> descriptor;
};
using VendorMatrixPtr = std::unique_ptr<VendorMatrix>;

VendorMatrixPtr vendor_csr(const la::detail::SparseState& matrix);
VendorMatrixPtr vendor_coo(const la::detail::SparseState& matrix);

/// Null if padding would more than quadruple it.
VendorMatrixPtr vendor_sliced_ell(const la::detail::SparseState& matrix);

/// For a matrix made of dense blocks of this size, which come out row-major.
VendorMatrixPtr vendor_bsr(const la::detail::SparseState& matrix, int size);

}  // namespace bench
