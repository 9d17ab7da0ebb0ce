#pragma once

#include "lacuna/front/node.hpp"

namespace lacuna {

namespace detail {

/// Arguments of which at least one is Lacuna's, so that no function here catches a call on plain numbers.
template <class... Es>
concept Arguments = (Argument<Es> && ...) && !(HostNumber<Es> && ...);

template <class... Es>
concept ArrayArguments = (Argument<Es> && ...) && (Expression<Es> || ...);

/// A lazy node, or the result itself when all operands are scalars.
template <Op TheOp, class Given = float, class... Es>
auto map(const Es&... operands) {
  using N = decltype(make_node<TheOp, Given>(NoPayload{}, operands...));
  if constexpr (N::kind == Kind::scalar) {
    Scalar<typename N::value_type> result(dense_shape(dtype_of<typename N::value_type>, 0, 0));
    assign<HostCompiler>(result, make_node<TheOp, Given>(NoPayload{}, operands...));
    return result;
  } else {
    return make_node<TheOp, Given>(NoPayload{}, operands...);
  }
}

}  // namespace detail

template <class A, class B>
requires detail::Arguments<A, B>
auto hadamard(const A& a, const B& b) { return detail::map<detail::Op::multiply>(a, b); }

template <class A, class B>
requires detail::Arguments<A, B>
auto divide(const A& a, const B& b) { return detail::map<detail::Op::divide>(a, b); }

template <detail::Arguments E>
auto conj(const E& e) {
  return detail::map<detail::Op::conj>(e);
}

template <detail::Arguments E>
auto real(const E& e) {
  return detail::map<detail::Op::real>(e);
}

template <detail::Arguments E>
auto imag(const E& e) {
  return detail::map<detail::Op::imag>(e);
}

template <ScalarType U, detail::Arguments E>
auto cast(const E& e) {
  return detail::map<detail::Op::cast, U>(e);
}

template <detail::Arguments E>
auto abs(const E& e) {
  return detail::map<detail::Op::abs>(e);
}

template <detail::Arguments E>
auto sqrt(const E& e) {
  return detail::map<detail::Op::sqrt>(e);
}

template <detail::Arguments E>
auto exp(const E& e) {
  return detail::map<detail::Op::exp>(e);
}

template <detail::Arguments E>
auto log(const E& e) {
  return detail::map<detail::Op::log>(e);
}

template <detail::Arguments E>
auto tanh(const E& e) {
  return detail::map<detail::Op::tanh>(e);
}

template <detail::Arguments E>
auto sin(const E& e) {
  return detail::map<detail::Op::sin>(e);
}

template <detail::Arguments E>
auto cos(const E& e) {
  return detail::map<detail::Op::cos>(e);
}

template <detail::Arguments E>
auto tan(const E& e) {
  return detail::map<detail::Op::tan>(e);
}

template <detail::Arguments E>
auto floor(const E& e) {
  return detail::map<detail::Op::floor>(e);
}

template <detail::Arguments E>
auto ceil(const E& e) {
  return detail::map<detail::Op::ceil>(e);
}

/// To the nearest whole number, and from halfway to the even one.
template <detail::Arguments E>
auto round(const E& e) {
  return detail::map<detail::Op::round>(e);
}

/// -1, 0 or 1, and for a complex number z / abs(z).
template <detail::Arguments E>
auto sign(const E& e) {
  return detail::map<detail::Op::sign>(e);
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
template <SparseExpression E>
auto spones(const E& e) {
  return detail::map<detail::Op::spones>(e);
}

/// The angle of the point (x, y).
template <class Y, class X>
requires detail::Arguments<Y, X>
auto atan2(const Y& y, const X& x) { return detail::map<detail::Op::atan2>(y, x); }

template <class A, class B>
requires detail::Arguments<A, B>
auto pow(const A& base, const B& exponent) { return detail::map<detail::Op::pow>(base, exponent); }

/// NaN if either operand is.
template <class A, class B>
requires detail::Arguments<A, B>
auto maximum(const A& a, const B& b) { return detail::map<detail::Op::maximum>(a, b); }

template <class A, class B>
requires detail::Arguments<A, B>
auto minimum(const A& a, const B& b) { return detail::map<detail::Op::minimum>(a, b); }

template <class E, class Low, class High>
requires detail::Arguments<E, Low, High>
auto clamp(const E& e, const Low& low, const High& high) {
  return detail::map<detail::Op::clamp>(e, low, high);
}

// Comparisons give masks: real arrays of 1 and 0.
template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<(const A& a, const B& b) { return detail::map<detail::Op::less>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>(const A& a, const B& b) { return detail::map<detail::Op::less>(b, a); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<=(const A& a, const B& b) { return detail::map<detail::Op::less_equal>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>=(const A& a, const B& b) { return detail::map<detail::Op::less_equal>(b, a); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator==(const A& a, const B& b) { return detail::map<detail::Op::equal>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator!=(const A& a, const B& b) { return detail::map<detail::Op::not_equal>(a, b); }

// Whatever isn't 0 counts as true. Both operands are always evaluated.
template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator&&(const A& a, const B& b) { return detail::map<detail::Op::both>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator||(const A& a, const B& b) { return detail::map<detail::Op::either>(a, b); }

template <Expression E>
auto operator!(const E& mask) {
  detail::refuse_at_compile_time<SparseExpression<E> ? detail::Misuse::fill_in : detail::Misuse::none>();
  return mask == 0;
}

/// `a` where the mask isn't 0, and `b` elsewhere.
template <Expression Mask, detail::Argument A, detail::Argument B>
auto where(const Mask& mask, const A& a, const B& b) {
  return detail::map<detail::Op::where>(mask, a, b);
}

namespace detail {

template <class E, class Precision, class Compiler>
using FunctorArgument =
    KernelScalarFor<typename decltype(as_node<Precision>(std::declval<const E&>()))::value_type, Compiler>;

template <class Compiler, class F, class... Es>
auto functor_node(F functor, const Es&... operands) {
#ifdef __CUDACC__
  static_assert(!__nv_is_extended_device_lambda_closure_type(F),
                "A functor must run on both back ends: mark the lambda __host__ __device__.");
#endif
  using Result =
      std::remove_cvref_t<std::invoke_result_t<const F&, FunctorArgument<Es, Common<Es...>, Compiler>...>>;
  using T = std::conditional_t<std::is_integral_v<Result>, Real<Common<Es...>>, TypeFor<dtype_of<Result>>>;
  return make_node<Op::functor, T>(std::move(functor), operands...);
}

}  // namespace detail

/// f applied to each element, or to each stored entry of sparse operands. On a GPU it needs a .cu file.
template <std::copy_constructible F, class... Es, class Compiler = detail::ThisCompiler>
requires detail::ArrayArguments<Es...>
auto elementwise(F f, const Es&... operands) {
  return detail::functor_node<Compiler>(std::move(f), operands...);
}

}  // namespace lacuna
