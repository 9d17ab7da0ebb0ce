#pragma once

#include "lacuna/front/functions.hpp"

namespace lacuna {

template <class A, class B>
requires detail::Arguments<A, B>
auto operator+(A&& a, B&& b) { return detail::map<detail::Op::add>(std::forward<A>(a), std::forward<B>(b)); }

template <class A, class B>
requires detail::Arguments<A, B>
auto operator-(A&& a, B&& b) {
  return detail::map<detail::Op::subtract>(std::forward<A>(a), std::forward<B>(b));
}

template <detail::Arguments E>
auto operator-(E&& e) {
  return detail::map<detail::Op::negate>(std::forward<E>(e));
}

/// Scaling, or the matrix product.
template <class A, class B>
requires detail::Arguments<A, B>
auto operator*(A&& a, B&& b) {
  if constexpr (Expression<std::remove_cvref_t<A>> && Expression<std::remove_cvref_t<B>>) {
    return detail::make_node<detail::Op::product>(detail::NoPayload{}, a, b);
  } else {
    return detail::map<detail::Op::multiply>(std::forward<A>(a), std::forward<B>(b));
  }
}

template <class A, class B>
requires detail::Arguments<A, B>
auto operator/(A&& a, B&& b) {
  static_assert(!Expression<std::remove_cvref_t<B>>,
                "Only a number divides with '/': use divide(a, b) element by element, or solve().");
  return detail::map<detail::Op::divide>(std::forward<A>(a), std::forward<B>(b));
}

/// The transpose of a vector is a matrix with one row.
template <Expression E>
auto transpose(const E& e) {
  return detail::make_node<detail::Op::transpose>(detail::NoPayload{}, e);
}

template <Expression E>
auto adjoint(const E& e) {
  return conj(transpose(e));
}

template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto row_sums(const E& e) { return detail::make_node<detail::Op::row_sums>(detail::NoPayload{}, e); }

template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto col_sums(const E& e) { return row_sums(transpose(e)); }

}  // namespace lacuna
