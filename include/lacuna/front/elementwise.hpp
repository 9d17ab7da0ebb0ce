#pragma once

#include "lacuna/front/node.hpp"
#include "lacuna/run/evaluate.hpp"

namespace lacuna {

namespace detail {

/// Arguments of which at least one is Lacuna's, so that no function here catches a call on plain numbers.
template <class... Es>
concept Arguments = (Argument<std::remove_cvref_t<Es>> && ...) &&
                    !(HostNumber<std::remove_cvref_t<Es>> && ...);

template <class... Es>
concept ArrayArguments = Arguments<Es...> &&(Expression<std::remove_cvref_t<Es>> || ...);

template <class N>
Scalar<typename N::value_type> computed_scalar(const N& node) {
  const auto add_nodes = [node](Tree& tree) { return describe<HostCompiler>(tree, node); };
  Tree tree(current_device());
  add_nodes(tree);
  DensePtr result = dense_shape(dtype_of<typename N::value_type>, 0, 0);
  evaluate(tree, result);
  return Scalar<typename N::value_type>(std::move(result), remember_arithmetic(add_nodes));
}

/// A lazy node, or the result itself when all operands are scalars. The functions here forward their
/// operands, so that a temporary Scalar can be told from a variable.
template <Op TheOp, class Given = float, class... Es>
auto map(Es&&... operands) {
  if constexpr (typing_of<TheOp, Given, std::remove_cvref_t<Es>...>().kind == Kind::scalar) {
    return computed_scalar(make_node<TheOp, Given>(NoPayload{}, as_written(std::forward<Es>(operands))...));
  } else {
    return make_node<TheOp, Given>(NoPayload{}, as_written(std::forward<Es>(operands))...);
  }
}

}  // namespace detail

template <class A, class B>
requires detail::Arguments<A, B>
auto hadamard(A&& a, B&& b) {
  return detail::map<detail::Op::multiply>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::Arguments<A, B>
auto divide(A&& a, B&& b) { return detail::map<detail::Op::divide>(std::forward<A>(a), std::forward<B>(b)); }

template <detail::Arguments E>
auto conj(E&& e) {
  return detail::map<detail::Op::conj>(std::forward<E>(e));
}

template <detail::Arguments E>
auto real(E&& e) {
  return detail::map<detail::Op::real>(std::forward<E>(e));
}

template <detail::Arguments E>
auto imag(E&& e) {
  return detail::map<detail::Op::imag>(std::forward<E>(e));
}

template <ElementType U, detail::Arguments E>
auto cast(E&& e) {
  return detail::map<detail::Op::cast, U>(std::forward<E>(e));
}

namespace detail {

/// A node that is computed in T's arithmetic, and then rounded to T.
template <Op Operation, ElementType T, class... Args>
auto computed_as(const Args&... args) {
  if constexpr (ScalarType<T>) {
    return make_node<Operation, T>(args...);
  } else {
    return cast<T>(make_node<Operation, float>(args...));
  }
}

}  // namespace detail

template <detail::Arguments E>
auto abs(E&& e) {
  return detail::map<detail::Op::abs>(std::forward<E>(e));
}

/// A mask. Both parts of a complex number must be finite.
template <Expression E>
auto isfinite(const E& e) {
  return detail::map<detail::Op::isfinite>(e);
}

/// A mask.
template <Expression E>
auto isnan(const E& e) {
  return detail::map<detail::Op::isnan>(e);
}

/// A 1 for each stored entry, a stored 0 included.
template <Expression E>
requires(detail::has_pattern(E::kind)) auto spones(const E& e) { return detail::map<detail::Op::spones>(e); }

/// NaN if either operand is.
template <class A, class B>
requires detail::Arguments<A, B>
auto maximum(A&& a, B&& b) {
  return detail::map<detail::Op::maximum>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::Arguments<A, B>
auto minimum(A&& a, B&& b) {
  return detail::map<detail::Op::minimum>(std::forward<A>(a), std::forward<B>(b));
}

template <class E, class Low, class High>
requires detail::Arguments<E, Low, High>
auto clamp(E&& e, Low&& low, High&& high) {
  return detail::map<detail::Op::clamp>(std::forward<E>(e), std::forward<Low>(low), std::forward<High>(high));
}

// Comparisons give masks: real arrays of 1 and 0.
template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<(A&& a, B&& b) { return detail::map<detail::Op::less>(std::forward<A>(a), std::forward<B>(b)); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>(A&& a, B&& b) { return detail::map<detail::Op::less>(std::forward<B>(b), std::forward<A>(a)); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<=(A&& a, B&& b) {
  return detail::map<detail::Op::less_equal>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>=(A&& a, B&& b) {
  return detail::map<detail::Op::less_equal>(std::forward<B>(b), std::forward<A>(a));
}

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator==(A&& a, B&& b) {
  return detail::map<detail::Op::equal>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator!=(A&& a, B&& b) {
  return detail::map<detail::Op::not_equal>(std::forward<A>(a), std::forward<B>(b));
}

// Whatever isn't 0 counts as true. Both operands are always evaluated.
template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator&&(A&& a, B&& b) {
  return detail::map<detail::Op::both>(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator||(A&& a, B&& b) {
  return detail::map<detail::Op::either>(std::forward<A>(a), std::forward<B>(b));
}

template <Expression E>
auto operator!(const E& mask) {
  detail::refuse_at_compile_time<detail::has_pattern(E::kind) ? detail::Misuse::fill_in
                                                              : detail::Misuse::none>();
  return mask == 0;
}

/// `a` where the mask isn't 0, and `b` elsewhere.
template <Expression Mask, class A, class B>
requires detail::Arguments<Mask, A, B>
auto where(const Mask& mask, A&& a, B&& b) {
  return detail::map<detail::Op::where>(mask, std::forward<A>(a), std::forward<B>(b));
}

namespace detail {

template <class E, class Precision, class Compiler>
using FunctorArgument =
    KernelScalarFor<ArithmeticOf<decltype(as_node<Precision>(std::declval<const E&>()))>, Compiler>;

template <class Compiler, class F, class... Es>
auto functor_node(F functor, const Es&... operands) {
#ifdef __CUDACC__
  static_assert(!__nv_is_extended_device_lambda_closure_type(F),
                "A functor must run on both back ends: mark the lambda __host__ __device__.");
#endif
  using Result =
      std::remove_cvref_t<std::invoke_result_t<const F&, FunctorArgument<Es, Common<Es...>, Compiler>...>>;
  using T = TypeFor<dtype_of<std::conditional_t<std::is_integral_v<Result>, Real<Common<Es...>>, Result>>>;
  return make_node<Op::functor, Arithmetic<T>>(std::move(functor), operands...);
}

}  // namespace detail

/// f applied to each element, or to each stored entry of sparse operands. On a GPU it needs a .cu file.
template <std::copy_constructible F, class... Es, class Compiler = detail::ThisCompiler>
requires detail::ArrayArguments<Es...>
auto elementwise(F f, Es&&... operands) {
  return detail::functor_node<Compiler>(std::move(f), detail::as_written(std::forward<Es>(operands))...);
}

}  // namespace lacuna
