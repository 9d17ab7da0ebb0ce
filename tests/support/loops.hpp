#pragma once

#include "support/support.hpp"

namespace test {

/// A Hermitian definite matrix with three diagonals, whose condition number is about 4 / shift.
template <class T>
la::SparseMatrix<T> shifted_chain(la::Index n, double shift) {
  using Sparse = la::SparseMatrix<T>;
  const Sparse next = number<T>(la::detail::ComplexLike<T> ? 0.6 : 1, 0.8) *
                      Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  return (2 + shift) * Sparse::identity(n) - next - adjoint(next);
}

/// A loop of Lacuna's statements may run as one kernel, in a graph or on the CPU. With a GPU, the first two
/// are the current context, for a loop that is small or not.
inline std::vector<la::Context> contexts_for_loops() {
  if (device().is_cuda()) return {own_kernels()};
  return {own_kernels(), planned_as_h100()};
}

inline std::string place(int line, const std::string& file) { return file + ":" + std::to_string(line); }

}  // namespace test
