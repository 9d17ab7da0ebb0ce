#pragma once

#include <utility>
#include <vector>

#include "lacuna/formats/format.hpp"
#include "lacuna/front/device_sparse.hpp"
#include "lacuna/front/matrix.hpp"

namespace lacuna {

/// CSR, CSC or BSR arrays on the host: 0-based, sorted and without duplicates.
template <ElementType T>
struct CompressedArrays {
  std::vector<Index> offsets;
  std::vector<Index> indices;
  std::vector<T> values;
};

/// Coordinates on the host. Those from to_coo() are sorted by row and then column.
template <ElementType T>
struct Triplets {
  std::vector<Index> rows;
  std::vector<Index> cols;
  std::vector<T> values;

  void add(Index row, Index col, T value) {
    rows.push_back(row);
    cols.push_back(col);
    values.push_back(value);
  }
};

namespace detail {

void set_entry(const SparsePtr& matrix, Index row, Index col, std::complex<double> value);
void set_diagonal(const SparsePtr& matrix, const DenseState& values);
SparsePtr sparse_from_vector(Index rows, Index cols, IndexArray row_indices, IndexArray col_indices,
                             const DensePtr& values, IndexBase base);
SparsePtr sparse_from_diagonals(Index rows, Index cols, IndexArray offsets, const DensePtr& diagonals);

template <class T>
class SparseBase : public Stored<Kind::sparse, T, SparseState> {
  using Value = std::remove_const_t<T>;

 public:
  Index rows() const { return size_of(this->state()).rows; }
  Index cols() const { return size_of(this->state()).cols; }
  Index nnz() const { return size_of(this->state()).nnz; }

  /// Waits, and reads one element, which is 0 if it isn't stored.
  template <std::integral I, std::integral J>
  ConstElement<Value> operator()(I row, J col) const {
    const Index entry = find_entry(this->state(), static_cast<Index>(row), static_cast<Index>(col));
    return entry < 0 ? Value{} : read_element<Value>(values_of(this->state()), entry, 0);
  }
  template <std::integral I, std::integral J>
  std::conditional_t<std::is_const_v<T>, ConstElement<Value>, Element<Arithmetic<Value>>> operator()(I row,
                                                                                                     J col) {
    return Element<Arithmetic<Value>>(std::as_const(*this)(row, col));
  }
  auto operator()(const Selector& rows, const Selector& cols) const { return select(*this, rows, cols); }
  auto operator()(const Selector& rows, const Selector& cols) {
    return select_to_write<T>(*this, rows, cols);
  }

  /// A row or a column as a vector, with its zeros.
  auto row(Index i) const { return col_sums(select(*this, i, all)); }
  auto col(Index j) const { return row_sums(select(*this, all, j)); }

  DeviceSparse<const Value> device_view() const {
    return DeviceSparse<const Value>(lent_arrays(this->shared_state(), false));
  }
  /// Lacuna can't see the writes through it, so from now on this matrix keeps no faster format and no solver.
  DeviceSparse<T> device_view() {
    return DeviceSparse<T>(lent_arrays(this->shared_state(), !std::is_const_v<T>));
  }

  /// The stored values in CSR order. Once the pattern changes, the view keeps the old ones.
  VectorView<const Value> values() const {
    return VectorView<const Value>(view_of_all(values_of(this->state())));
  }

  /// Waits. A new entry costs a copy of the matrix.
  void set(Index row, Index col, Arithmetic<Value> value) requires(!std::is_const_v<T>) {
    set_entry(this->shared_state(), row, col, value);
  }

  /// From a vector as long as the main diagonal, a number or a Scalar. Missing entries are added.
  template <Argument E, class Compiler = ThisCompiler>
  void set_diagonal(const E& values) requires(!std::is_const_v<T>) {
    Vector<Value> given;
    if constexpr (Expression<E>) {
      assign<Compiler>(given, values);
    } else {
      given = Vector<Value>(lesser(rows(), cols()));
      given.fill(values);
    }
    detail::set_diagonal(this->shared_state(), *state_of(given));
  }

