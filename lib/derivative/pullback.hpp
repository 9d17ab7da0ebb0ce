#pragma once

#include "derivative/dependence.hpp"
#include "derivative/gradient.hpp"
#include "derivative/shadows.hpp"

namespace lacuna::detail::derivative {

/// Takes a gradient from the root of a held expression down to its containers, and adds it to their shadows.
/// All that it computes is an ordinary statement.
class Pullback {
 public:
  explicit Pullback(Shadows& shadows);

  void operator()(const AnyExpression& node, Gradient gradient);

  /// The node's value, with the parts that aren't element-wise computed only once.
  AnyExpression value_of(const AnyExpression& node) { return values_(node); }

  Shadows& shadows;
  Dependence depends;

 private:
  Rewriter values_;
};

/// Throws Error.
[[noreturn]] void refuse(const std::string& why);

// The rules, by family.
void pull_function(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_product(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_softmax(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_attention(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_kron(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_reduction(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient);
void pull_row_reduction(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient);
void pull_structure(Pullback& pull, const AnyExpression& node, const Gradient& gradient);
void pull_operator(Pullback& pull, const AnyExpression& node, const Gradient& gradient);

/// Dense, or on a sparse node's own pattern.
AnyExpression formed_for(const AnyExpression& node, const Gradient& gradient);

/// For y = inverse * x, where the operator may be transposed or conjugated, and z = adjoint(inverse) *
/// gradient.
struct Application {
  AnyExpression matrix;  // The origin, turned as the operator is.
  AnyExpression inverse;
  AnyExpression x;
  AnyExpression y;
};
void pull_origin(Pullback& pull, const Origin& origin, const Application& applied,
                 const AnyExpression& gradient, const AnyExpression& z);
void pull_exponential(Pullback& pull, const AnyExpression& matrix, const AnyExpression& x,
                      const AnyExpression& gradient);

}  // namespace lacuna::detail::derivative
