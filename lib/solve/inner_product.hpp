#pragma once

#include <initializer_list>

#include "front/any_expression.hpp"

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

/// The one way in which Krylov methods reduce. As it stands, the vectors are whole. Where each process has a
/// part of them, a subclass combines the parts' results, and the methods run unchanged.
class InnerProduct {
 public:
  virtual ~InnerProduct() = default;

  /// Only then may an iteration be captured, or use kernels that reduce by themselves.
  virtual bool is_local() const { return true; }
  virtual Index total_size(Index own_size) const { return own_size; }

  /// Runs the updates in order, in one pass if they allow it, and combines all their results at once.
  void run(std::initializer_list<Update> updates) const;

  /// Waits.
  double norm(const AnyExpression& vector) const;

 protected:
  /// A number on the device, of any type: a dot product, whose parts add up, or a norm, whose parts' squares
  /// do.
  struct Part {
    ReduceOp op;
    DensePtr value;
  };

  /// Replaces each of this process's parts by the whole result.
  virtual void combine(std::span<const Part> /*parts*/) const {}
};

}  // namespace lacuna::detail