  CompressedArrays<Value> to_csr() const {
    return with_values<CompressedArrays<Value>>(csr_indices(this->state()));
  }
  CompressedArrays<Value> to_csc() const {
    return with_values<CompressedArrays<Value>>(csc_indices(this->state()));
  }
  Triplets<Value> to_coo() const { return with_values<Triplets<Value>>(coo_indices(this->state())); }
  CompressedArrays<Value> to_bsr(Index block_size, Layout layout = Layout::row_major) const {
    return with_values<CompressedArrays<Value>>(bsr_indices(this->state(), block_size, layout));
  }

  /// Calls `write` with a view of the values in CSR order. Writes after it returns may go unnoticed.
  template <std::invocable<VectorView<T>> F>
  requires(!std::is_const_v<T>) void update_values(F&& write) {
    detail::update_values(detail::current_device(), this->shared_state(),
                          [&](DensePtr values) { write(VectorView<T>(std::move(values))); });
  }

  /// Builds the fastest layout now, rather than once reuse has paid for it, and fixes the plan.
  void optimize() const { detail::optimize(detail::current_device(), this->shared_state()); }
  void set_format(Format format) {
    detail::set_format(detail::current_device(), this->shared_state(), format);
  }

  /// The layout that is built for `A * x`; never `automatic`.
  Format format() const { return format_of(this->state()); }

 protected:
  using Stored<Kind::sparse, T, SparseState>::Stored;

 private:
  template <class Arrays>
  Arrays with_values(HostIndices indices) const {
    std::vector<Value> stored(static_cast<std::size_t>(nnz()));
    read_dense(values_of(this->state()), Layout::row_major, stored.data());
    if (!indices.sources.empty()) {
      std::vector<Value> placed;
      placed.reserve(indices.sources.size());
      for (const Index source : indices.sources) {
        placed.push_back(source < 0 ? Value{} : stored[static_cast<std::size_t>(source)]);
      }
      stored.swap(placed);
    }
    return {std::move(indices.major), std::move(indices.minor), std::move(stored)};
  }
};

}  // namespace detail

/// The from_ functions copy host or device arrays, with entries in any order, and add up duplicates.
template <ElementType T>
class SparseMatrix : public detail::Owning<detail::SparseBase<T>> {
  using Base = detail::Owning<detail::SparseBase<T>>;
  using IndexArray = detail::IndexArray;
  using ValueArray = detail::ValueArray<T>;
  static constexpr detail::DType dtype = detail::dtype_of<T>;

 public:
  SparseMatrix() = default;
  SparseMatrix(Index rows, Index cols)
      : Base(detail::sparse_zero(detail::current_device(), dtype, rows, cols)) {}
  explicit SparseMatrix(detail::SparsePtr state) : Base(std::move(state)) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  SparseMatrix(const E& expression, detail::SourceLine line = detail::SourceLine::current()) {
    this->template store_at<Compiler>(line, expression);
  }

  LACUNA_ASSIGNMENTS(SparseMatrix)

  static SparseMatrix identity(Index size) { return SparseMatrix(detail::sparse_identity(dtype, size)); }

  static SparseMatrix from_triplets(Index rows, Index cols, IndexArray row_indices, IndexArray col_indices,
                                    ValueArray values, IndexBase base = IndexBase::zero) {
    return SparseMatrix(detail::sparse_from_triplets(
        detail::current_device(), {dtype, rows, cols, row_indices, col_indices, values, base}));
  }

  template <VectorExpression E, class Compiler = detail::ThisCompiler>
  static SparseMatrix from_triplets(Index rows, Index cols, IndexArray row_indices, IndexArray col_indices,
                                    const E& values, IndexBase base = IndexBase::zero) {
    return SparseMatrix(
        detail::sparse_from_vector(rows, cols, row_indices, col_indices, state_of(Vector<T>(values)), base));
  }

  static SparseMatrix from_triplets(Index rows, Index cols, const Triplets<T>& entries,
                                    IndexBase base = IndexBase::zero) {
    return from_triplets(rows, cols, entries.rows, entries.cols, entries.values, base);
  }

