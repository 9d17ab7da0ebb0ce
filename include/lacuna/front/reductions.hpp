#pragma once

#include "lacuna/front/algebra.hpp"
#include "lacuna/front/describe.hpp"

// Reductions are computed at once, in the kernel that produces their operand, and stay on the device.
namespace lacuna {

/// For a matrix: Frobenius, the largest column sum and the largest row sum of magnitudes.
enum class Norm : std::uint8_t { two, one, inf };

namespace detail {

/// Defined in mpi/vector.hpp. A dot product has two operands.
template <class T, class Compiler, class... Es>
Scalar<T> reduce_over_ranks(ReduceOp op, const Es&... operands);

template <class T, class Compiler, class E>
Scalar<T> reduce_expression(ReduceOp op, const E& expression, SourceLine line) {
  const AtLine place(line);
  if constexpr (is_distributed<E>) {
    return reduce_over_ranks<T, Compiler>(op, expression);
  } else {
    Tree tree(current_device());
    describe<Compiler>(tree, expression);
    return Scalar<T>(reduce(tree, op, dtype_of<T>));
  }
}

template <class Compiler, class E>
auto reduce_ordered(ReduceOp op, const E& expression, SourceLine line) {
  refuse_at_compile_time<ComplexLike<typename E::value_type> ? Misuse::complex_order : Misuse::none>();
  return reduce_expression<detail::ArithmeticOf<E>, Compiler>(op, expression, line);
}

}  // namespace detail

template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<detail::ArithmeticOf<E>> sum(const E& e, detail::SourceLine line = detail::SourceLine::current()) {
  return detail::reduce_expression<detail::ArithmeticOf<E>, Compiler>(detail::ReduceOp::sum, e, line);
}

/// A sparse matrix's absent entries count as 0. Without elements it is NaN.
template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<detail::ArithmeticOf<E>> mean(const E& e, detail::SourceLine line = detail::SourceLine::current()) {
  using Wide = detail::TypeFor<detail::widened(detail::dtype_of<typename E::value_type>)>;
  return cast<detail::ArithmeticOf<E>>(
      detail::reduce_expression<Wide, Compiler>(detail::ReduceOp::sum, e, line) /
      detail::element_count(detail::as_node(e)));
}

/// The sum of conj(a) * b over all elements.
template <Expression A, Expression B, class Compiler = detail::ThisCompiler>
Scalar<detail::Common<A, B>> dot(const A& a, const B& b,
                                 detail::SourceLine line = detail::SourceLine::current()) {
  const detail::AtLine place(line);
  using T = detail::Common<A, B>;
  constexpr detail::Kind kind = detail::typing_of<detail::Op::multiply, T, A, B>().kind;
  if constexpr (detail::has_pattern(kind)) {
    return detail::reduce_expression<T, Compiler>(detail::ReduceOp::sum, hadamard(conj(a), b), line);
  } else if constexpr (detail::is_distributed<A>) {
    return detail::reduce_over_ranks<T, Compiler>(detail::ReduceOp::dot, a, b);
  } else {
    detail::Tree tree(detail::current_device());
    const std::array<int, 2> args{detail::describe<Compiler>(tree, a), detail::describe<Compiler>(tree, b)};
    tree.node(detail::Op::multiply, kind, detail::dtype_of<T>, args, detail::ReduceOp::dot);
    return Scalar<T>(detail::reduce(tree, detail::ReduceOp::dot, detail::dtype_of<T>));
  }
}

template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<Real<typename E::value_type>> norm(const E& e,
                                          detail::SourceLine line = detail::SourceLine::current()) {
  return detail::reduce_expression<Real<typename E::value_type>, Compiler>(detail::ReduceOp::norm, e, line);
}

template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<Real<typename E::value_type>> norm(const E& e, Norm which,
                                          detail::SourceLine line = detail::SourceLine::current()) {
  using detail::ReduceOp;
  using R = Real<typename E::value_type>;
  static_assert(!detail::AnyBlocks<E>,
                "Blocks have only the Frobenius norm: use norm(blockdiag(Ls), which).");
  if (which == Norm::two) return norm<E, Compiler>(e, line);
  if constexpr (VectorExpression<E>) {
    return detail::reduce_expression<R, Compiler>(which == Norm::one ? ReduceOp::abs_sum : ReduceOp::abs_max,
                                                  e, line);
  } else {
    return which == Norm::one
               ? detail::reduce_expression<R, Compiler>(ReduceOp::abs_max, col_sums(abs(e)), line)
               : detail::reduce_expression<R, Compiler>(ReduceOp::abs_max, row_sums(abs(e)), line);
  }
}

/// NaN if any element is. A sparse matrix's absent entries count as 0.
template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<detail::ArithmeticOf<E>> max(const E& e, detail::SourceLine line = detail::SourceLine::current()) {
  return detail::reduce_ordered<Compiler>(detail::ReduceOp::max, e, line);
}

template <Expression E, class Compiler = detail::ThisCompiler>
Scalar<detail::ArithmeticOf<E>> min(const E& e, detail::SourceLine line = detail::SourceLine::current()) {
  return detail::reduce_ordered<Compiler>(detail::ReduceOp::min, e, line);
}

}  // namespace lacuna
