#pragma once

#include "dynamic/statements.hpp"
#include "storage/dense.hpp"

// Vectors that both statements and portable loops work on.

namespace lacuna::detail {

inline AnyVector unset_vector(DType dtype, Index size) {
  return AnyVector(dense_allocated(current_device(), dtype, size, 1, Layout::row_major));
}

inline AnyVector unset_doubles(Index size) { return unset_vector(DType::f64, size); }
inline double* doubles_of(const AnyVector& vector) { return static_cast<double*>(vector.state()->data); }

inline AnyVector vector_of(const AnyExpression& value, Index size) {
  return unset_vector(value.dtype(), size) = value;
}

/// As doubles.
inline AnyExpression numbers_in(Range range) {
  const Generator counting{
      Generator::Of::linspace, {range.count, 1}, 0, 0, static_cast<double>(range.count - 1)};
  return static_cast<double>(range.first) +
         static_cast<double>(range.step) * AnyExpression(Op::generated_vector, {}, counting, DType::f64);
}

/// A view.
inline AnyVector elements_of(const AnyVector& vector, Index first, Index count) {
  return AnyVector(std::make_shared<DenseState>(part_of(*vector.state(), {first, count, 1}, {0, 1, 1})));
}

/// A contiguous vector as a block of this many columns, stored by rows, and the reverse.
inline DensePtr reshaped(const DenseState& packed, Index columns) {
  return std::make_shared<DenseState>(DenseState{packed.buffer, packed.data,
                                                 packed.rows * packed.cols / columns, columns, columns, 1,
                                                 packed.dtype, Layout::row_major, true});
}

}  // namespace lacuna::detail
