#pragma once

#include <functional>

#include "lacuna/front/assign.hpp"

namespace lacuna {
namespace detail {

/// Writes its second argument from its first. Both are contiguous vectors of the operator's type.
using VectorFunction = std::function<void(const DensePtr&, const DensePtr&)>;

/// An operator that takes a block one vector at a time. `apply_adjoint` may be empty.
OperatorPtr function_operator(DType dtype, Extents extents, std::string description, bool can_be_captured,
                              VectorFunction apply, VectorFunction apply_adjoint = {});

template <class T>
auto operator_node(OperatorPtr payload) {
  return make_node<Op::linear_operator, T>(std::move(payload));
}

template <class F, class T>
concept Multiplies = std::copy_constructible<F> &&
    (std::invocable<F&, VectorView<const T>&> || std::invocable<F&, VectorView<const T>&, VectorView<T>&>);

template <class T, class Compiler, class F>
VectorFunction vector_function(F multiply) {
  return [multiply = std::move(multiply)](const DensePtr& in, const DensePtr& out) mutable {
    VectorView<const T> x(in);
    VectorView<T> y(out);
    if constexpr (std::invocable<F&, VectorView<const T>&>) {
      assign<Compiler>(y, multiply(x));
    } else {
      multiply(x, y);
    }
  };
}

}  // namespace detail

/// A size x size matrix that is known by its product, which works in expressions and solvers. `multiply` gets
/// contiguous views, and either returns an expression, as f(x), or writes the product, as f(x, y).
template <ScalarType T, detail::Multiplies<T> F, class Compiler = detail::ThisCompiler>
auto linear_operator(Index size, F multiply) {
  return detail::operator_node<T>(
      detail::function_operator(detail::dtype_of<T>, {size, size}, "your operator", false,
                                detail::vector_function<T, Compiler>(std::move(multiply))));
}

/// The same for any shape, with the adjoint's product too, so that it can be transposed.
template <ScalarType T, detail::Multiplies<T> F, detail::Multiplies<T> G,
          class Compiler = detail::ThisCompiler>
auto linear_operator(Index rows, Index cols, F multiply, G multiply_adjoint) {
  return detail::operator_node<T>(
      detail::function_operator(detail::dtype_of<T>, {rows, cols}, "your operator", false,
                                detail::vector_function<T, Compiler>(std::move(multiply)),
                                detail::vector_function<T, Compiler>(std::move(multiply_adjoint))));
}

}  // namespace lacuna
