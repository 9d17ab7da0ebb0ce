#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lacuna/base/errors.hpp"
#include "lacuna/front/vector.hpp"

namespace lacuna {

template <detail::ViewElement T>
class MatrixView;

namespace detail {

template <class R, class C>
concept SelectsView = StridedSelector<R> && StridedSelector<C> && !(std::integral<R> && std::integral<C>);

/// For a selection that is given a vector.
void require_row_or_column(Index rows, Index cols);

template <class T>
class MatrixBase : public Stored<Kind::matrix, T, DenseState> {
  using Value = std::remove_const_t<T>;

 public:
  Index rows() const { return this->state().rows; }
  Index cols() const { return this->state().cols; }
  Layout layout() const { return this->state().layout; }
  T* data() { return static_cast<T*>(lent_data(this->state())); }
  const T* data() const { return static_cast<const T*>(lent_data(this->state())); }

  /// Waits, and reads one element.
  template <std::integral I, std::integral J>
  ConstElement<Value> operator()(I row, J col) const {
    return read_element<Value>(this->state(), static_cast<Index>(row), static_cast<Index>(col));
  }

  template <std::integral I, std::integral J>
  std::conditional_t<std::is_const_v<T>, ConstElement<Value>, Element<Arithmetic<Value>>> operator()(I row,
                                                                                                     J col) {
    return Element<Arithmetic<Value>>(std::as_const(*this)(row, col));
  }

  void set(Index row, Index col, Arithmetic<Value> value) requires(!std::is_const_v<T>) {
    fill_dense(dense_part(this->state(), row, col), value);
  }

  /// Sets every element to a number or a Scalar.
  template <Coefficient N>
  void fill(const N& value) {
    this->template store<HostCompiler>(0 * *this + value);
  }

  template <class R, class C>
  requires SelectsView<R, C> MatrixView<T>
  operator()(R rows, C cols) { return MatrixView<T>(dense_part(this->state(), rows, cols)); }
  template <class R, class C>
  requires SelectsView<R, C> MatrixView<const T>
  operator()(R rows, C cols) const { return MatrixView<const T>(dense_part(this->state(), rows, cols)); }
  auto operator()(const Selector& rows, const Selector& cols) const { return select(*this, rows, cols); }
  auto operator()(const Selector& rows, const Selector& cols) {
    return select_to_write<T>(*this, rows, cols);
  }

  template <Expression Mask>
  MatrixView<const T> operator()(const Mask& /*mask*/) const {
    static_assert(
        !Expression<Mask>,
        "A mask doesn't select from a matrix: write D = where(mask, value, D), or select from flatten(D).");
    return (*this)(all, all);
  }

  VectorView<T> row(Index i) { return VectorView<T>(dense_row(this->state(), i)); }
  VectorView<const T> row(Index i) const { return VectorView<const T>(dense_row(this->state(), i)); }
  VectorView<T> col(Index j) { return VectorView<T>(dense_part(this->state(), all, j)); }
  VectorView<const T> col(Index j) const { return VectorView<const T>(dense_part(this->state(), all, j)); }

  std::vector<Value> to_host(Layout order = Layout::row_major) const {
    std::vector<Value> host(static_cast<std::size_t>(rows() * cols()));
    read_dense(this->state(), order, host.data());
    return host;
  }

 protected:
  using Stored<Kind::matrix, T, DenseState>::Stored;
};

template <class T>
DensePtr dense_from_rows(std::initializer_list<std::initializer_list<T>> rows) {
  const std::size_t cols = rows.size() == 0 ? 0 : rows.begin()->size();
  std::vector<T> values;
  for (const auto& row : rows) {
    if (row.size() != cols) {
      throw ShapeError("Matrix: the first row has " + std::to_string(cols) + " values, but another has " +
                       std::to_string(row.size()));
    }
    values.insert(values.end(), row.begin(), row.end());
  }
  return dense_copied(current_device(), dtype_of<T>, std::ssize(rows), static_cast<Index>(cols),
                      Layout::row_major, ValueArray<T>(values));
}

}  // namespace detail

/// A dense matrix. Assigning an expression keeps its layout.
template <ElementType T>
class Matrix : public detail::Owning<detail::MatrixBase<T>> {
  using Base = detail::Owning<detail::MatrixBase<T>>;

