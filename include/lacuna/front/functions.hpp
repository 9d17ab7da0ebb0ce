#pragma once

#include "lacuna/front/elementwise.hpp"

// The standard mathematical functions, element by element.
namespace lacuna {

template <detail::Arguments E>
auto sqrt(E&& e) {
  return detail::map<detail::Op::sqrt>(std::forward<E>(e));
}

template <detail::Arguments E>
auto exp(E&& e) {
  return detail::map<detail::Op::exp>(std::forward<E>(e));
}

template <detail::Arguments E>
auto log(E&& e) {
  return detail::map<detail::Op::log>(std::forward<E>(e));
}

template <detail::Arguments E>
auto tanh(E&& e) {
  return detail::map<detail::Op::tanh>(std::forward<E>(e));
}

template <detail::Arguments E>
auto sin(E&& e) {
  return detail::map<detail::Op::sin>(std::forward<E>(e));
}

template <detail::Arguments E>
auto cos(E&& e) {
  return detail::map<detail::Op::cos>(std::forward<E>(e));
}

template <detail::Arguments E>
auto tan(E&& e) {
  return detail::map<detail::Op::tan>(std::forward<E>(e));
}

template <detail::Arguments E>
auto floor(E&& e) {
  return detail::map<detail::Op::floor>(std::forward<E>(e));
}

template <detail::Arguments E>
auto ceil(E&& e) {
  return detail::map<detail::Op::ceil>(std::forward<E>(e));
}

/// To the nearest whole number, and from halfway to the even one.
template <detail::Arguments E>
auto round(E&& e) {
  return detail::map<detail::Op::round>(std::forward<E>(e));
}

/// -1, 0 or 1, and for a complex number z / abs(z).
template <detail::Arguments E>
auto sign(E&& e) {
  return detail::map<detail::Op::sign>(std::forward<E>(e));
}

template <detail::Arguments E>
auto asin(E&& e) {
  return detail::map<detail::Op::asin>(std::forward<E>(e));
}

template <detail::Arguments E>
auto acos(E&& e) {
  return detail::map<detail::Op::acos>(std::forward<E>(e));
}

template <detail::Arguments E>
auto atan(E&& e) {
  return detail::map<detail::Op::atan>(std::forward<E>(e));
}

template <detail::Arguments E>
auto erf(E&& e) {
  return detail::map<detail::Op::erf>(std::forward<E>(e));
}

/// log(1 + e), with all its digits for a small e.
template <detail::Arguments E>
auto log1p(E&& e) {
  return detail::map<detail::Op::log1p>(std::forward<E>(e));
}

/// exp(e) - 1, likewise.
template <detail::Arguments E>
auto expm1(E&& e) {
  return detail::map<detail::Op::expm1>(std::forward<E>(e));
}

/// A complex number's angle, from -pi to pi.
template <detail::Arguments E>
auto arg(E&& e) {
  return detail::map<detail::Op::arg>(std::forward<E>(e));
}

/// The angle of the point (x, y).
template <class Y, class X>
requires detail::Arguments<Y, X>
auto atan2(Y&& y, X&& x) { return detail::map<detail::Op::atan2>(std::forward<Y>(y), std::forward<X>(x)); }

template <class A, class B>
requires detail::Arguments<A, B>
auto pow(A&& base, B&& exponent) {
  return detail::map<detail::Op::pow>(std::forward<A>(base), std::forward<B>(exponent));
}

/// The remainder of a / b, with the sign of b.
template <class A, class B>
requires detail::Arguments<A, B>
auto mod(A&& a, B&& b) { return detail::map<detail::Op::mod>(std::forward<A>(a), std::forward<B>(b)); }

}  // namespace lacuna
