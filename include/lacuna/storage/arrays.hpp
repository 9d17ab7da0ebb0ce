#pragma once

#include <concepts>
#include <initializer_list>
#include <iterator>
#include <type_traits>

#include "lacuna/base/errors.hpp"

namespace lacuna {

enum class IndexBase : std::uint8_t { zero, one };

namespace detail {

template <class Array>
using ElementOf = std::remove_cvref_t<decltype(*std::data(std::declval<const Array&>()))>;

template <class I>
concept IndexElement = std::integral<I> && sizeof(I) >= 4 && sizeof(I) <= 8;

template <class Array>
concept IndexContainer = IndexElement<ElementOf<Array>>;

/// Eigen's rows, blocks and maps have data() and size() too, but may have gaps.
template <class Array>
auto* contiguous_data(const Array& array) {
  if constexpr (requires {
                  array.innerStride() + array.outerStride() + array.innerSize() + array.outerSize();
                }) {
    if ((array.innerSize() > 1 && array.innerStride() != 1) ||
        (array.outerSize() > 1 && array.innerSize() > 0 && array.outerStride() != array.innerSize()))
      throw ShapeError(
          "this array has gaps between its elements; copy it into a vector first, as with eval()");
  }
  return std::data(array);
}

/// A parameter that borrows contiguous 32- or 64-bit integers, on the host or the device.
struct IndexArray {
  IndexArray() = default;
  IndexArray(std::initializer_list<Index> list) : data(std::data(list)), size(std::ssize(list)) {}
  template <IndexContainer Array>
  IndexArray(const Array& array)
      : data(contiguous_data(array)), size(std::ssize(array)), wide(sizeof(ElementOf<Array>) == 8) {}

  const void* data = nullptr;
  Index size = 0;
  bool wide = true;
};

struct RawValues {
  const void* data = nullptr;
  Index size = 0;
};

/// A parameter that borrows contiguous values, on the host or the device.
template <class T>
struct ValueArray : RawValues {
  ValueArray() = default;
  ValueArray(std::initializer_list<T> list) : RawValues{std::data(list), std::ssize(list)} {}
  template <class Array>
  requires std::same_as<ElementOf<Array>, T> ValueArray(const Array& array)
      : RawValues{contiguous_data(array), std::ssize(array)} {
    static_assert(
        !requires { array.stride(); }, "A view may have gaps: copy it into a Vector or Matrix first.");
  }
};

}  // namespace detail
}  // namespace lacuna
