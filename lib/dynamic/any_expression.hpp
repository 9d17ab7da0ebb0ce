#pragma once

#include <complex>
#include <vector>

#include "lacuna/ir/type_rules.hpp"
#include "lacuna/run/evaluate.hpp"
#include "lacuna/run/fill.hpp"
#include "run/context_state.hpp"

// Expressions whose kind and scalar type are known at run time, so that code such as the solvers reads as
// maths and is compiled once. They follow the typed nodes' rules, and make the same trees.
namespace lacuna::detail {

class AnyExpression {
 public:
  AnyExpression(double number) : AnyExpression(std::complex<double>(number)) {}
  AnyExpression(std::complex<double> number);
  AnyExpression(const SparsePtr& matrix);
  AnyExpression(const BlocksPtr& blocks);
  AnyExpression(const OperatorPtr& matrix);
  AnyExpression(Kind kind, const DensePtr& state);

  /// Any operation. `given` is as for infer(). Throws Error where the typed node wouldn't compile.
  AnyExpression(Op op, std::vector<AnyExpression> operands, Payload payload = {}, DType given = DType::f32);

  Kind kind() const { return signature().kind; }
  DType dtype() const { return signature().dtype; }
  Signature signature() const;

  /// Adds its nodes, and returns the number of the last.
  int describe(Tree& tree) const;

 private:
  struct AnyNode;
  std::shared_ptr<const AnyNode> node_;
};

/// An expression's tree, on the current context.
struct TreeOf : Tree {
  explicit TreeOf(const AnyExpression& expression) : Tree(current_device()) { expression.describe(*this); }
};

AnyExpression operator+(const AnyExpression& a, const AnyExpression& b);
AnyExpression operator-(const AnyExpression& a, const AnyExpression& b);
/// Scaling, or the matrix product.
AnyExpression operator*(const AnyExpression& a, const AnyExpression& b);
/// Element by element.
AnyExpression operator/(const AnyExpression& a, const AnyExpression& b);

// Shorthands. Their names differ from the typed functions', which would otherwise be hidden in this
// namespace.
AnyExpression hadamard_of(const AnyExpression& a, const AnyExpression& b);
AnyExpression adjoint_of(const AnyExpression& matrix);
AnyExpression abs_of(const AnyExpression& value);
AnyExpression diagonal_of(const AnyExpression& matrix);
AnyExpression row_sums_of(const AnyExpression& matrix);
AnyExpression as_diagonal(const AnyExpression& vector);
AnyExpression lower_part(const AnyExpression& matrix, Index highest = 0);
AnyExpression upper_part(const AnyExpression& matrix);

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

/// A vector with reference semantics, as a view has.
class AnyVector : public AnyExpression {
 public:
  AnyVector(DType dtype, Index size) : AnyVector(dense_filled(dtype, size, 1, Layout::row_major, 0)) {}
  explicit AnyVector(DensePtr state) : AnyExpression(Kind::vector, state), state_(std::move(state)) {}
  AnyVector(const AnyVector&) = default;
  ~AnyVector() = default;

  const DensePtr& state() const { return state_; }

  /// Narrows if it has to. A number fills the vector.
  AnyVector& operator=(const AnyExpression& value);
  AnyVector& operator=(const AnyVector& other) {
    return this == &other ? *this : *this = static_cast<const AnyExpression&>(other);
  }
  AnyVector& operator+=(const AnyExpression& value) { return *this = *this + value; }
  AnyVector& operator-=(const AnyExpression& value) { return *this = *this - value; }

 private:
  DensePtr state_;
};

}  // namespace lacuna::detail
