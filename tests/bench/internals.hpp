#pragma once

#include <functional>
#include <lacuna/lacuna.hpp>

#include "backend/cuda/vendor/routines.hpp"
#include "device/for_each.hpp"
#include "device/scramble.hpp"
#include "run/context_state.hpp"
#include "storage/blocks.hpp"
#include "storage/sparse.hpp"
#include "storage/symbolic.hpp"

// The benchmark's only way into the library. Lacuna's side of every case is a public statement. What is here
// gives the vendor's side the same arrays, memory pool and status checks, makes inputs, and clears caches.
namespace bench {

namespace la = lacuna;
using la::Index;

// NOLINTBEGIN(misc-unused-using-decls)
using la::detail::Array;
using la::detail::block_of_row;
using la::detail::BlockIndex;
using la::detail::BufferPtr;
using la::detail::ceil_div;
using la::detail::check;
using la::detail::CsrView;
using la::detail::dtype_of;
using la::detail::fail;
using la::detail::filled_with_bytes;
using la::detail::flipped;
using la::detail::for_each;
using la::detail::for_each_entry;
using la::detail::greater;
using la::detail::HostScalar;
using la::detail::lesser;
using la::detail::Owned;
using la::detail::Position;
using la::detail::prefix_sums;
using la::detail::routine_for;
using la::detail::scramble;
using la::detail::tabulate;
using la::detail::total_of;
using la::detail::vendor_type;
using la::detail::VendorHandles;
using la::detail::VendorScalar;
// NOLINTEND(misc-unused-using-decls)

inline la::detail::CudaDevice& gpu() {
  return dynamic_cast<la::detail::CudaDevice&>(la::detail::current_device());
}

/// A matrix's own CSR arrays.
struct CsrArrays {
  template <class T>
  CsrArrays(const la::SparseMatrix<T>& matrix)
      : csr(state_of(matrix)->pattern->csr),
        values(state_of(matrix)->values->data),
        value_type(vendor_type(dtype_of<T>)),
        value_bytes(sizeof(T)) {}

  int* offsets() const { return static_cast<int*>(const_cast<void*>(csr.offsets.data)); }
  int* columns() const { return const_cast<int*>(csr.columns); }

  CsrView csr;
  void* values;
  cudaDataType value_type;
  Index value_bytes;
};

template <class T>
BlockIndex host_index_of(const la::Blocks<T>& blocks) {
  return state_of(blocks)->shape->host_index();
}

template <class T>
BlockIndex device_index_of(const la::Blocks<T>& blocks) {
  return state_of(blocks)->shape->index;
}

template <class T>
Index value_count(const la::Blocks<T>& blocks) {
  return state_of(blocks)->shape->values;
}

/// After these two, a statement finds nothing kept from an earlier one.
inline void forget_patterns() { la::detail::forget_symbolic(gpu()); }
inline void forget_analyses(const la::SparseMatrix<double>& matrix) { state_of(matrix)->pattern->evict(); }

/// How far the context's memory rises during `work`.
inline Index peak_bytes(const std::function<void()>& work) {
  la::detail::Counters& counters = gpu().counters;
  const Index before = counters.peak_bytes = counters.live_bytes.load();
  work();
  return counters.peak_bytes - before;
}

/// a * a by one of cuSPARSE's algorithms, with its allocations.
inline la::SparseMatrix<double> vendor_square(VendorHandles& handles, cusparseSpGEMMAlg_t algorithm,
                                              const la::SparseMatrix<double>& a) {
  const auto result = la::detail::sparse_shape(dtype_of<double>, a.rows(), a.cols());
  cusparse_spgemm(handles, algorithm, *result, *state_of(a), *state_of(a));
  return la::SparseMatrix<double>(make_sparse(result->pattern, result->values));
}

}  // namespace bench
