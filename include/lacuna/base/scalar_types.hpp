#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include "lacuna/base/type_table.hpp"

namespace lacuna {

template <class T>
concept ScalarType = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// What an array can hold: a scalar type, or one of 16 bits, whose arithmetic is in float.
template <class T>
concept ElementType = ScalarType<T> || std::same_as<T, Half> || std::same_as<T, BFloat16>;

namespace detail {

/// The type that an expression is computed in.
template <class E>
using ArithmeticOf = Arithmetic<typename E::value_type>;

template <class T, class Compiler>
using KernelScalarFor =
    std::conditional_t<ComplexLike<T>, typename ComplexOf<Compiler, RealFor<dtype_of<T>>>::type, T>;

/// An element type, or a const one for read-only views.
template <class T>
concept ViewElement = ElementType<std::remove_const_t<T>>;

template <class T>
class Element;

template <class T>
inline constexpr bool is_element = false;
template <class T>
inline constexpr bool is_element<Element<T>> = true;

template <class T>
concept HostNumber = std::is_arithmetic_v<T> || ElementType<T> || is_element<T>;

}  // namespace detail

/// float or double: the type of T's magnitude.
template <ElementType T>
using Real = detail::RealFor<detail::dtype_of<T>>;

/// T as kernels and functors see it: in a .cu file, std::complex becomes cuda::std::complex.
template <ElementType T>
using KernelScalar = detail::KernelScalarFor<T, detail::ThisCompiler>;

}  // namespace lacuna
