#pragma once

#include "lacuna/base/complex.hpp"

// How kernels address dense arrays and coefficients. Everything here is passed by value.
namespace lacuna::detail {

struct Position {
  Index row;
  Index col;
};

/// The elements of a pass, in the order that suits its output.
struct Extent {
  Index rows = 0;
  Index cols = 0;
  bool by_columns = false;
  bool mixed_layouts = false;  // Whether some operand has the other layout.

  LACUNA_INLINE Index size() const { return rows * cols; }

  LACUNA_INLINE Position at(Index index) const {
    if (cols == 1) return {index, 0};
    const Index inner = by_columns ? rows : cols;
    // A 32-bit division is several times cheaper on a GPU.
    const Index outer = index >> 32 == 0
                            ? static_cast<std::uint32_t>(index) / static_cast<std::uint32_t>(inner)
                            : index / inner;
    const Index within = index - outer * inner;
    return by_columns ? Position{within, outer} : Position{outer, within};
  }
};

struct Strided {
  void* data = nullptr;
  Index row_stride = 0;
  Index col_stride = 0;
  bool conjugated = false;

  template <class T>
  LACUNA_INLINE T& element(Position at) const {
    return static_cast<T*>(data)[at.row * row_stride + at.col * col_stride];
  }
  template <class T>
  LACUNA_INLINE T load(Position at) const {
    return conjugate(element<T>(at), conjugated);
  }
};

/// A kernel that never meets 16 bits is shorter with `arithmetic_types`.
template <class T, TypeSet Types = stored_types>
LACUNA_INLINE T load_as(const Strided& array, DType type, Position at) {
  return dispatch_unchecked<Types>(type,
                                   [&](auto stored) { return convert<T>(array.load<decltype(stored)>(at)); });
}

template <TypeSet Types = stored_types, class T>
LACUNA_INLINE void store_as(const Strided& array, DType type, Position at, T value) {
  dispatch_unchecked<Types>(
      type, [&](auto stored) { array.element<decltype(stored)>(at) = convert<decltype(stored)>(value); });
}

/// A host number, held in both precisions so that no thread converts it.
struct Constant {
  Constant() = default;
  Constant(std::complex<double> value)
      : wide{value.real(), value.imag()}, narrow(convert<Complex<float>>(wide)) {}

  template <class T>
  LACUNA_INLINE T as() const {
    if constexpr (std::is_same_v<RealPart<T>, float>) {
      return convert<T>(narrow);
    } else {
      return convert<T>(wide);
    }
  }

  Complex<double> wide{1, 0};
  Complex<float> narrow{1, 0};
};

/// A host number, times a Scalar if there is one. The Scalar has the pass's type or its real type.
struct Multiplier {
  Constant host;
  const void* scalar = nullptr;
  bool scalar_is_real = false;

  template <class T>
  LACUNA_INLINE T as() const {
    if (scalar == nullptr) return host.as<T>();
    const T value = ComplexLike<T> && scalar_is_real ? convert<T>(*static_cast<const RealPart<T>*>(scalar))
                                                     : *static_cast<const T*>(scalar);
    return scaled(host.as<T>(), value);
  }
};

/// An operand of an element-wise function: an array, a Scalar (strides of 0), or without data a number.
struct MapInput {
  Strided array;
  Constant number;
  DType dtype = DType::f64;
  bool is_destination = false;
};

}  // namespace lacuna::detail
