#pragma once

#include <bit>
#include <cmath>

#include "lacuna/base/errors.hpp"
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

/// The type as kernels see it.
template <DType Type>
using NativeFor = std::conditional_t<is_complex(Type), Complex<RealFor<Type>>, TypeFor<Type>>;

template <class T>
using Native = NativeFor<dtype_of<T>>;

template <class T>
using RealPart = RealFor<dtype_of<T>>;

/// The same kind of number in double precision.
template <class T>
using WideOf = std::conditional_t<ComplexLike<T>, Complex<double>, double>;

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

[[noreturn]] inline void refuse_type(DType type) {
  throw Error(std::string("this operation doesn't take values of type ") + name_of(type));
}

/// Calls f(T{}) with the native type that `type` names. f is compiled only for the types in `Set`, and any
/// other is an Error.
template <TypeSet Set = arithmetic_types, class F>
decltype(auto) dispatch(DType type, F&& f) {
  switch (type) {
#define LACUNA_CASE(id, ...)                                                  \
  case DType::id:                                                             \
    if constexpr (contains(Set, DType::id)) return f(NativeFor<DType::id>{}); \
    break;
    LACUNA_TYPES(LACUNA_CASE)
#undef LACUNA_CASE
  }
  refuse_type(type);
}

template <TypeSet Set>
inline constexpr DType last_of = static_cast<DType>(std::bit_width(static_cast<unsigned>(Set)) - 1);

/// As dispatch, for kernels, which can't throw: `type` must be in the set, whose last member isn't tested
/// for.
template <TypeSet Set, class F>
LACUNA_INLINE auto dispatch_unchecked(DType type, F f) {
  switch (type) {
#define LACUNA_CASE(id, ...)                                                                               \
  case DType::id:                                                                                          \
    if constexpr (contains(Set, DType::id) && DType::id != last_of<Set>) return f(NativeFor<DType::id>{}); \
    break;
    LACUNA_TYPES(LACUNA_CASE)
#undef LACUNA_CASE
  }
  return f(NativeFor<last_of<Set>>{});
}

}  // namespace lacuna::detail
