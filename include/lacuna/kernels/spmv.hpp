#pragma once

#include <variant>

#include "lacuna/kernels/csr_rows.hpp"
#include "lacuna/kernels/sliced_rows.hpp"

#ifdef __CUDACC__
#include "lacuna/kernels/csr_spmv.cuh"
#include "lacuna/kernels/short_row_spmv.cuh"
#include "lacuna/kernels/sliced_spmv.cuh"
#endif

namespace lacuna::detail {

/// A matrix in any format. Each has `csr`, `values` and pieces(), and overloads multiply_rows for the CPU and
/// launch_traversal for a GPU.
using FormatView = std::variant<CsrMatrix, ShortRows, SlicedMatrix>;

/// A sparse matrix times a contiguous vector.
struct Spmv {
  FormatView matrix;
  const void* x = nullptr;
  DType matrix_type = DType::f64;

  Index pieces() const {
    return std::visit([](const auto& view) { return view.pieces(); }, matrix);
  }

  /// Calls f with the product in its own format.
  template <class F>
  auto visit(F f) const {
    return std::visit(
        [&](const auto& view) {
          return f(SpmvOf<std::remove_cvref_t<decltype(view)>>{view, x});
        },
        matrix);
  }
};

#ifdef __CUDACC__
/// One kernel for a product with matrix values of type V.
template <bool Reduces, class V, class Epilogue>
cudaError_t launch_spmv(const Spmv& product, const Epilogue& epilogue, const Launch& launch) {
  return product.visit([&](const auto& own) { return launch_traversal<Reduces, V>(own, epilogue, launch); });
}
#endif

}  // namespace lacuna::detail
