#pragma once

#include <functional>
#include <string>

#include "lacuna/data/sparse_state.hpp"
#include "lacuna/expr/node.hpp"

namespace lacuna::detail {

/// A square matrix that is known only by what it does to a vector.
class Operator {
 public:
  Operator(DType type, Index rows) : dtype(type), size(rows) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// Both are contiguous, have this type and size, and don't overlap. It may make statements of its own.
  virtual void apply(const DensePtr& in, const DensePtr& out) = 0;
  virtual std::string describe() const = 0;

  DType dtype;
  Index size;
  bool can_be_captured = false;
  SparsePtr matrix;  // If it is just a product with this, which then fuses like any other.
  BufferPtr home;    // Memory on the queue that it works on, if that isn't the current one.
};

using OperatorPtr = std::shared_ptr<Operator>;
using ApplyFunction = std::function<void(const DensePtr&, const DensePtr&)>;

OperatorPtr function_operator(DType dtype, Index size, std::string description, bool can_be_captured,
                              ApplyFunction apply);

template <class T>
auto operator_node(OperatorPtr payload) {
  return make_node<Op::opaque, Kind::sparse, T>(std::move(payload));
}

/// Whether the operation is anywhere in the expression.
template <Op TheOp, class E>
inline constexpr bool uses = false;
template <Op TheOp, Op Own, Kind K, class T, class Payload, class... Args>
inline constexpr bool uses<TheOp, Node<Own, K, T, Payload, Args...>> = Own == TheOp ||
                                                                       (uses<TheOp, Args> || ...);

}  // namespace lacuna::detail
