#pragma once

#include "support/patterns.hpp"

namespace test {

/// A matrix, a right-hand side made from a known solution, and that solution.
template <class T>
struct System {
  explicit System(Reference matrix, la::Index columns = 1)
      : ra(std::move(matrix)),
        rx(Of<T>::random(ra.rows(), columns)),
        rb(ra * rx),
        a(Of<T>::sparse(ra)),
        b(Of<T>::vector(rb.col(0))) {}

  boost::test_tools::assertion_result is_solved_by(const Reference& x) const {
    return close(x, rx.leftCols(x.cols()), sizeof(la::Real<T>) == 4 ? 2e-3 : 1e-6);
  }

  Reference ra;
  Reference rx;
  Reference rb;
  la::SparseMatrix<T> a;
  la::Vector<T> b;
};

/// Well conditioned and sparse. Hermitian ones are definite, unless the diagonal `alternates` in sign.
template <class T>
Reference dominant(la::Index size, bool is_hermitian, bool alternates = false) {
  Reference a = Of<T>::random(size, size, 4.0 / static_cast<double>(size + 4));
  if (is_hermitian) a = Reference(a + a.adjoint());
  for (la::Index i = 0; i < size; ++i)
    a(i, i) = (alternates && i % 2 == 0 ? -1 : 1) * std::ceil(1 + a.row(i).cwiseAbs().sum());
  return a;
}

/// The 3-point Laplacian with fixed ends, plus `drift` towards one of them.
inline la::SparseMatrix<double> line_laplacian(la::Index size, double drift = 0) {
  const la::SparseMatrix<double> shift =
      la::SparseMatrix<double>::identity(size + 1)(la::range(1, size + 1), la::range(0, size));
  return (2 + drift) * la::SparseMatrix<double>::identity(size) - (1 + drift) * shift - transpose(shift);
}

/// The same on a square grid.
inline la::SparseMatrix<double> laplacian(la::Index side, double drift = 0) {
  const auto one = la::SparseMatrix<double>::identity(side);
  const la::SparseMatrix<double> line = line_laplacian(side, drift);
  return kron(line, one) + kron(one, line);
}

/// kron(line, I) + kron(I, line), and likewise along a third axis.
inline la::SparseMatrix<double> grid_of(const la::SparseMatrix<double>& line, int axes = 2) {
  const auto one = [](const auto& like) { return la::SparseMatrix<double>::identity(like.rows()); };
  la::SparseMatrix<double> grid = line;
  for (int axis = 1; axis < axes; ++axis) grid = kron(grid, one(line)) + kron(one(grid), line);
  return grid;
}

/// Row k is the difference across face k of a line of cells. With `fixed_ends`, the two outer faces count
/// too.
inline la::SparseMatrix<double> differences(la::Index size, bool fixed_ends) {
  const auto one = la::SparseMatrix<double>::identity(size + 2);
  const la::Index skipped = fixed_ends ? 0 : 1;
  const auto cells = la::range(1, size + 1);
  return one(la::range(1 + skipped, size + 2 - skipped), cells) -
         one(la::range(skipped, size + 1 - skipped), cells);
}

/// 1, 1.125, ..., 1.75, and again.
template <class T>
la::Vector<T> steps(la::Index size) {
  std::vector<T> values(static_cast<std::size_t>(size));
  for (la::Index i = 0; i < size; ++i) values[i] = number<T>(1 + static_cast<double>(i % 7) / 8);
  return la::Vector<T>(values);
}

/// Whether each element is within `tolerance` of its own expected size.
inline boost::test_tools::assertion_result each_close(const Reference& actual, const Reference& expected,
                                                      double tolerance) {
  return close(actual.cwiseQuotient(expected), Reference::Ones(expected.rows(), expected.cols()), tolerance);
}

}  // namespace test