  /// Column k of `diagonals` is the diagonal offsets[k], and its element j lies in column j, as in MATLAB's
  /// spdiags.
  template <MatrixExpression E, class Compiler = detail::ThisCompiler>
  static SparseMatrix from_diagonals(Index rows, Index cols, IndexArray offsets, const E& diagonals) {
    return SparseMatrix(detail::sparse_from_diagonals(rows, cols, offsets, state_of(Matrix<T>(diagonals))));
  }

  /// With one number for each diagonal.
  static SparseMatrix from_diagonals(Index rows, Index cols, IndexArray offsets, ValueArray values) {
    return from_diagonals(rows, cols, offsets, Matrix<T>(1, values.size, values));
  }

  static SparseMatrix from_csr(Index rows, Index cols, IndexArray row_offsets, IndexArray col_indices,
                               ValueArray values, IndexBase base = IndexBase::zero) {
    return SparseMatrix(detail::sparse_from_csr(detail::current_device(),
                                                {dtype, rows, cols, row_offsets, col_indices, values, base}));
  }

  static SparseMatrix from_csc(Index rows, Index cols, IndexArray col_offsets, IndexArray row_indices,
                               ValueArray values, IndexBase base = IndexBase::zero) {
    return SparseMatrix(detail::sparse_from_csc(detail::current_device(),
                                                {dtype, rows, cols, col_offsets, row_indices, values, base}));
  }

  /// `rows` and `cols` count elements; the index arrays count blocks. `layout` is the order inside a block.
  static SparseMatrix from_bsr(Index rows, Index cols, Index block_size, IndexArray row_offsets,
                               IndexArray col_indices, ValueArray values, Layout layout = Layout::row_major,
                               IndexBase base = IndexBase::zero) {
    return SparseMatrix(detail::sparse_from_bsr(detail::current_device(),
                                                {dtype, rows, cols, row_offsets, col_indices, values, base},
                                                block_size, layout));
  }

  friend void swap(SparseMatrix& a, SparseMatrix& b) noexcept { a.swap_storage(b); }
};

template <Expression E>
SparseMatrix(const E&) -> SparseMatrix<typename E::value_type>;

/// A whole container, or CSR arrays that the caller owns. An assignment must have the same pattern, and
/// writes the values.
template <detail::ViewElement T>
class SparseView : public detail::Viewing<detail::SparseBase<T>> {
  using Base = detail::Viewing<detail::SparseBase<T>>;

 public:
  using Base::Base;

  SparseView(detail::Viewed<SparseMatrix, T>& whole) : Base(detail::view_of_all(*state_of(whole))) {}

  template <ElementType U>
  requires std::same_as<const U, T> SparseView(const SparseView<U>& writable)
      : SparseView(state_of(writable)) {}

  LACUNA_ASSIGNMENTS(SparseView)

  /// After optimize() or set_format(), call this whenever the wrapped values were written directly.
  void values_changed() const {
    detail::update_values(detail::current_device(), this->shared_state(),
                          [](const detail::DensePtr& /*values*/) {});
  }
};

/// A view of 0-based, sorted, duplicate-free CSR arrays in the current context's memory. They are checked
/// once, so the index arrays must not change afterwards.
template <detail::ViewElement T, detail::IndexElement Offset, detail::IndexElement Column>
SparseView<T> wrap_csr(Index rows, Index cols, Index nnz, const Offset* row_offsets,
                       const Column* col_indices, T* values) {
  detail::IndexArray offsets;
  offsets.data = row_offsets;
  offsets.size = rows + 1;
  offsets.wide = sizeof(Offset) == 8;
  detail::IndexArray columns;
  columns.data = col_indices;
  columns.size = nnz;
  columns.wide = sizeof(Column) == 8;
  return SparseView<T>(detail::sparse_wrapped(
      detail::current_device(),
      {detail::dtype_of<T>, rows, cols, offsets, columns, {values, nnz}, IndexBase::zero}));
}

}  // namespace lacuna
