#pragma once

#include "lacuna/front/assign.hpp"
#include "lacuna/front/elementwise.hpp"

namespace lacuna {

/// True or false, on the device. Comparing Scalars gives one. Choosing with where() doesn't wait; converting
/// it to bool does.
class Condition {
 public:
  explicit Condition(bool holds = false) : mask_(holds ? 1.0F : 0.0F) {}
  explicit Condition(detail::DensePtr mask) : mask_(std::move(mask)) {}

  bool value(detail::SourceLine line = detail::SourceLine::current()) const { return mask_.value(line) != 0; }
  operator bool() const { return static_cast<float>(mask_) != 0; }

  /// 1 or 0. It has single precision, so that it widens nothing.
  friend const Scalar<float>& mask_of(const Condition& condition) { return condition.mask_; }

 private:
  Scalar<float> mask_;
};

namespace detail {

/// Scalars, or one and a plain number.
template <class... Es>
concept ScalarArguments = Arguments<Es...> && !ArrayArguments<Es...>;

/// A number is compared in double precision, as it would be on the host.
template <class E>
auto in_double_precision(const E& operand) {
  if constexpr (HostNumber<E>) {
    return operand;
  } else {
    return make_node<Op::cast, TypeFor<widened(dtype_of<typename E::value_type>)>>(NoPayload{}, operand);
  }
}

template <Op TheOp, class A, class B>
Condition compared(const A& a, const B& b) {
  Tree tree(current_device());
  describe<HostCompiler>(
      tree, make_node<Op::cast, float>(
                NoPayload{}, make_node<TheOp>(NoPayload{}, in_double_precision(a), in_double_precision(b))));
  DensePtr mask = dense_shape(DType::f32, 0, 0);
  evaluate(tree, mask);
  return Condition(std::move(mask));
}

}  // namespace detail

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator<(const A& a, const B& b) {
  return detail::compared<detail::Op::less>(a, b);
}

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator>(const A& a, const B& b) {
  return detail::compared<detail::Op::less>(b, a);
}

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator<=(const A& a, const B& b) {
  return detail::compared<detail::Op::less_equal>(a, b);
}

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator>=(const A& a, const B& b) {
  return detail::compared<detail::Op::less_equal>(b, a);
}

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator==(const A& a, const B& b) {
  return detail::compared<detail::Op::equal>(a, b);
}

template <class A, class B>
requires detail::ScalarArguments<A, B> Condition operator!=(const A& a, const B& b) {
  return detail::compared<detail::Op::not_equal>(a, b);
}

// Both operands are always evaluated. With a bool on one side these are the built-in ones, which wait.
inline Condition operator&&(const Condition& a, const Condition& b) {
  return detail::compared<detail::Op::both>(mask_of(a), mask_of(b));
}
inline Condition operator||(const Condition& a, const Condition& b) {
  return detail::compared<detail::Op::either>(mask_of(a), mask_of(b));
}
inline Condition operator!(const Condition& a) { return mask_of(a) == 0; }

/// `a` if the condition holds, and otherwise `b`. They may be arrays, Scalars or numbers.
template <class A, class B>
requires detail::Arguments<Scalar<float>, A, B>
auto where(const Condition& condition, A&& a, B&& b) {
  if constexpr (detail::Arguments<A, B>) {
    return detail::map<detail::Op::where>(mask_of(condition), std::forward<A>(a), std::forward<B>(b));
  } else {
    return detail::map<detail::Op::where>(cast<double>(mask_of(condition)), std::forward<A>(a),
                                          std::forward<B>(b));
  }
}

}  // namespace lacuna
