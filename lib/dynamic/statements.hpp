#pragma once

#include "dynamic/functions.hpp"

// Evaluates expressions at run time.
namespace lacuna::detail {

/// A vector if the array has one column, and otherwise a matrix.
inline AnyExpression as_block(const DensePtr& array) {
  return {array->cols == 1 ? Kind::vector : Kind::matrix, array};
}

// These narrow to the destination's type if they have to.
void assign_to(const DensePtr& destination, const AnyExpression& value);
void assign_to(const SparsePtr& destination, const AnyExpression& value);
SparsePtr formed(const AnyExpression& matrix, DType dtype);
inline SparsePtr formed(const AnyExpression& matrix) { return formed(matrix, matrix.dtype()); }

// These wait.
double reduced(ReduceOp op, const AnyExpression& value);
inline double norm_of(const AnyExpression& value) { return reduced(ReduceOp::norm, value); }

/// A vector or a scalar with a view's semantics: copies share the memory, and assignment writes through.
template <Kind K>
class AnyView : public AnyExpression {
 public:
  explicit AnyView(DensePtr state) : AnyExpression(K, state), state_(std::move(state)) {}
  AnyView(const AnyView&) = default;
  ~AnyView() = default;

  /// Of zeros.
  AnyView(DType dtype, Index size) requires(K == Kind::vector)
      : AnyView(dense_filled(dtype, size, 1, Layout::row_major, 0)) {}

  /// Of 0.
  explicit AnyView(DType dtype) requires(K == Kind::scalar)
      : AnyView(dense_filled(dtype, 1, 1, Layout::row_major, 0)) {}

  /// Computes the value now, into memory of its own.
  AnyView(const AnyExpression& value) requires(K == Kind::scalar)
      : AnyView(dense_shape(value.dtype(), 1, 1)) {
    assign_to(state_, value);
  }

  const DensePtr& state() const { return state_; }

  /// Narrows if it has to. A number fills it.
  AnyView& operator=(const AnyExpression& value) {
    value.kind() == Kind::number ? fill_dense(state_, std::get<std::complex<double>>(value.payload()))
                                 : assign_to(state_, value);
    return *this;
  }
  AnyView& operator=(const AnyView& other) {
    return this == &other ? *this : *this = static_cast<const AnyExpression&>(other);
  }
  AnyView& operator+=(const AnyExpression& value) { return *this = *this + value; }
  AnyView& operator-=(const AnyExpression& value) { return *this = *this - value; }

 private:
  DensePtr state_;
};

using AnyVector = AnyView<Kind::vector>;
using AnyScalar = AnyView<Kind::scalar>;

}  // namespace lacuna::detail
