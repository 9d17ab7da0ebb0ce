#pragma once

#include <Eigen/SparseLU>

#include "lacuna/base/config.hpp"

// Eigen's sparse LU, made safe when memory runs out. It grows its arrays with resize(), which frees the old
// memory first, and goes on with the dangling pointer if the new isn't there. These replacements keep the old
// memory until the new is there, and throw std::bad_alloc. So SparseLU's status never reports a lack of
// memory.
namespace lacuna::detail {

template <class Vector>
Eigen::Index grow_lu_array(Vector& array, Eigen::Index& length, Eigen::Index used, bool keeps_length,
                           Eigen::Index& expansions) {
  const Eigen::Index wanted = expansions == 0 || keeps_length ? length : length + length / 2 + 1;
  Vector grown(wanted);
  grown.head(used) = array.head(used);
  array.swap(grown);
  length = wanted;
  if (expansions > 0) ++expansions;
  return 0;
}

}  // namespace lacuna::detail

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define LACUNA_SAFE_EXPANSION(Scalar, Element)                                                            \
  template <>                                                                                             \
  template <>                                                                                             \
  inline Eigen::Index Eigen::internal::SparseLUImpl<Scalar, lacuna::Index>::expand(                       \
      Eigen::VectorX<Element>& array, Eigen::Index& length, Eigen::Index used, Eigen::Index keeps_length, \
      Eigen::Index& expansions) {                                                                         \
    return lacuna::detail::grow_lu_array(array, length, used, keeps_length != 0, expansions);             \
  }
LACUNA_SAFE_EXPANSION(double, double)
LACUNA_SAFE_EXPANSION(double, lacuna::Index)
LACUNA_SAFE_EXPANSION(std::complex<double>, std::complex<double>)
LACUNA_SAFE_EXPANSION(std::complex<double>, lacuna::Index)
#undef LACUNA_SAFE_EXPANSION
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
