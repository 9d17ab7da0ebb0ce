#pragma once

#include "lacuna/front/elementwise.hpp"

// Arrays that are computed where they are assigned. A random number depends only on the seed and on its
// position, counted row by row.
namespace lacuna {

namespace detail {

/// Rounding to the nearest could give 1, so a half type gets multiples of its last digit.
template <Op Operation, ElementType T>
auto uniform(Extents extents, std::uint64_t seed) {
  const auto numbers = make_node<Operation, Arithmetic<T>>(Generator{Generator::Of::uniform, extents, seed});
  if constexpr (ScalarType<T>) {
    return numbers;
  } else {
    constexpr int steps = 1 << std::numeric_limits<T>::digits;
    return cast<T>(floor(steps * numbers) / steps);
  }
}

}  // namespace detail

/// From 0 up to but without 1, in each part of a complex number.
template <ElementType T>
auto random_uniform(Index size, std::uint64_t seed) {
  return detail::uniform<detail::Op::generated_vector, T>({size, 1}, seed);
}

template <ElementType T>
auto random_uniform(Index rows, Index cols, std::uint64_t seed) {
  return detail::uniform<detail::Op::generated_matrix, T>({rows, cols}, seed);
}

/// With a mean of 0 and a variance of 1, which the two parts of a complex number share.
template <ElementType T>
auto random_normal(Index size, std::uint64_t seed) {
  return detail::computed_as<detail::Op::generated_vector, T>(
      detail::Generator{detail::Generator::Of::normal, {size, 1}, seed});
}

template <ElementType T>
auto random_normal(Index rows, Index cols, std::uint64_t seed) {
  return detail::computed_as<detail::Op::generated_matrix, T>(
      detail::Generator{detail::Generator::Of::normal, {rows, cols}, seed});
}

/// `size` evenly spaced numbers, with both ends among them.
template <ElementType T>
auto linspace(detail::Arithmetic<T> first, detail::Arithmetic<T> last, Index size) {
  return detail::computed_as<detail::Op::generated_vector, T>(
      detail::Generator{detail::Generator::Of::linspace, {size, 1}, 0, first, last});
}

}  // namespace lacuna
