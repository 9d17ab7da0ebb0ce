#pragma once

#include "lacuna/front/assign.hpp"
#include "lacuna/front/elementwise.hpp"
#include "lacuna/front/structure.hpp"

// Sorting, running sums, and arithmetic on lists of indices. Functions that return Indices wait for the
// device.
namespace lacuna {
namespace detail {

template <class L>
concept IndexList = std::same_as<L, Indices>;

DensePtr list_as_vector(const Indices& list, DType dtype);
Indices vector_as_list(const char* operation, const DensePtr& vector);
Indices order_of(const DensePtr& vector);
Indices first_of_equals(const DensePtr& sorted);

/// factor * list + shift + sign * other, where `other` may be null.
Indices combine_lists(double factor, const Indices& list, double shift, double sign = 0,
                      const Indices* other = nullptr);

}  // namespace detail

/// Ascending, with NaN last.
template <VectorExpression E>
auto sort(const E& vector) {
  return detail::make_node<detail::Op::sort>(detail::NoPayload{}, vector);
}

/// Element i is the sum of those up to and including i.
template <VectorExpression E>
auto cumsum(const E& vector) {
  return detail::make_node<detail::Op::cumsum>(detail::NoPayload{}, vector);
}

/// The list p for which vector(p) is sorted. Equal elements keep their order.
template <VectorExpression E, class Compiler = detail::ThisCompiler>
Indices argsort(const E& vector) {
  detail::refuse_at_compile_time<detail::ComplexLike<typename E::value_type> ? detail::Misuse::complex_order
                                                                             : detail::Misuse::none>();
  return detail::with_value<Compiler>(vector, detail::order_of);
}

/// The distinct elements, sorted. It waits to learn how many there are.
template <VectorExpression E, class Compiler = detail::ThisCompiler>
Vector<typename E::value_type> unique(const E& vector) {
  const Vector<typename E::value_type> sorted = sort(vector);
  return sorted(detail::first_of_equals(state_of(sorted)));
}

/// Throws IndexError unless every element is a whole number that isn't negative.
template <VectorExpression E, class Compiler = detail::ThisCompiler>
Indices to_indices(const E& vector) {
  detail::refuse_at_compile_time<detail::ComplexLike<typename E::value_type> ? detail::Misuse::dropped_part
                                                                             : detail::Misuse::none>();
  return detail::with_value<Compiler>(
      vector, [](const detail::DensePtr& values) { return detail::vector_as_list("to_indices", values); });
}

/// The indices as a vector. A float holds those up to 2^24 exactly.
template <ScalarType T, detail::IndexList L>
VectorView<const T> cast(const L& list) {
  return VectorView<const T>(detail::list_as_vector(list, detail::dtype_of<T>));
}

template <ElementType T, detail::IndexList L>
requires(!ScalarType<T>) auto cast(const L& list) { return cast<T>(cast<double>(list)); }

template <detail::IndexList L, class Compiler = detail::ThisCompiler>
Indices sort(const L& list) {
  return to_indices(sort(cast<double>(list)));
}

template <detail::IndexList L, class Compiler = detail::ThisCompiler>
Indices argsort(const L& list) {
  return argsort(cast<double>(list));
}

template <detail::IndexList L, class Compiler = detail::ThisCompiler>
Indices unique(const L& list) {
  return to_indices(unique(cast<double>(list)));
}

template <detail::IndexList L, class Compiler = detail::ThisCompiler>
Indices cumsum(const L& list) {
  return to_indices(cumsum(cast<double>(list)));
}

/// Lists and ranges, end to end.
template <class... Ls>
requires(sizeof...(Ls) > 0 && ((detail::IndexList<Ls> || std::same_as<Ls, detail::Range>)&&...)) Indices
    concat(const Ls&... lists) {
  return to_indices(concat(cast<double>(Indices(lists))...));
}

template <std::integral N, detail::IndexList L>
Indices operator*(N factor, const L& list) {
  return detail::combine_lists(static_cast<double>(factor), list, 0);
}

template <detail::IndexList L, std::integral N>
Indices operator*(const L& list, N factor) {
  return detail::combine_lists(static_cast<double>(factor), list, 0);
}

template <detail::IndexList L, std::integral N>
Indices operator+(const L& list, N shift) {
  return detail::combine_lists(1, list, static_cast<double>(shift));
}

template <std::integral N, detail::IndexList L>
Indices operator+(N shift, const L& list) {
  return detail::combine_lists(1, list, static_cast<double>(shift));
}

template <detail::IndexList L, std::integral N>
Indices operator-(const L& list, N shift) {
  return detail::combine_lists(1, list, -static_cast<double>(shift));
}

template <std::integral N, detail::IndexList L>
Indices operator-(N shift, const L& list) {
  return detail::combine_lists(-1, list, static_cast<double>(shift));
}

template <detail::IndexList L>
Indices operator+(const L& list, const L& other) {
  return detail::combine_lists(1, list, 0, 1, &other);
}

template <detail::IndexList L>
Indices operator-(const L& list, const L& other) {
  return detail::combine_lists(1, list, 0, -1, &other);
}

}  // namespace lacuna
