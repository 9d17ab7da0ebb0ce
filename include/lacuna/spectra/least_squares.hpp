#pragma once

#include "lacuna/solve/solver.hpp"

namespace lacuna {

/// With r = b - A*x, rtol stops the iteration when norm(r) is at most rtol * norm(b), or when
/// norm(adjoint(A) * r) is at most rtol * norm(A) * norm(r).
struct LeastSquaresOptions {
  double damp = 0;                                     // Adds (damp * norm(x))^2 to what is minimised.
  std::optional<double> rtol = {};                     // Without it, it goes on until x has settled.
  std::optional<Index> max_iterations = {};            // Ten times the smaller dimension, and at least 1000.
  std::function<bool(const Progress&)> callback = {};  // Returning false stops the solve.
};

/// The method for solver() that minimises norm(b - A*x), for a matrix of any shape and rank. It
/// factors the matrix instead if that is quick, or if the iteration stalls.
Method lsmr(LeastSquaresOptions options = {});

/// The x that minimises norm(b - A*x), and the shortest if several do. It takes the matrix as it is now.
template <Expression M, Expression Rhs, class Compiler = detail::ThisCompiler>
auto least_squares(const M& matrix, const Rhs& rhs, LeastSquaresOptions options = {}) {
  using T = detail::ArithmeticOf<M>;
  using Precise =
      std::conditional_t<detail::ComplexLike<T>, detail::Common<M, Rhs>, Real<detail::Common<M, Rhs>>>;
  return solve(Solver<Precise>(matrix, lsmr(std::move(options))), rhs);
}

}  // namespace lacuna
