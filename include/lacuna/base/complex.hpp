#pragma once

#include <cmath>

#include "lacuna/base/scalar_types.hpp"

namespace lacuna::detail {

/// The complex type inside kernels. Library types compile several times slower, and recover infinities in
/// every product.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
  using value_type = R;
  R re;
  R im;

  LACUNA_INLINE R real() const { return re; }
  LACUNA_INLINE R imag() const { return im; }

  LACUNA_INLINE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  LACUNA_INLINE friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  LACUNA_INLINE friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  LACUNA_INLINE friend Complex operator*(R a, Complex b) { return {a * b.re, a * b.im}; }
  LACUNA_INLINE friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Smith's method, which doesn't overflow in |b|^2.
  LACUNA_INLINE friend Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return {a.re / b.re, a.im / b.re};
    if (std::fabs(b.re) < std::fabs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const R ratio = b.im / b.re;
    const R scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }
  LACUNA_INLINE friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

template <DType Type>
using NativeFor = std::conditional_t<is_complex(Type), Complex<RealFor<Type>>, RealFor<Type>>;

template <class T>
using Native = NativeFor<dtype_of<T>>;

template <class T>
using RealPart = RealFor<dtype_of<T>>;

template <class T>
LACUNA_INLINE auto real_part(T value) {
  if constexpr (ComplexLike<T>) {
    return value.real();
  } else {
    return value;
  }
}

template <class T>
LACUNA_INLINE auto imag_part([[maybe_unused]] T value) {
  if constexpr (ComplexLike<T>) {
    return value.imag();
  } else {
    return T{};
  }
}

/// Between any two number types. A real target takes the real part.
template <class To, class From>
LACUNA_INLINE To convert(From value) {
  if constexpr (ComplexLike<To>) {
    using R = typename To::value_type;
    return To{static_cast<R>(real_part(value)), static_cast<R>(imag_part(value))};
  } else {
    return static_cast<To>(real_part(value));
  }
}

template <class T>
LACUNA_INLINE T conjugate(T value, [[maybe_unused]] bool wanted = true) {
  if constexpr (ComplexLike<T>) value.im = wanted ? -value.im : value.im;
  return value;
}

template <class T>
LACUNA_INLINE RealPart<T> magnitude(T value) {
  if constexpr (ComplexLike<T>) {
    return std::hypot(value.re, value.im);
  } else {
    return std::fabs(value);
  }
}

/// sum + a * b, written so that it compiles to fused multiply-adds alone.
template <class A, class T>
LACUNA_INLINE T multiply_add(A a, T b, T sum) {
  if constexpr (ComplexLike<A>) {
    return {(sum.re + a.re * b.re) - a.im * b.im, (sum.im + a.re * b.im) + a.im * b.re};
  } else {
    return sum + a * b;
  }
}

/// A real coefficient scales each part alone, so that 1 * (Inf + 0i) doesn't gain a NaN.
template <class T>
LACUNA_INLINE T scaled(T coefficient, T value) {
  if constexpr (ComplexLike<T>) {
    if (coefficient.im == 0) return coefficient.re * value;
  }
  return coefficient * value;
}

/// Calls f(T{}) with the native type that `type` names.
template <class F>
decltype(auto) dispatch(DType type, F&& f) {
  switch (type) {
    case DType::f32:
      return f(float{});
    case DType::f64:
      return f(double{});
    case DType::c64:
      return f(Complex<float>{});
    default:
      return f(Complex<double>{});
  }
}

}  // namespace lacuna::detail
