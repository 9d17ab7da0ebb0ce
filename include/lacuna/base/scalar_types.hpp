#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include "lacuna/base/config.hpp"

namespace lacuna {

template <class T>
concept ScalarType = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

namespace detail {

/// A scalar type at run time. Bit 0 is double precision and bit 1 complex, so promotion is a bitwise or.
enum class DType : std::uint8_t { f32, f64, c64, c128 };

LACUNA_INLINE constexpr bool is_complex(DType type) { return (static_cast<int>(type) & 2) != 0; }
LACUNA_INLINE constexpr DType real_of(DType type) { return static_cast<DType>(static_cast<int>(type) & 1); }
LACUNA_INLINE constexpr DType promote(DType a, DType b) {
  return static_cast<DType>(static_cast<int>(a) | static_cast<int>(b));
}
LACUNA_INLINE constexpr Index size_of(DType type) {
  return Index{real_of(type) == DType::f64 ? 8 : 4} * (is_complex(type) ? 2 : 1);
}

template <class T>
concept ComplexLike = requires(T z) {
  typename T::value_type;
  z.imag();
};

template <class T>
constexpr DType find_dtype() {
  if constexpr (ComplexLike<T>) {
    return promote(DType::c64, find_dtype<typename T::value_type>());
  } else {
    return std::same_as<T, float> ? DType::f32 : DType::f64;
  }
}

template <class T>
inline constexpr DType dtype_of = find_dtype<std::remove_cv_t<T>>();

template <DType Type>
using RealFor = std::conditional_t<real_of(Type) == DType::f32, float, double>;

template <DType Type>
using TypeFor = std::conditional_t<is_complex(Type), std::complex<RealFor<Type>>, RealFor<Type>>;

template <class T, class Compiler>
using KernelScalarFor =
    std::conditional_t<ComplexLike<T>, typename ComplexOf<Compiler, RealFor<dtype_of<T>>>::type, T>;

/// A scalar type, or a const one for read-only views.
template <class T>
concept ViewElement = ScalarType<std::remove_const_t<T>>;

template <class T>
concept HostNumber = std::is_arithmetic_v<T> || ScalarType<T>;

}  // namespace detail

/// float or double: the type of T's magnitude.
template <ScalarType T>
using Real = detail::RealFor<detail::dtype_of<T>>;

/// T as kernels and functors see it: in a .cu file, std::complex becomes cuda::std::complex.
template <ScalarType T>
using KernelScalar = detail::KernelScalarFor<T, detail::ThisCompiler>;

}  // namespace lacuna
