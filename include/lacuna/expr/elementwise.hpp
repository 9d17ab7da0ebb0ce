#pragma once

#include "lacuna/expr/node.hpp"

namespace lacuna {

namespace detail {

/// Arguments of which at least one is Lacuna's, so that no function here catches a call on plain numbers.
template <class... Es>
concept Arguments = (Argument<Es> && ...) && !(HostNumber<Es> && ...);

template <class... Es>
concept ArrayArguments = (Argument<Es> && ...) && (Expression<Es> || ...);

template <Kind K, class... Es>
inline constexpr bool any_is = ((kind_of<Es>() == K) || ...);

/// Whether the operation can map an absent entry to 0, and so give a sparse result. Where that depends on a
/// host number, as in pow(A, p), lowering checks it.
template <Op TheOp, class First, class... Rest>
constexpr bool stays_sparse() {
  constexpr bool first = SparseExpression<First>;
  switch (TheOp) {
    case Op::add:
    case Op::subtract:
      return first && (SparseExpression<Rest> && ...);
    case Op::divide:
      return first && !(SparseExpression<Rest> || ...);
    case Op::pow:
    case Op::clamp:
      return first && (HostNumber<Rest> && ...);
    case Op::maximum:
    case Op::minimum:
      return !any_is<Kind::matrix, First, Rest...> && !any_is<Kind::scalar, First, Rest...>;
    case Op::exp:
    case Op::log:
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::not_equal:
    case Op::where:
      return false;
    default:
      return true;
  }
}

template <Op TheOp, class... Es>
constexpr Kind elementwise_kind() {
  constexpr bool vector = any_is<Kind::vector, Es...>;
  constexpr bool matrix = any_is<Kind::matrix, Es...>;
  constexpr bool sparse = any_is<Kind::sparse, Es...>;
  constexpr bool blocks = any_is<Kind::blocks, Es...>;
  static_assert(
      !(vector && (matrix || sparse)),
      "A vector and a matrix don't combine element by element: take a vector with D.col(j) or D.row(i).");
  static_assert(
      !(blocks && (vector || matrix || sparse)),
      "Blocks combine element by element only with Blocks and numbers: use blockdiag(Ls) as a matrix.");
  if constexpr (sparse && stays_sparse<TheOp, Es...>()) {
    return Kind::sparse;
  } else {
    static_assert(!sparse || (matrix && (TheOp == Op::add || TheOp == Op::subtract)),
                  "This would fill in a sparse matrix: assign it to a Matrix first, or use elementwise(f, A) "
                  "on its stored entries.");
    return vector ? Kind::vector : matrix ? Kind::matrix : blocks ? Kind::blocks : Kind::scalar;
  }
}

/// A lazy node, or the result itself when all operands are scalars.
template <Op TheOp, class T, class... Es>
auto map_to(const Es&... operands) {
  constexpr Kind kind = elementwise_kind<TheOp, Es...>();
  if constexpr (kind == Kind::scalar) {
    Scalar<T> result(dense_shape(dtype_of<T>, 0, 0));
    assign<HostCompiler>(result, make_node<TheOp, kind, T>(NoPayload{}, operands...));
    return result;
  } else {
    return make_node<TheOp, kind, T>(NoPayload{}, operands...);
  }
}

template <Op TheOp, class... Es>
auto map(const Es&... operands) {
  return map_to<TheOp, Common<Es...>>(operands...);
}

template <Op TheOp, class... Es>
auto map_to_real(const Es&... operands) {
  return map_to<TheOp, Real<Common<Es...>>>(operands...);
}

template <Op TheOp, class... Es>
auto map_ordered(const Es&... operands) {
  static_assert(!is_complex(common_dtype<Es...>()),
                "Complex numbers have no order: use abs(), real() or imag() first.");
  return map<TheOp>(operands...);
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
  return detail::map_to_real<detail::Op::real>(e);
}

template <detail::Arguments E>
auto imag(const E& e) {
  return detail::map_to_real<detail::Op::imag>(e);
}

template <ScalarType U, detail::Arguments E>
auto cast(const E& e) {
  static_assert(detail::ComplexLike<U> || !detail::ComplexLike<typename E::value_type>,
                "A cast doesn't drop an imaginary part: use real(), imag() or abs().");
  return detail::map_to<detail::Op::cast, U>(e);
}

template <detail::Arguments E>
auto abs(const E& e) {
  return detail::map_to_real<detail::Op::abs>(e);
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

template <class A, class B>
requires detail::Arguments<A, B>
auto pow(const A& base, const B& exponent) { return detail::map<detail::Op::pow>(base, exponent); }

/// NaN if either operand is.
template <class A, class B>
requires detail::Arguments<A, B>
auto maximum(const A& a, const B& b) { return detail::map_ordered<detail::Op::maximum>(a, b); }

template <class A, class B>
requires detail::Arguments<A, B>
auto minimum(const A& a, const B& b) { return detail::map_ordered<detail::Op::minimum>(a, b); }

template <class E, class Low, class High>
requires detail::Arguments<E, Low, High>
auto clamp(const E& e, const Low& low, const High& high) {
  return detail::map_ordered<detail::Op::clamp>(e, low, high);
}

// Comparisons give masks: real arrays of 1 and 0.
template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<(const A& a, const B& b) { return detail::map_ordered<detail::Op::less>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>(const A& a, const B& b) { return detail::map_ordered<detail::Op::less>(b, a); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator<=(const A& a, const B& b) { return detail::map_ordered<detail::Op::less_equal>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator>=(const A& a, const B& b) { return detail::map_ordered<detail::Op::less_equal>(b, a); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator==(const A& a, const B& b) { return detail::map_to_real<detail::Op::equal>(a, b); }

template <class A, class B>
requires detail::ArrayArguments<A, B>
auto operator!=(const A& a, const B& b) { return detail::map_to_real<detail::Op::not_equal>(a, b); }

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
  return make_node<Op::functor, elementwise_kind<Op::functor, Es...>(), T>(std::move(functor), operands...);
}

}  // namespace detail

/// f applied to each element, or to each stored entry of sparse operands. On a GPU it needs a .cu file.
template <std::copy_constructible F, class... Es, class Compiler = detail::ThisCompiler>
requires detail::ArrayArguments<Es...>
auto elementwise(F f, const Es&... operands) {
  return detail::functor_node<Compiler>(std::move(f), operands...);
}

}  // namespace lacuna
