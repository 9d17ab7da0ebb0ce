#pragma once

#include "backend/any_function.hpp"
#include "kernels/builtin_rings.hpp"
#include "storage/line_reductions.hpp"
#include "storage/made_elements.hpp"

// Inputs of a formula that are never stored: the thread that needs an element computes it.
namespace lacuna::detail {

/// A sparse matrix times a dense operand, in a built-in semiring.
struct RingElements {
  SemiringJob job;
  BuiltinRing ring;

  template <class T>
  LACUNA_INLINE T at(Position place) const {
    T sum{};
    for_ring<T>(ring, [&](auto known) { sum = job.dense_element<T>(known, place); });
    return sum;
  }
};

struct ComputedInput {
  static constexpr int capacity = 4;  // For each formula, since a kernel's arguments must stay under 4 kB.
  enum class Of : std::uint8_t { nothing, generator, lines, semiring };

  ComputedInput() : unused(0) {}
  explicit ComputedInput(const MadeElements& given) : of(Of::generator), made(given) {}
  explicit ComputedInput(const Lines& given) : of(Of::lines), lines(given) {}
  explicit ComputedInput(const RingElements& given) : of(Of::semiring), product(given) {}

  /// Rounded as if it had been stored.
  LACUNA_OUT_OF_LINE Complex<double> operator()(Position at) const {
    if (of == Of::semiring) return {dtype == DType::f32 ? product.at<float>(at) : product.at<double>(at), 0};
    Complex<double> value = of == Of::generator ? made(at) : lines(at.row);
    if (!is_complex(dtype)) value.im = 0;
    return real_of(dtype) == DType::f32 ? convert<Complex<double>>(convert<Complex<float>>(value)) : value;
  }

  Of of = Of::nothing;
  DType dtype = DType::f64;
  int number = -1;  // Among the formula's inputs.
  union {
    int unused;
    MadeElements made;
    Lines lines;
    RingElements product;
  };
};

/// A computed input, with any work that must run before the formula.
struct BoundInput {
  ComputedInput input;
  Task first_stages = {};
};

}  // namespace lacuna::detail
