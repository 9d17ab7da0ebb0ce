#pragma once

#include "lacuna/front/lists.hpp"
#include "lacuna/front/reductions.hpp"
#include "lacuna/front/structure.hpp"

// Reductions along rows and columns, and the reductions that find or count elements.
namespace lacuna {

/// Whether a sparse matrix's absent entries take part, as zeros.
enum class Entries : std::uint8_t { every, stored };

namespace detail {

template <class Result, RowReduction::Of Which, class E>
auto reduce_rows(const E& matrix, Entries entries) {
  constexpr bool compares = RowReduction{Which}.seeks_extreme();
  refuse_at_compile_time<compares && ComplexLike<typename E::value_type> ? Misuse::complex_order
                                                                         : Misuse::none>();
  return make_node<Op::row_reduction, Result>(RowReduction{Which, entries == Entries::stored}, matrix);
}

/// The first position of the vector's largest or smallest element. Waits.
Index position_of(ReduceOp extreme, const DensePtr& vector);

template <class Compiler, ReduceOp Extreme, class E>
Index find_extreme(const E& e) {
  constexpr bool largest = Extreme == ReduceOp::max;
  using R = Real<typename E::value_type>;
  refuse_at_compile_time<ComplexLike<typename E::value_type> ? Misuse::complex_order : Misuse::none>();
  if constexpr (VectorExpression<E>) {
    return with_value<Compiler>(e, [](const DensePtr& vector) { return position_of(Extreme, vector); });
  } else if constexpr (!requires { state_of(e); }) {
    return find_extreme<Compiler, Extreme>(eval<E, Compiler>(e));
  } else {
    using Of = RowReduction::Of;
    const Index row =
        find_extreme<Compiler, Extreme>(reduce_rows < R, largest ? Of::max : Of::min > (e, Entries::every));
    const Vector<double> col = reduce_rows < double,
                         largest ? Of::argmax : Of::argmin > (select(e, row, all), Entries::every);
    return row * e.cols() + static_cast<Index>(col(0));
  }
}

}  // namespace detail

/// NaN if the row has one. A row with no entry to take gives 0.
template <detail::AnyMatrix E>
auto row_max(const E& matrix, Entries entries = Entries::every) {
  return detail::reduce_rows<typename E::value_type, detail::RowReduction::Of::max>(matrix, entries);
}

template <detail::AnyMatrix E>
auto row_min(const E& matrix, Entries entries = Entries::every) {
  return detail::reduce_rows<typename E::value_type, detail::RowReduction::Of::min>(matrix, entries);
}

/// For each row, the first column with its maximum or with a NaN, or 0 if it has no entry to take. Waits.
template <detail::AnyMatrix E, class Compiler = detail::ThisCompiler>
Indices row_argmax(const E& matrix, Entries entries = Entries::every) {
  return to_indices(detail::reduce_rows<double, detail::RowReduction::Of::argmax>(matrix, entries));
}

template <detail::AnyMatrix E, class Compiler = detail::ThisCompiler>
Indices row_argmin(const E& matrix, Entries entries = Entries::every) {
  return to_indices(detail::reduce_rows<double, detail::RowReduction::Of::argmin>(matrix, entries));
}

/// A sparse matrix's absent entries count as 0.
template <detail::AnyMatrix E>
auto row_means(const E& matrix) {
  using Count = detail::ColumnCount<decltype(detail::as_node(matrix))>;
  return detail::make_node<detail::Op::divide>(
      detail::NoPayload{}, row_sums(matrix),
      detail::Leaf<detail::Kind::number, Real<typename E::value_type>, Count>{{detail::as_node(matrix)}});
}

/// Each row's 2-norm.
template <detail::AnyMatrix E>
auto row_norms(const E& matrix, Entries entries = Entries::every) {
  return detail::reduce_rows<Real<typename E::value_type>, detail::RowReduction::Of::norm>(matrix, entries);
}

/// How many of each row's elements aren't 0, or with Entries::stored how many are stored.
template <detail::AnyMatrix E>
auto row_counts(const E& matrix, Entries entries = Entries::every) {
  return detail::reduce_rows<Real<typename E::value_type>, detail::RowReduction::Of::count>(matrix, entries);
}

template <detail::AnyMatrix E>
auto col_max(const E& matrix, Entries entries = Entries::every) {
  return row_max(transpose(matrix), entries);
}

template <detail::AnyMatrix E>
auto col_min(const E& matrix, Entries entries = Entries::every) {
  return row_min(transpose(matrix), entries);
}

template <detail::AnyMatrix E, class Compiler = detail::ThisCompiler>
Indices col_argmax(const E& matrix, Entries entries = Entries::every) {
  return row_argmax(transpose(matrix), entries);
}

template <detail::AnyMatrix E, class Compiler = detail::ThisCompiler>
Indices col_argmin(const E& matrix, Entries entries = Entries::every) {
  return row_argmin(transpose(matrix), entries);
}

template <detail::AnyMatrix E>
auto col_means(const E& matrix) {
  return row_means(transpose(matrix));
}

template <detail::AnyMatrix E>
auto col_norms(const E& matrix, Entries entries = Entries::every) {
  return row_norms(transpose(matrix), entries);
}

template <detail::AnyMatrix E>
auto col_counts(const E& matrix, Entries entries = Entries::every) {
  return row_counts(transpose(matrix), entries);
}

/// The first position of the maximum, or of a NaN. A matrix's elements are counted row by row. Waits.
template <detail::MatrixOrVector E, class Compiler = detail::ThisCompiler>
Index argmax(const E& e) {
  return detail::find_extreme<Compiler, detail::ReduceOp::max>(e);
}

template <detail::MatrixOrVector E, class Compiler = detail::ThisCompiler>
Index argmin(const E& e) {
  return detail::find_extreme<Compiler, detail::ReduceOp::min>(e);
}

/// How many elements aren't 0. These three wait.
template <Expression E, class Compiler = detail::ThisCompiler>
Index count(const E& mask, detail::SourceLine line = detail::SourceLine::current()) {
  return static_cast<Index>(
      detail::reduce_expression<double, Compiler>(detail::ReduceOp::sum, mask != 0, line).value(line));
}

template <Expression E, class Compiler = detail::ThisCompiler>
bool any_of(const E& mask) {
  return count<E, Compiler>(mask) > 0;
}

/// True if there are no elements.
template <Expression E, class Compiler = detail::ThisCompiler>
bool all_of(const E& mask) {
  if constexpr (detail::is_distributed<E>) {
    return !any_of<decltype(!mask), Compiler>(!mask);
  } else {
    const auto [rows, cols] = detail::extents_of(detail::as_node(mask));
    return count<E, Compiler>(mask) == rows * cols;
  }
}

template <detail::AnyMatrix E, class Compiler = detail::ThisCompiler>
Scalar<detail::ArithmeticOf<E>> trace(const E& matrix) {
  return sum(diagonal(matrix));
}

}  // namespace lacuna