 public:
  Matrix() = default;
  Matrix(Index rows, Index cols, Layout layout = Layout::row_major)
      : Base(detail::dense_filled(detail::dtype_of<T>, rows, cols, layout, 0)) {}
  Matrix(Index rows, Index cols, detail::ValueArray<T> values, Layout layout = Layout::row_major)
      : Base(detail::dense_copied(detail::current_device(), detail::dtype_of<T>, rows, cols, layout,
                                  values)) {}
  Matrix(std::initializer_list<std::initializer_list<T>> rows) : Base(detail::dense_from_rows(rows)) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  Matrix(const E& expression, Layout layout = Layout::row_major,
         detail::SourceLine line = detail::SourceLine::current())
      : Base(detail::dense_shape(detail::dtype_of<T>, 0, 0, layout)) {
    this->template store_at<Compiler>(line, expression);
  }

  LACUNA_ASSIGNMENTS(Matrix)

  static Matrix identity(Index size, Layout layout = Layout::row_major) {
    Matrix result(size, size, layout);
    detail::fill_diagonal(*state_of(result), 1);
    return result;
  }

  template <detail::Coefficient N>
  Matrix& operator=(const N& /*number*/) {
    static_assert(!detail::Coefficient<N>, "A number doesn't assign to an array: use x.fill(value).");
    return *this;
  }

  friend void swap(Matrix& a, Matrix& b) noexcept { a.swap_storage(b); }
};

template <Expression E>
Matrix(const E&, Layout = Layout::row_major) -> Matrix<typename E::value_type>;

/// Part of a container, or foreign memory. Its shape is fixed, and assigning to it writes through.
template <detail::ViewElement T>
class MatrixView : public detail::Viewing<detail::MatrixBase<T>> {
  using Base = detail::Viewing<detail::MatrixBase<T>>;

 public:
  using Base::Base;

  MatrixView(detail::Viewed<Matrix, T>& whole) : Base(detail::view_of_all(*state_of(whole))) {}

  template <ElementType U>
  requires std::same_as<const U, T> MatrixView(const MatrixView<U>& writable)
      : MatrixView(state_of(writable)) {}

  /// Element (i, j) is at data()[i * row_stride() + j * col_stride()].
  Index row_stride() const { return this->state().row_stride; }
  Index col_stride() const { return this->state().col_stride; }

  LACUNA_ASSIGNMENTS(MatrixView)

  template <detail::Coefficient N>
  MatrixView& operator=(const N& number) {
    this->fill(number);
    return *this;
  }

  // A view of one row or one column also takes a vector.
  using Base::operator+=;
  using Base::operator-=;
  template <VectorExpression E, class Compiler = detail::ThisCompiler>
  MatrixView& operator=(const E& vector) {
    as_vector() = vector;
    return *this;
  }
  template <VectorExpression E, class Compiler = detail::ThisCompiler>
  MatrixView& operator+=(const E& vector) {
    as_vector() += vector;
    return *this;
  }
  template <VectorExpression E, class Compiler = detail::ThisCompiler>
  MatrixView& operator-=(const E& vector) {
    as_vector() -= vector;
    return *this;
  }

 private:
  VectorView<T> as_vector() {
    detail::require_row_or_column(this->rows(), this->cols());
    return this->cols() == 1 ? this->col(0) : this->row(0);
  }
};

/// A view of memory that the caller keeps alive. `stride` is the distance between rows (or columns, if
/// column-major); 0 means packed.
template <detail::ViewElement T>
MatrixView<T> wrap(T* data, Index rows, Index cols, Layout layout = Layout::row_major, Index stride = 0) {
  return MatrixView<T>(
      detail::dense_wrapped(detail::current_device(), detail::dtype_of<T>, data, rows, cols, layout, stride));
}

}  // namespace lacuna
