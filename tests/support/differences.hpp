#pragma once

#include "support/support.hpp"

// Compares first and second derivatives with central differences, along random directions.
namespace test {

template <class T>
struct Operands {
  using R = la::Real<T>;
  using Function = std::function<la::Scalar<R>()>;
  static constexpr la::Index n = 6;

  /// Its sparse matrices have a stored zero, and the square ones are regular.
  Operands() {
    const auto pattern = [&](int shift) {
      return la::SparseMatrix<T>::from_diagonals(n, n, {-shift, 0, 1, 3}, {T(1), T(1), T(1), T(1)});
    };
    const auto noise = [&](la::Index size) {
      return la::Vector<T>(la::random_uniform<T>(size, ++seed_) * 0.6 + 0.2);
    };
    x = noise(n);
    y = noise(n);
    dense = reshape(noise(n * n), n, n) + 2 * la::Matrix<T>::identity(n);
    dense.set(0, 4, 0);
    a = with_values(pattern(1), noise(pattern(1).nnz())) + 2 * la::SparseMatrix<T>::identity(n);
    a.set(0, 1, 0);
    b = with_values(pattern(2), noise(pattern(2).nnz()));
    blocks = diagonal_blocks(dense + transpose(dense) * 0.3, 4);
    members =
        la::SparseBlocks<T>(a, repeat_rows(a.values(), 3) + reshape(noise(3 * a.nnz()), 3, a.nnz()) * 0.5);
    s = sum(noise(1));
  }

  /// A real number that depends on every element, and not linearly.
  la::Scalar<R> measure(const la::Vector<T>& v) const {
    return real(dot(la::random_normal<T>(v.size(), 1), v + 0.1 * hadamard(v, v)));
  }

  /// A matrix is measured both as it is formed and in a product, whose gradients take different forms.
  template <la::Expression E>
  la::Scalar<R> operator()(const E& e) const {
    if constexpr (la::VectorExpression<E>) {
      return measure(e);
    } else if constexpr (la::detail::AnyBlocks<E>) {
      return (*this)(blockdiag(e));
    } else {
      const la::detail::ContainerFor<E> formed = e;
      const la::Vector<T> probe = la::random_normal<T>(formed.cols(), 2);
      return measure(flatten(la::Matrix<T>(formed))) + measure(e * probe);
    }
  }

  boost::test_tools::assertion_result agree(const Function& function) {
    const Function slope = [&] { return slope_of(function); };
    boost::test_tools::assertion_result result = is_derivative(slope, function);
    if (!result || is_single) return result;
    result = is_derivative([&] { return slope_of(slope); }, slope);
    result.message() << " (the second derivative)";
    return result;
  }

  la::Vector<T> x;
  la::Vector<T> y;
  la::Matrix<T> dense;
  la::SparseMatrix<T> a;
  la::SparseMatrix<T> b;
  la::Blocks<T> blocks;
  la::SparseBlocks<T> members;
  la::Scalar<T> s;

 private:
  static constexpr bool is_single = sizeof(R) == 4;

  static la::Vector<T> direction(la::Index size, int number) {
    return la::random_normal<T>(size, 100 + number);
  }
  static la::Blocks<T> block_direction() { return diagonal_blocks(reshape(direction(n * n, 5), n, n), 4); }

  la::Scalar<R> slope_of(const Function& function) const {
    // The constant lets the function leave operands out.
    const auto [value, by_x, by_y, by_dense, by_a, by_b, by_blocks, by_members, by_s] =
        la::value_and_gradient([&] { return function() + 0 * real(la::constant(s)); }, x, y, dense, a, b,
                               blocks, members, s);
    return real(dot(by_x, direction(n, 0)) + dot(by_y, direction(n, 1)) +
                dot(flatten(by_dense), direction(n * n, 2)) + dot(by_a.values(), direction(a.nnz(), 3)) +
                dot(by_b.values(), direction(b.nnz(), 4)) + dot(by_blocks, block_direction()) +
                dot(flatten(by_members.values()), direction(3 * a.nnz(), 6)) +
                conj(by_s) * sum(direction(1, 7)));
  }

  void move(double step) {
    x += step * direction(n, 0);
    y += step * direction(n, 1);
    dense += step * reshape(direction(n * n, 2), n, n);
    a += step * with_values(a, direction(a.nnz(), 3));
    b += step * with_values(b, direction(b.nnz(), 4));
    blocks += step * block_direction();
    members += step * with_values(a, reshape(direction(3 * a.nnz(), 6), 3, a.nnz()));
    s = s + step * sum(direction(1, 7));
  }

  boost::test_tools::assertion_result is_derivative(const Function& slope, const Function& function) {
    const double step = is_single ? 0x1p-10 : 0x1p-18;
    const Operands start = *this;
    const auto value_at = [&](double distance) {
      move(distance);
      const double value = function();
      *this = start;
      return value;
    };
    const double found = slope();
    const double ahead = value_at(step);
    const double expected = (ahead - value_at(-step)) / (2 * step);
    boost::test_tools::assertion_result result =
        std::abs(found - expected) <= (is_single ? 5e-3 : 1e-6) * (std::abs(expected) + std::abs(ahead)) &&
        expected != 0;
    result.message() << found << " against differences of " << expected;
    return result;
  }

  std::uint64_t seed_ = 10;
};

}  // namespace test

// For a test that has Operands `f`.
#define CHECK_DERIVATIVE(...) BOOST_TEST(f.agree([&] { return f(__VA_ARGS__); }))
#define CHECK_SCALAR_DERIVATIVE(...) \
  BOOST_TEST(f.agree([&] { return la::Scalar<la::Real<T>>(real((__VA_ARGS__) * (__VA_ARGS__))); }))
