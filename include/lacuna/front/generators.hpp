#pragma once

#include "lacuna/front/node.hpp"

// Arrays that are computed where they are assigned. A random number depends only on the seed and on its
// position, counted row by row.
namespace lacuna {

/// From 0 up to but without 1, in each part of a complex number.
template <ScalarType T>
auto random_uniform(Index size, std::uint64_t seed) {
  return detail::make_node<detail::Op::generated_vector, T>(
      detail::Generator{detail::Generator::Of::uniform, {size, 1}, seed});
}

template <ScalarType T>
auto random_uniform(Index rows, Index cols, std::uint64_t seed) {
  return detail::make_node<detail::Op::generated_matrix, T>(
      detail::Generator{detail::Generator::Of::uniform, {rows, cols}, seed});
}

/// With a mean of 0 and a variance of 1, which the two parts of a complex number share.
template <ScalarType T>
auto random_normal(Index size, std::uint64_t seed) {
  return detail::make_node<detail::Op::generated_vector, T>(
      detail::Generator{detail::Generator::Of::normal, {size, 1}, seed});
}

template <ScalarType T>
auto random_normal(Index rows, Index cols, std::uint64_t seed) {
  return detail::make_node<detail::Op::generated_matrix, T>(
      detail::Generator{detail::Generator::Of::normal, {rows, cols}, seed});
}

/// `size` evenly spaced numbers, with both ends among them.
template <ScalarType T>
auto linspace(std::type_identity_t<T> first, std::type_identity_t<T> last, Index size) {
  return detail::make_node<detail::Op::generated_vector, T>(
      detail::Generator{detail::Generator::Of::linspace, {size, 1}, 0, first, last});
}

}  // namespace lacuna
