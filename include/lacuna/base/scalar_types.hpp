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

namespace detail {

template <class T, class Compiler>
using KernelScalarFor =
    std::conditional_t<ComplexLike<T>, typename ComplexOf<Compiler, RealFor<dtype_of<T>>>::type, T>;

/// A scalar type, or a const one for read-only views.
template <class T>
concept ViewElement = ScalarType<std::remove_const_t<T>>;

template <class T>
class Element;

template <class T>
inline constexpr bool is_element = false;
template <class T>
inline constexpr bool is_element<Element<T>> = true;

template <class T>
concept HostNumber = std::is_arithmetic_v<T> || ScalarType<T> || is_element<T>;

}  // namespace detail

/// float or double: the type of T's magnitude.
template <ScalarType T>
using Real = detail::RealFor<detail::dtype_of<T>>;

/// T as kernels and functors see it: in a .cu file, std::complex becomes cuda::std::complex.
template <ScalarType T>
using KernelScalar = detail::KernelScalarFor<T, detail::ThisCompiler>;

}  // namespace lacuna
