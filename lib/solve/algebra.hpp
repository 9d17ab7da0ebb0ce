#pragma once

#include "core/backend.hpp"
#include "data/sparse.hpp"
#include "lacuna/eval/tree.hpp"
#include "lacuna/expr/operator.hpp"

// Expressions whose scalar type is known at run time, so that the solvers read as maths and are compiled
// once.
namespace lacuna::detail {

class Value {
 public:
  Value(double number);
  Value(const SparsePtr& matrix);
  Value(const OperatorPtr& matrix);
  Value(Kind kind, const DensePtr& state);

  /// A node, whose type is its operands' common one unless it is given.
  Value(Op op, Kind kind, std::vector<Value> operands, std::shared_ptr<const void> payload = {},
        std::optional<DType> dtype = {});

  Kind kind() const { return kind_; }
  DType dtype() const { return dtype_; }
  int describe(Tree& tree) const { return describe_(tree); }

 private:
  Kind kind_;
  DType dtype_;
  std::function<int(Tree&)> describe_;
};

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value adjoint_of(const Value& matrix);
Value abs_of(const Value& value);
Value diagonal_of(const Value& matrix);
Value row_sums_of(const Value& matrix);
Value as_diagonal(const Value& vector);
Value lower_part(const Value& matrix, Index highest = 0);
Value upper_part(const Value& matrix);

SparsePtr formed(const Value& matrix, DType dtype);
inline SparsePtr formed(const Value& matrix) { return formed(matrix, matrix.dtype()); }

/// These wait.
double reduced(ReduceOp op, const Value& value);
inline double norm_of(const Value& value) { return reduced(ReduceOp::norm, value); }
bool is_hermitian(const SparsePtr& matrix);

/// A vector with reference semantics, as a view has.
class Column : public Value {
 public:
  Column(DType dtype, Index size) : Column(dense_filled(dtype, size, 1, Layout::row_major, 0)) {}
  explicit Column(DensePtr state) : Value(Kind::vector, state), state_(std::move(state)) {}
  Column(const Column&) = default;
  ~Column() = default;

  const DensePtr& state() const { return state_; }

  /// Narrows if it has to. A number fills the vector.
  Column& operator=(const Value& value);
  Column& operator=(const Column& other) {
    return this == &other ? *this : *this = static_cast<const Value&>(other);
  }
  Column& operator+=(const Value& value) { return *this = *this + value; }
  Column& operator-=(const Value& value) { return *this = *this - value; }

  /// Assigns, and in the same kernel leaves the result's norm, or its dot product after `partner`, on the
  /// device.
  void assign_with_norm(const Value& value, const DensePtr& norm);
  void assign_with_dot(const Value& value, const Column& partner, const DensePtr& dot);

 private:
  DensePtr state_;
};

void dot_into(const DensePtr& dot, const Column& a, const Column& b);
void norm_into(const DensePtr& norm, const Column& a);

}  // namespace lacuna::detail
