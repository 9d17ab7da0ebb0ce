#pragma once

#include <memory>

#include "harness.hpp"

namespace bench {

inline constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;

struct DenseDescriptor : Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat> {
  template <class T>
  explicit DenseDescriptor(la::Matrix<T>& matrix) {
    const bool by_rows = matrix.layout() == la::Layout::row_major;
    check(cusparseCreateDnMat(put(), matrix.rows(), matrix.cols(), by_rows ? matrix.cols() : matrix.rows(),
                              matrix.data(), vendor_type(dtype_of<T>),
                              by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL),
          "cusparseCreateDnMat");
  }
};

/// What cuSPARSE's older routines take for a matrix without symmetry.
struct GeneralDescriptor : Owned<cusparseMatDescr_t, cusparseDestroyMatDescr> {
  GeneralDescriptor() { check(cusparseCreateMatDescr(put()), "cusparseCreateMatDescr"); }
};

/// A matrix as cuSPARSE takes it, converted ahead of any timing.
struct VendorMatrix {
  // Null where the matrix's own array serves.
  BufferPtr rows;
  BufferPtr columns;
  BufferPtr values;
  Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> descriptor;
};
using VendorMatrixPtr = std::unique_ptr<VendorMatrix>;

VendorMatrixPtr vendor_csr(const CsrArrays& matrix);
VendorMatrixPtr vendor_coo(const CsrArrays& matrix);

/// Null if padding would more than quadruple it.
VendorMatrixPtr vendor_sliced_ell(const CsrArrays& matrix);

/// For a matrix made of dense blocks of this size, which come out row-major.
VendorMatrixPtr vendor_bsr(const CsrArrays& matrix, int size);

}  // namespace bench
