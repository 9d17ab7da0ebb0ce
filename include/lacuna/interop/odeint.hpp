#pragma once

#include <boost/numeric/odeint.hpp>

#include "lacuna/lacuna.hpp"

// Makes Vector and Matrix states of Boost.Odeint's explicit steppers, the adaptive ones included.
namespace lacuna::detail {

/// Odeint's linear combinations are statements as they stand. Its error needs the element-wise division.
struct OdeintOperations : boost::numeric::odeint::default_operations {
  template <class Factor = double>
  struct rel_error {  // NOLINT(readability-identifier-naming): Odeint's name.
    Factor atol;
    Factor rtol;
    Factor of_state;
    Factor of_slope;

    rel_error(Factor absolute, Factor relative, Factor state, Factor slope)
        : atol(absolute), rtol(relative), of_state(state), of_slope(slope) {}

    template <Expression State>
    void operator()(State& error, const State& x, const State& slope) const {
      error = divide(abs(error), atol + rtol * (of_state * abs(x) + of_slope * abs(slope)));
    }
  };
};

template <class T>
Extents state_extents(const Vector<T>& x) {
  return {x.size(), 1};
}

template <class T>
Extents state_extents(const Matrix<T>& x) {
  return {x.rows(), x.cols()};
}

/// Odeint accepts a step whose error is NaN, so this counts that as infinite.
template <Expression State, class Compiler = ThisCompiler>
double largest_magnitude(const State& x) {
  const double largest = reduce_expression<double, Compiler>(ReduceOp::abs_max, x, SourceLine::current());
  return std::isnan(largest) ? HUGE_VAL : largest;
}

}  // namespace lacuna::detail

namespace boost::numeric::odeint {

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the argument is a template, and the
// names are Odeint's.
#define LACUNA_ODEINT_STATE(State)                                                              \
  template <class T>                                                                            \
  struct algebra_dispatcher<State<T>> {                                                         \
    using algebra_type = vector_space_algebra;                                                  \
  };                                                                                            \
  template <class T>                                                                            \
  struct operations_dispatcher<State<T>> {                                                      \
    using operations_type = lacuna::detail::OdeintOperations;                                   \
  };                                                                                            \
  template <class T>                                                                            \
  struct vector_space_norm_inf<State<T>> {                                                      \
    using result_type = double;                                                                 \
    double operator()(const State<T>& x) const { return lacuna::detail::largest_magnitude(x); } \
  };                                                                                            \
  template <class T>                                                                            \
  struct is_resizeable<State<T>> : boost::true_type {};                                         \
  template <class T>                                                                            \
  struct same_size_impl<State<T>, State<T>> {                                                   \
    static bool same_size(const State<T>& a, const State<T>& b) {                               \
      return lacuna::detail::state_extents(a) == lacuna::detail::state_extents(b);              \
    }                                                                                           \
  };                                                                                            \
  template <class T>                                                                            \
  struct resize_impl<State<T>, State<T>> {                                                      \
    static void resize(State<T>& x, const State<T>& model) { x = model; }                       \
  };
LACUNA_ODEINT_STATE(lacuna::Vector)
LACUNA_ODEINT_STATE(lacuna::Matrix)
#undef LACUNA_ODEINT_STATE
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace boost::numeric::odeint
