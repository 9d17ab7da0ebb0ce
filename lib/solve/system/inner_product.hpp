#pragma once

#include <span>

#include "dynamic/statements.hpp"

namespace lacuna::detail {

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

  /// Only then may an iteration run without the host.
  virtual bool is_local() const { return true; }
  virtual Index total_size(Index own_size) const { return own_size; }

  /// Computes reductions, such as dot(x, y), over all processes. They share one round of messages.
  std::vector<AnyScalar> totals(const std::vector<AnyExpression>& reductions) const;
  AnyScalar total(const AnyExpression& reduction) const { return totals({reduction}).front(); }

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
