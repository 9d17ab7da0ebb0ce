#pragma once

#include "lacuna/front/assign.hpp"

// The wording of these texts may change.
namespace lacuna {

/// The steps that `destination = expression` would run now, and why.
template <Expression Destination, Expression E, class Compiler = detail::ThisCompiler>
std::string explain(const Destination& destination, const E& expression) {
  return detail::with_tree<Compiler, Destination>(
      expression, [&](const detail::Tree& tree) { return detail::explain(tree, state_of(destination)); });
}

/// The steps that a reduction or some arithmetic on Scalars took.
template <ScalarType T>
std::string explain(const Scalar<T>& value) {
  return detail::explain_scalar(state_of(value), arithmetic_of(value), nullptr);
}

/// The same, and then those of `destination = value`.
template <ScalarType T, ScalarType U>
std::string explain(const Scalar<T>& destination, const Scalar<U>& value) {
  detail::refuse_at_compile_time<detail::check_assignment({detail::Kind::scalar, detail::dtype_of<T>},
                                                          {detail::Kind::scalar, detail::dtype_of<U>})>();
  return detail::explain_scalar(state_of(value), arithmetic_of(value), state_of(destination));
}

/// The kernels that the statements would be fused into. None of them runs.
template <std::invocable Statements>
std::string explain(Statements&& statements, detail::SourceLine line = detail::SourceLine::current()) {
  return detail::explain_block([&] { static_cast<void>(statements()); }, line);
}

inline std::string explain(const Graph& graph) { return detail::explain_graph(graph); }

}  // namespace lacuna
