#pragma once

#include <tuple>

#include "lacuna/front/assign.hpp"
#include "lacuna/front/scalar.hpp"

namespace lacuna {
namespace detail {

/// Follows this thread's statements, from its construction until pull().
class Differentiation {
 public:
  Differentiation();
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;
  ~Differentiation();

  /// The tree is one container or view.
  void follow(const Tree& operand);
  void pull(const DensePtr& result);

  /// Adds the next operand's gradient to the tree.
  void describe_gradient(Tree& tree);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An operand that the callback seems not to read may then be meant to have a gradient of 0.
void note_constant();

template <class E>
concept Variable = !HostNumber<E> && Argument<E> && !is_distributed<E> && requires(const E& operand) {
  state_of(operand);
};

template <class E>
using GradientOf = std::conditional_t<E::kind == Kind::scalar, Scalar<ArithmeticOf<E>>, ContainerFor<E>>;

template <class T>
inline constexpr bool is_real_scalar = std::same_as<T, Scalar<float>> || std::same_as<T, Scalar<double>>;

template <class E>
void follow(Differentiation& differentiation, const E& operand) {
  Tree tree(current_device());
  tree.leaf(E::kind, dtype_of<typename E::value_type>, state_of(operand));
  differentiation.follow(tree);
}

template <class E>
GradientOf<E> next_gradient(Differentiation& differentiation) {
  GradientOf<E> gradient;
  Tree tree(current_device());
  differentiation.describe_gradient(tree);
  evaluate(tree, state_of(gradient));
  return gradient;
}

}  // namespace detail

/// Calls `function`, which returns a real Scalar. Gives a tuple of that, and of its gradient by each operand
/// as it was at the start. A gradient has its operand's shape, and a sparse one's pattern.
template <std::invocable F, detail::Variable... Es>
auto value_and_gradient(F&& function, const Es&... operands) {
  using Value = std::remove_cvref_t<std::invoke_result_t<F>>;
  static_assert(detail::is_real_scalar<Value>,
                "The function must return a real Scalar: use sum(), norm() or real(), and no plain number.");
  detail::Differentiation differentiation;
  (detail::follow(differentiation, operands), ...);
  Value value = std::forward<F>(function)();
  differentiation.pull(state_of(value));
  // Braces evaluate from left to right.
  return std::tuple<Value, detail::GradientOf<Es>...>{std::move(value),
                                                      detail::next_gradient<Es>(differentiation)...};
}

/// Computes the value now, as eval() does, and hides it from the derivative.
template <Expression E, class Compiler = detail::ThisCompiler>
detail::ContainerFor<E> constant(const E& expression) {
  detail::note_constant();
  const detail::Observing unobserved;
  return eval<E, Compiler>(expression);
}

template <ScalarType T>
Scalar<T> constant(const Scalar<T>& scalar) {
  detail::note_constant();
  const detail::Observing unobserved;
  return scalar;
}

}  // namespace lacuna
