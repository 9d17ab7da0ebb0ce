#pragma once

#include <cusparse.h>

#include "lacuna/base/vendor_type.hpp"
#include "lacuna/lacuna.hpp"

// Shares memory with cuSPARSE, on a CUDA context. Nothing is copied. Link CUDA::cusparse.
namespace lacuna {
namespace detail {

inline void check_cusparse(cusparseStatus_t status, const char* routine) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw DeviceError(std::string(routine) + ": " + cusparseGetErrorString(status));
}

template <class T>
inline constexpr cudaDataType cuda_type = vendor_type(dtype_of<T>);

template <class T>
T* typed_values(const void* values, cudaDataType type) {
  if (type != cuda_type<T>)
    throw Error("wrap_cusparse: the descriptor's values have another type than the one asked for");
  return static_cast<T*>(const_cast<void*>(values));
}

}  // namespace detail

/// Converts to its handle, and keeps the memory behind it alive. Copies share the descriptor.
template <class Handle>
class CusparseDescriptor {
 public:
  template <class Destroy>
  CusparseDescriptor(Handle handle, Destroy destroy, std::shared_ptr<const void> memory)
      : handle_(handle, [destroy, kept = std::move(memory)](Handle dying) { destroy(dying); }) {}

  Handle get() const { return handle_.get(); }
  operator Handle() const { return get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<Handle>> handle_;
};

/// CSR with 32-bit indices. It is read-only, since sparse values change through statements or
/// update_values().
template <SparseExpression E>
requires requires(const E& matrix) { matrix.nnz(); }
CusparseDescriptor<cusparseConstSpMatDescr_t> to_cusparse(const E& matrix) {
  const detail::DeviceCsr csr = detail::device_csr(detail::current_device(), "to_cusparse", state_of(matrix));
  cusparseConstSpMatDescr_t handle = nullptr;
  detail::check_cusparse(
      cusparseCreateConstCsr(&handle, matrix.rows(), matrix.cols(), matrix.nnz(), csr.offsets, csr.columns,
                             csr.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                             detail::cuda_type<typename E::value_type>),
      "cusparseCreateConstCsr");
  return {handle, cusparseDestroySpMat, csr.memory};
}

/// A dense vector's or matrix's descriptor, which is read-only if the operand is.
template <class E>
requires(detail::is_dense(std::remove_cvref_t<E>::kind) &&
         requires(E & array) { array.data(); }) auto to_cusparse(E&& array) {
  using Array = std::remove_cvref_t<E>;
  constexpr bool is_const = std::is_const_v<std::remove_pointer_t<decltype(array.data())>>;
  constexpr cudaDataType type = detail::cuda_type<typename Array::value_type>;
  const detail::DenseState& state = *state_of(array);
  detail::require_on_gpu("to_cusparse", state.buffer);
  if constexpr (VectorExpression<Array>) {
    if (state.rows > 1 && state.row_stride != 1)
      throw ShapeError("to_cusparse: this view has gaps; copy it into a Vector first");
    cusparseDnVecDescr_t handle = nullptr;
    detail::check_cusparse(cusparseCreateDnVec(&handle, state.rows, lent_data(state), type),
                           "cusparseCreateDnVec");
    return CusparseDescriptor<std::conditional_t<is_const, cusparseConstDnVecDescr_t, cusparseDnVecDescr_t>>(
        handle, cusparseDestroyDnVec, state.buffer);
  } else {
    const bool by_rows = state.layout == Layout::row_major;
    const Index stride = by_rows ? state.row_stride : state.col_stride;
    if ((by_rows ? state.col_stride : state.row_stride) != 1 || stride < 0)
      throw ShapeError(
          "to_cusparse: this view has gaps within its rows or columns, or runs backwards; copy it into a "
          "Matrix first");
    cusparseDnMatDescr_t handle = nullptr;
    detail::check_cusparse(cusparseCreateDnMat(&handle, state.rows, state.cols, stride, lent_data(state),
                                               type, by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL),
                           "cusparseCreateDnMat");
    return CusparseDescriptor<std::conditional_t<is_const, cusparseConstDnMatDescr_t, cusparseDnMatDescr_t>>(
        handle, cusparseDestroyDnMat, state.buffer);
  }
}

// Views of the memory behind a descriptor, as wrap() and wrap_csr() give. T is const for a const descriptor.

template <detail::ViewElement T, std::convertible_to<cusparseConstSpMatDescr_t> Descriptor>
requires(std::is_const_v<T> || std::convertible_to<Descriptor, cusparseSpMatDescr_t>)
    SparseView<T> wrap_cusparse(const Descriptor& matrix) {
  cusparseFormat_t format{};
  detail::check_cusparse(cusparseSpMatGetFormat(matrix, &format), "cusparseSpMatGetFormat");
  if (format != CUSPARSE_FORMAT_CSR)
    throw Error("wrap_cusparse: only CSR can be shared; copy other formats with the from_ functions");
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t nnz = 0;
  const void* offsets = nullptr;
  const void* columns = nullptr;
  const void* values = nullptr;
  cusparseIndexType_t offset_type{};
  cusparseIndexType_t column_type{};
  cusparseIndexBase_t base{};
  cudaDataType type{};
  detail::check_cusparse(cusparseConstCsrGet(matrix, &rows, &cols, &nnz, &offsets, &columns, &values,
                                             &offset_type, &column_type, &base, &type),
                         "cusparseCsrGet");
  if (base != CUSPARSE_INDEX_BASE_ZERO || offset_type != column_type || offset_type == CUSPARSE_INDEX_16U)
    throw IndexError(
        "wrap_cusparse: indices must count from 0, and all have 32 or 64 bits; copy these with from_csr");
  const auto view = [&]<class I>(I) {
    return wrap_csr(rows, cols, nnz, static_cast<const I*>(offsets), static_cast<const I*>(columns),
                    detail::typed_values<T>(values, type));
  };
  return offset_type == CUSPARSE_INDEX_32I ? view(std::int32_t{}) : view(std::int64_t{});
}

template <detail::ViewElement T, std::convertible_to<cusparseConstDnVecDescr_t> Descriptor>
requires(std::is_const_v<T> || std::convertible_to<Descriptor, cusparseDnVecDescr_t>)
    VectorView<T> wrap_cusparse(const Descriptor& vector) {
  std::int64_t size = 0;
  const void* values = nullptr;
  cudaDataType type{};
  detail::check_cusparse(cusparseConstDnVecGet(vector, &size, &values, &type), "cusparseDnVecGet");
  return wrap(detail::typed_values<T>(values, type), size);
}

template <detail::ViewElement T, std::convertible_to<cusparseConstDnMatDescr_t> Descriptor>
requires(std::is_const_v<T> || std::convertible_to<Descriptor, cusparseDnMatDescr_t>)
    MatrixView<T> wrap_cusparse(const Descriptor& matrix) {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t stride = 0;
  const void* values = nullptr;
  cudaDataType type{};
  cusparseOrder_t order{};
  detail::check_cusparse(cusparseConstDnMatGet(matrix, &rows, &cols, &stride, &values, &type, &order),
                         "cusparseDnMatGet");
  return wrap(detail::typed_values<T>(values, type), rows, cols,
              order == CUSPARSE_ORDER_ROW ? Layout::row_major : Layout::col_major, stride);
}

}  // namespace lacuna
