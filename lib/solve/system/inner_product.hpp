#pragma once

#include <initializer_list>

#include "dynamic/any_expression.hpp"

namespace lacuna::detail {

/// target = value, whose norm or dot product may also go to a number on the device.
struct Update {
  AnyVector target;
  AnyExpression value;
  ReduceOp reduce = ReduceOp::none;
  DensePtr result = {};
  DensePtr partner = {};
};

inline Update with_norm(const AnyVector& target, const AnyExpression& value, DensePtr norm) {
  return {target, value, ReduceOp::norm, std::move(norm)};
}

/// The result is dot(partner, target).
inline Update with_dot(const AnyVector& target, const AnyExpression& value, const AnyVector& partner,
                       DensePtr dot) {
  return {target, value, ReduceOp::dot, std::move(dot), partner.state()};
}

// These write no vector, since assigning one to itself is no work.
inline Update only_norm(const AnyVector& a, DensePtr norm) { return with_norm(a, a, std::move(norm)); }
inline Update only_dot(const AnyVector& a, const AnyVector& b, DensePtr dot) {
  return with_dot(b, b, a, std::move(dot));
}

/// Every reduction in a solver goes through this. The base class is for whole vectors. Under MPI a subclass
/// combines the processes' partial results, so the solvers run unchanged.
class InnerProduct {
 public:
  /// This process's partial result of a reduction: a number on the device, of any type.
  struct Part {
    ReduceOp op;
    DensePtr value;
  };

  virtual ~InnerProduct() = default;

  /// Only then may an iteration be captured, or use kernels that reduce by themselves.
  virtual bool is_local() const { return true; }
  virtual Index total_size(Index own_size) const { return own_size; }

  /// Runs the updates in order, in one pass if they allow it, and combines all their results at once.
  void run(std::initializer_list<Update> updates) const;

  /// The same, but it only adds the results to `parts`, so that they can be combined with later ones.
  static void run_ahead(std::initializer_list<Update> updates, std::vector<Part>& parts);

  /// Replaces each of this process's parts by the whole result.
  virtual void combine(std::span<const Part> /*parts*/) const {}

  /// The same for a number on the host. All processes get the same bits.
  virtual double combined(ReduceOp /*op*/, double own) const { return own; }
  bool holds_anywhere(bool holds) const { return combined(ReduceOp::max, holds ? 1 : 0) > 0; }

  // These wait.
  virtual double reduced(ReduceOp op, const AnyExpression& vector) const;
  double norm(const AnyExpression& vector) const { return reduced(ReduceOp::norm, vector); }
};

}  // namespace lacuna::detail
