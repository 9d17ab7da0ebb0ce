#pragma once

#include "lacuna/kernels/reduction.hpp"

// The built-in element-wise functions, for both back ends and for users' kernels.
namespace lacuna::detail {

template <Op TheOp, class T>
LACUNA_INLINE T transcendental(T a, [[maybe_unused]] T b) {
  using std::exp, std::log, std::pow, std::sqrt, std::tanh;
  using Library = KernelScalarFor<T, ThisCompiler>;
  const auto x = convert<Library>(a);
  if constexpr (TheOp == Op::sqrt) {
    return convert<T>(sqrt(x));
  } else if constexpr (TheOp == Op::exp) {
    return convert<T>(exp(x));
  } else if constexpr (TheOp == Op::log) {
    return convert<T>(log(x));
  } else if constexpr (TheOp == Op::tanh) {
    return convert<T>(tanh(x));
  } else {
    // The libraries go through log(a), and disagree about a complex 0.
    if (b == T{}) return convert<T>(1);
    if (ComplexLike<T> && a == T{} && real_part(b) > 0) return T{};
    return convert<T>(pow(x, convert<Library>(b)));
  }
}

template <Op TheOp, class R>
LACUNA_INLINE R ordered(R a, R b, [[maybe_unused]] R c) {
  if constexpr (TheOp == Op::maximum) {
    return larger(a, b);
  } else if constexpr (TheOp == Op::minimum) {
    return -larger(-a, -b);
  } else if constexpr (TheOp == Op::clamp) {
    return -larger(-larger(a, b), -c);
  } else {
    return (TheOp == Op::less ? a < b : a <= b) ? R{1} : R{0};
  }
}

/// Operands and result have one type; a function with a real result leaves the imaginary part 0.
template <Op TheOp, class T>
LACUNA_INLINE T evaluate_function(T a, [[maybe_unused]] T b = T{}, [[maybe_unused]] T c = T{}) {
  if constexpr (TheOp == Op::add) {
    return a + b;
  } else if constexpr (TheOp == Op::subtract) {
    return a - b;
  } else if constexpr (TheOp == Op::negate) {
    return -a;
  } else if constexpr (TheOp == Op::multiply) {
    return scaled(a, b);
  } else if constexpr (TheOp == Op::divide) {
    return a / b;
  } else if constexpr (TheOp == Op::conj) {
    return conjugate(a);
  } else if constexpr (TheOp == Op::real) {
    return convert<T>(real_part(a));
  } else if constexpr (TheOp == Op::imag) {
    return convert<T>(imag_part(a));
  } else if constexpr (TheOp == Op::cast) {
    return a;
  } else if constexpr (TheOp == Op::abs) {
    return convert<T>(magnitude(a));
  } else if constexpr (TheOp <= Op::tanh) {
    return transcendental<TheOp>(a, b);
  } else if constexpr (TheOp <= Op::less_equal) {
    return convert<T>(ordered<TheOp>(real_part(a), real_part(b), real_part(c)));
  } else if constexpr (TheOp == Op::where) {
    return a == T{} ? c : b;
  } else {
    return convert<T>((a == b) == (TheOp == Op::equal) ? 1 : 0);
  }
}

}  // namespace lacuna::detail
