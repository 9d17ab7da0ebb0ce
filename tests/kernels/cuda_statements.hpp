#pragma once

#include <lacuna/lacuna.hpp>

// Statements compiled by nvcc, for the tests in a .cpp file of the same program to call.
namespace from_cu {

namespace la = lacuna;

struct Projection {
  const la::SparseMatrix<double>& k;
  const la::Vector<double>& y;
  const la::Vector<double>& c;
  const la::Scalar<double>& tau;
};

/// x = clamp(x - tau * (c - transpose(k) * y), -0.5, 0.5)
void project(la::Vector<double>& x, const Projection& step);

/// y = v * v + 1 for each element v of 2 * a * x.
template <class V, class T>
void square_product(la::Vector<T>& y, const la::SparseMatrix<V>& a, const la::Vector<T>& x);
la::Scalar<float> sum_of_magnitudes(const la::SparseMatrix<float>& a, const la::Vector<float>& x);

/// d = where(d > 0, sqrt(d), 0 * other + 0 * d + 2), and a's entries plus 1.
void rectify(la::Matrix<float>& d, const la::Matrix<float>& other);
la::SparseMatrix<float> incremented(const la::SparseMatrix<float>& a);

/// y = the square of exp(x), after that has been rounded, plus 1.
void square_rounded(la::Vector<la::BFloat16>& y, const la::Vector<la::Half>& x);

/// The products in the semiring whose sum is +, and whose product is a * b + 1.
la::Matrix<std::complex<double>> counting_product(const la::SparseMatrix<double>& a,
                                                  const la::Matrix<std::complex<double>>& b);
la::SparseMatrix<double> counting_square(const la::SparseMatrix<double>& a);

/// Element (i, j) of block k becomes 100 * k + 10 * i + j, in a kernel on the default stream.
void number_elements(la::Blocks<std::complex<double>>& blocks);

/// Each of `count` threads adds i to entry (i % 2, 1).
template <class T>
void add_numbers(la::SparseMatrix<T>& a, int count);

/// a * x, where a slow kernel on a stream of the caller's writes x = (1, 2, 3). With `from_outside`, the
/// product is made on the current context instead of that stream's.
std::vector<double> product_after_slow_kernel(const la::SparseMatrix<double>& a, bool from_outside);

/// y = h * h + 1, where h is Huber's loss of a * x - 1.
void huber_of_residual(la::Vector<double>& y, const la::SparseMatrix<double>& a, const la::Vector<double>& x);

/// Adds 1 to x, doubles x(0) with a kernel, and adds 1 again, in a loop. Returns the iterations.
la::Index add_and_double_until(la::Vector<double>& x, double bound);

}  // namespace from_cu
