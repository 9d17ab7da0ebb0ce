#pragma once

#include "support/patterns.hpp"

// References for the types of 16 bits, and for attention.
namespace test {

using HalfTypes = std::tuple<la::Half, la::BFloat16>;
using RealElementTypes = std::tuple<float, double, la::Half, la::BFloat16>;

template <class H>
using EigenHalf = std::conditional_t<std::same_as<H, la::Half>, Eigen::half, Eigen::bfloat16>;

/// By Eigen's own conversion.
template <class T>
Reference rounded_to(const Reference& exact) {
  if constexpr (la::ScalarType<T>) {
    return exact.real().cast<T>().template cast<Number>();
  } else {
    return exact.real().cast<float>().cast<EigenHalf<T>>().template cast<float>().template cast<Number>();
  }
}

template <class T>
Reference random_held_by(la::Index rows, la::Index cols = 1, double density = 1) {
  return rounded_to<T>(Of<float>::random(rows, cols, density));
}

template <class T>
la::Matrix<T> stored_as(const Reference& values, la::Layout layout = la::Layout::row_major) {
  return {la::cast<T>(Of<double>::matrix(values)), layout};
}

/// The value after it has been stored in a container of its own type.
template <la::Expression E>
Reference held(const E& expression) {
  return host(la::cast<double>(eval(expression)));
}

/// The error of rounding once, and of a float's sums before that.
template <class T>
inline constexpr double storage_error = la::ScalarType<T>
                                            ? 100 * epsilon<T>
                                            : 0.51 * la::detail::epsilon_of(la::detail::dtype_of<T>);

/// One head's attention over the pattern, and with `gradient` its derivatives, from the textbook's formulas.
struct AttentionReference {
  AttentionReference(const SparseReference& pattern, const Reference& q, const Reference& k,
                     const Reference& v, double scale, const Reference& gradient = {});

  Reference result, by_queries, by_keys, by_values;
};

}  // namespace test
