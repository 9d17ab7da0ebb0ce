#pragma once

#include "vendor_matrix.hpp"

namespace bench {

/// y = op(A) * x with cuSPARSE, with descriptors and workspace kept between calls.
template <class T>
class VendorSpmv {
 public:
  VendorSpmv(VendorMatrixPtr matrix, cusparseSpMVAlg_t algorithm, la::Vector<T>& x, la::Vector<T>& y,
             bool transposed = false)
      : matrix_(std::move(matrix)),
        algorithm_(algorithm),
        operation_(transposed ? CUSPARSE_OPERATION_TRANSPOSE : plain) {
    check(cusparseCreateDnVec(x_.put(), x.size(), x.data(), type_), "cusparseCreateDnVec");
    check(cusparseCreateDnVec(y_.put(), y.size(), y.data(), type_), "cusparseCreateDnVec");
    workspace_ = workspace_for([&](std::size_t* bytes) { call(cusparseSpMV_bufferSize, bytes); });
  }

  void preprocess() const { call(cusparseSpMV_preprocess, workspace_->data()); }
  void operator()() const { call(cusparseSpMV, workspace_->data()); }

 private:
  template <class Routine, class Last>
  void call(Routine routine, Last last) const {
    check(routine(handle_, operation_, one_.get(), matrix_->descriptor.get(), x_.get(), zero_.get(), y_.get(),
                  type_, algorithm_, last),
          "cusparseSpMV");
  }

  VendorMatrixPtr matrix_;
  cusparseSpMVAlg_t algorithm_;
  cusparseOperation_t operation_;
  cusparseHandle_t handle_ = vendor().cusparse();
  cudaDataType type_ = vendor_type(dtype_of<T>);
  HostScalar one_{1, dtype_of<T>};
  HostScalar zero_{0, dtype_of<T>};
  Owned<cusparseDnVecDescr_t, cusparseDestroyDnVec> x_;
  Owned<cusparseDnVecDescr_t, cusparseDestroyDnVec> y_;
  BufferPtr workspace_;
};

}  // namespace bench
