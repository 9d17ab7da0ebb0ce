// Arrays that share the memory of another.
#include "python/term.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::python {
namespace {

Term view_term(const Term& whole, Kind kind, const DensePtr& part) {
  Term view = term_of(kind, part);
  view.sources = whole.sources;
  return view;
}

Term view_of(const Term& array, const Selection& rows, const Selection& cols, bool drops_rows,
             bool drops_cols) {
  const DensePtr part = checked_part(*dense_of(array), rows, cols);
  return view_term(array, drops_rows || drops_cols ? Kind::vector : array.expression.kind(),
                   drops_rows ? dense_row(*part, 0) : part);
}

/// It starts at the same element. The caller sees to it that it stays inside the array.
Term restrided(const Term& array, const std::vector<Index>& shape, const std::vector<Index>& strides) {
  const DenseState& whole = *dense_of(array);
  const bool is_vector = shape.size() == 1;
  const bool by_columns = !is_vector && std::abs(strides[0]) < std::abs(strides[1]);
  const DensePtr part = dense_shape(whole.dtype, shape[0], is_vector ? 1 : shape[1],
                                    by_columns ? Layout::col_major : Layout::row_major);
  part->buffer = whole.buffer;
  part->data = whole.data;
  part->is_view = true;
  if (part->rows > 1) part->row_stride = strides[0];
  if (part->cols > 1) part->col_stride = strides[1];
  return view_term(array, is_vector ? Kind::vector : Kind::matrix, part);
}

Term values_of_matrix(const Term& matrix) {
  matrix.sources.front()->matrix = matrix.sparse;
  return view_term(matrix, Kind::vector, view_of_all(*matrix.sparse->values));
}

}  // namespace

SparsePtr owner_of(const Term& array) {
  const SparsePtr matrix =
      array.dense && !array.sources.empty() ? array.sources.front()->matrix.lock() : nullptr;
  return matrix && matrix->values->buffer == array.dense->buffer ? matrix : nullptr;
}

Term complex_part(const Term& array, bool is_imaginary) {
  const auto part = std::make_shared<DenseState>(*dense_of(array));
  part->dtype = real_of(part->dtype);
  part->row_stride *= 2;
  part->col_stride *= 2;
  part->is_view = true;
  if (is_imaginary && part->rows * part->cols > 0)
    part->data = static_cast<char*>(part->data) + size_of(part->dtype);
  return view_term(array, array.expression.kind(), part);
}

void bind_views(nb::module_& module) {
  module.def("view", view_of, Unlocked());
  module.def("values", values_of_matrix);
  module.def("restrided", restrided);
  module.def("complex_part", complex_part);
}

}  // namespace lacuna::detail::python
