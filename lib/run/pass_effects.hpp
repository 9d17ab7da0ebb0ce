#pragma once

#include "run/bind.hpp"

// What a bound pass reads and writes, and so which others it may share a kernel with.
namespace lacuna::detail {

/// A vector, or one number.
struct Elements {
  const char* first = nullptr;
  Index count = 0;
  Index stride = 0;
  DType dtype = DType::f64;
  bool is_scalar = false;  // Every thread of a pass uses it, not just one.

  bool operator==(const Elements&) const = default;
  bool overlaps(const Elements& other) const;
};

inline Elements vector_in(const Pass& pass, const Strided& array) {
  return {static_cast<const char*>(array.data), pass.extent.rows, array.row_stride, pass.dtype};
}

/// One step on Scalars. An operand without an address is the number.
struct ScalarStep {
  Op op;
  DType type;
  std::array<Elements, 2> operands;
  Elements result;
  Complex<double> number;
};

/// A sum of vectors or a step on Scalars.
struct PassEffects {
  const BoundPass* bound;
  std::optional<ScalarStep> step;
  std::vector<Elements> reads;
  std::vector<Elements> writes;
};

/// Nothing for a pass of any other kind.
std::optional<PassEffects> effects_of(const BoundPass& bound);

enum class Ordering : std::uint8_t { none, same_kernel_or_later, later_kernel };

/// Where `later` may run, relative to a pass that came before it.
Ordering ordering_of(const PassEffects& earlier, const PassEffects& later);

}  // namespace lacuna::detail
