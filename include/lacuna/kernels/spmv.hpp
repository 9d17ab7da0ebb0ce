#pragma once

#include <variant>

#include "lacuna/kernels/csr_rows.hpp"
#include "lacuna/kernels/row_table.hpp"
#include "lacuna/kernels/slice_products.hpp"

namespace lacuna::detail {

/// A matrix in any format. Each has `csr`, `values` and pieces(), and overloads multiply_rows for the CPU and
/// launch_traversal for a GPU.
using FormatView = std::variant<CsrMatrix, ShortRows, SlicedMatrix, CodedMatrix, MirroredMatrix, RowTable>;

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

}  // namespace lacuna::detail
