#pragma once

#include "lacuna/kernels/operands.hpp"
#include "lacuna/kernels/operation.hpp"

namespace lacuna::detail {

/// A reduction in progress, always in double precision. Sums use `first` and `second` for the real and
/// imaginary parts. Norms use all three, for middling, tiny and huge values, so that no square overflows.
struct Partial {
  double first;
  double second;
  double third;
};

/// NaN if either is.
template <class R>
LACUNA_INLINE R larger(R a, R b) {
  return b > a || std::isnan(b) ? b : a;
}

struct Reduction {
  ReduceOp op = ReduceOp::none;
  DType result_type = DType::f64;
  bool includes_zero = false;  // A sparse matrix's absent entries count in max and min.
  void* result = nullptr;
  Strided partner;  // The other operand of a dot product. Without data, it is the element itself.

  LACUNA_INLINE bool takes_largest() const { return op >= ReduceOp::abs_max; }

  LACUNA_INLINE Partial identity() const {
    return {op >= ReduceOp::max && !includes_zero ? -HUGE_VAL : 0.0, 0, 0};
  }

  LACUNA_INLINE Partial combine(const Partial& a, const Partial& b) const {
    return {takes_largest() ? larger(a.first, b.first) : a.first + b.first, a.second + b.second,
            a.third + b.third};
  }

  LACUNA_INLINE bool is_dot() const { return op == ReduceOp::dot || op == ReduceOp::dot_reversed; }

  template <class T>
  LACUNA_INLINE void add(Partial& partial, Position at, T element) const {
    add_pair(partial, element, partner.data != nullptr ? partner.load<T>(at) : element);
  }

  /// Only a dot product uses `other`.
  template <class T>
  LACUNA_INLINE void add_pair(Partial& partial, T element, T other) const {
    using Wide = NativeFor<widened(dtype_of<T>)>;
    Wide value = convert<Wide>(element);
    if (is_dot()) value = conjugate(conjugate(convert<Wide>(other)) * value, op == ReduceOp::dot_reversed);
    if (op <= ReduceOp::dot_reversed) {
      partial.first += real_part(value);
      if constexpr (ComplexLike<T>) partial.second += imag_part(value);
    } else if (op == ReduceOp::norm) {
      add_square(partial, real_part(value));
      if constexpr (ComplexLike<T>) add_square(partial, imag_part(value));
    } else if (op <= ReduceOp::abs_max) {
      const double modulus = magnitude(value);
      partial.first = op == ReduceOp::abs_sum ? partial.first + modulus : larger(partial.first, modulus);
    } else {
      partial.first = larger(partial.first, op == ReduceOp::min ? -real_part(value) : real_part(value));
    }
  }

  LACUNA_INLINE Complex<double> value_of(const Partial& total) const {
    Complex<double> value{op == ReduceOp::min ? 0 - total.first : total.first, total.second};
    if (op == ReduceOp::norm) {
      value.re = total.third > 0     ? std::sqrt(total.third + total.first * shrink * shrink) / shrink
                 : total.second == 0 ? std::sqrt(total.first)
                                     : std::hypot(std::sqrt(total.first), std::sqrt(total.second) / grow);
      value.im = 0;
    }
    return value;
  }

  LACUNA_INLINE void store(const Partial& total) const {
    store_as<arithmetic_types>(Strided{result}, result_type, {0, 0}, value_of(total));
  }

 private:
  // Blue's thresholds and scale factors for double precision.
  static constexpr double tiny = 0x1p-511;
  static constexpr double huge = 0x1p486;
  static constexpr double grow = 0x1p537;
  static constexpr double shrink = 0x1p-538;

  LACUNA_INLINE static void add_square(Partial& partial, double value) {
    const double modulus = std::fabs(value);
    if (modulus > huge) {
      partial.third += (modulus * shrink) * (modulus * shrink);
    } else if (modulus < tiny) {
      partial.second += (modulus * grow) * (modulus * grow);
    } else {
      partial.first += modulus * modulus;
    }
  }
};

/// Where a pass's values go: into an array, a reduction, or both.
struct Sink {
  Strided array;
  Reduction reduction;

  template <bool Reduces, class T>
  LACUNA_INLINE void put(Position at, T value, [[maybe_unused]] Partial& partial) const {
    if (!Reduces || array.data != nullptr) array.element<T>(at) = value;
    if constexpr (Reduces) {
      if (reduction.op != ReduceOp::none) reduction.add(partial, at, value);
    }
  }
};

}  // namespace lacuna::detail
