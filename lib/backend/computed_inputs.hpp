#pragma once

#include "backend/any_function.hpp"
#include "kernels/builtin_rings.hpp"
#include "storage/generated_elements.hpp"
#include "storage/row_reductions.hpp"

// Inputs of a formula that are never stored: the thread that needs an element computes it.
namespace lacuna::detail {

/// A sparse matrix times a dense operand, in a built-in semiring.
struct RingElements {
  SemiringJob job;
  BuiltinRing ring;

  template <class T>
  LACUNA_INLINE T at(Position position) const {
    T sum{};
    for_ring<T>(ring, [&](auto known) { sum = job.dense_element<T>(known, position); });
    return sum;
  }
};

struct ComputedInput {
  static constexpr int capacity = 4;  // For each formula, since a kernel's arguments must stay under 4 kB.
  enum class Of : std::uint8_t { nothing, generator, row_reduction, semiring };

  ComputedInput() : unused(0) {}
  explicit ComputedInput(const GeneratedElements& given) : of(Of::generator), generated(given) {}
  explicit ComputedInput(const RowReducer& given) : of(Of::row_reduction), reducer(given) {}
  explicit ComputedInput(const RingElements& given) : of(Of::semiring), product(given) {}

  /// Rounded as if it had been stored.
  LACUNA_OUT_OF_LINE Complex<double> operator()(Position at) const {
    if (of == Of::semiring) return {dtype == DType::f32 ? product.at<float>(at) : product.at<double>(at), 0};
    Complex<double> value = of == Of::generator ? generated(at) : reducer(at.row);
    if (!is_complex(dtype)) value.im = 0;
    return has_single_precision(dtype) ? convert<Complex<double>>(convert<Complex<float>>(value)) : value;
  }

  Of of = Of::nothing;
  DType dtype = DType::f64;
  int number = -1;  // Among the formula's inputs.
  union {
    int unused;
    GeneratedElements generated;
    RowReducer reducer;
    RingElements product;
  };
};

/// A computed input, with any work that must run before the formula.
struct BoundInput {
  ComputedInput input;
  Task first_stages = {};
};

}  // namespace lacuna::detail
