#pragma once

#include "lacuna/expr/elementwise.hpp"

namespace lacuna {

template <class A, class B>
requires detail::Arguments<A, B>
auto operator+(const A& a, const B& b) { return detail::map<detail::Op::add>(a, b); }

template <class A, class B>
requires detail::Arguments<A, B>
auto operator-(const A& a, const B& b) { return detail::map<detail::Op::subtract>(a, b); }

template <detail::Arguments E>
auto operator-(const E& e) {
  return detail::map<detail::Op::negate>(e);
}

/// Scaling, or the matrix product.
template <class A, class B>
requires detail::Arguments<A, B>
auto operator*(const A& a, const B& b) {
  using detail::Kind;
  if constexpr (Expression<A> && Expression<B>) {
    static_assert(!(VectorExpression<A> && VectorExpression<B>),
                  "Two vectors have no matrix product: use dot(x, y), hadamard(x, y) or x * transpose(y).");
    static_assert(!BlocksExpression<A> && !BlocksExpression<B>,
                  "Blocks have no matrix product: use blockdiag(Ls), or hadamard() element by element.");
    constexpr Kind kind = SparseExpression<B> && !SparseExpression<A> ? Kind::matrix : B::kind;
    return detail::make_node<detail::Op::product, kind, detail::Common<A, B>>(detail::NoPayload{}, a, b);
  } else {
    return detail::map<detail::Op::multiply>(a, b);
  }
}

template <class A, class B>
requires detail::Arguments<A, B>
auto operator/(const A& a, const B& b) {
  static_assert(!Expression<B>,
                "Only a number divides with '/': use divide(a, b) element by element, or solve().");
  return detail::map<detail::Op::divide>(a, b);
}

/// The transpose of a vector is a matrix with one row.
template <Expression E>
auto transpose(const E& e) {
  using detail::Kind;
  static_assert(!BlocksExpression<E>, "Blocks have no transpose: use transpose(blockdiag(Ls)).");
  return detail::make_node < detail::Op::transpose, VectorExpression<E> ? Kind::matrix : E::kind,
         typename E::value_type > (detail::NoPayload{}, e);
}

template <Expression E>
auto adjoint(const E& e) {
  return conj(transpose(e));
}

template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto row_sums(const E& e) {
  return detail::make_node<detail::Op::row_sums, detail::Kind::vector, typename E::value_type>(
      detail::NoPayload{}, e);
}

template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto col_sums(const E& e) { return row_sums(transpose(e)); }

}  // namespace lacuna
