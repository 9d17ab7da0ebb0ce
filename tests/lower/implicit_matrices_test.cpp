// Matrices that a statement uses without forming them.
#include <unsupported/Eigen/KroneckerProduct>

#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(implicit_matrices)

namespace {

la::Index peak_bytes_of(const std::function<void()>& work) {
  const la::Index before = device().counters.peak_bytes = device().counters.live_bytes.load();
  work();
  return device().counters.peak_bytes - before;
}

/// From both sides, transposed or not, and with one column or several in either layout.
template <class T, class E>
void check_products(const E& matrix, const Reference& expected) {
  const Reference v = Of<T>::random(expected.cols());
  const Reference w = Of<T>::random(expected.rows());
  BOOST_TEST(matches(2 * matrix * Of<T>::vector(v) + Of<T>::vector(w), 2 * expected * v + w));
  BOOST_TEST(matches(adjoint(matrix) * Of<T>::vector(w), expected.adjoint() * w));
  const Reference right = Of<T>::random(expected.cols(), 3);
  const Reference left = Of<T>::random(2, expected.rows());
  for (const la::Layout layout : layouts) {
    BOOST_TEST(matches(matrix * Of<T>::matrix(right, layout), expected * right));
    BOOST_TEST(matches(Of<T>::matrix(left, layout) * matrix, left * expected));
  }
  BOOST_TEST(std::abs(host(sum(matrix))(0) - expected.sum()) <= 100 * epsilon<T> * expected.cwiseAbs().sum());
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(kronecker_products, T, Types) {
  const Reference a = Of<T>::random(4, 2, 0.7);
  const Reference b = Of<T>::random(3, 5, 0.6);
  const Reference c = Of<T>::random(2, 2);
  const auto sparse_a = Of<T>::sparse(a);
  const auto sparse_b = Of<T>::sparse(b);
  const Reference ab = Eigen::kroneckerProduct(a, b);
  const Reference ba = Eigen::kroneckerProduct(b, a);
  check_products<T>(kron(sparse_a, sparse_b) - kron(sparse_b, sparse_a), ab - ba);
  check_products<T>(kron(Of<T>::matrix(a), Of<T>::matrix(b), Of<T>::matrix(c)),
                    Eigen::kroneckerProduct(ab, c));
  la::Vector<T> x = Of<T>::vector(Of<T>::random(4));
  const Reference before = host(x);
  x = kron(Of<T>::sparse(c), Of<T>::matrix(c)) * x;
  BOOST_TEST(matches(x, Reference(Eigen::kroneckerProduct(c, c)) * before));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(centred_and_standardised_matrices, T, Types) {
  const Reference a = Of<T>::random(7, 5, 0.4);
  const Reference means = Of<T>::random(5);
  const Reference sizes = Of<T>::random(5).array() + 3;
  const Reference weights = Of<T>::random(7);
  const auto centred = Of<T>::sparse(a) - repeat_rows(Of<T>::vector(means), 7);
  const Reference expected = a - means.transpose().replicate(7, 1);
  check_products<T>(centred, expected);
  check_products<T>(
      hadamard(repeat_cols(Of<T>::vector(weights), 5), divide(centred, repeat_rows(Of<T>::vector(sizes), 7))),
      weights.asDiagonal() * expected * sizes.cwiseInverse().asDiagonal());
  BOOST_TEST(matches(transpose(centred) * centred * Of<T>::sparse(a.transpose()),
                     expected.transpose() * expected * a.transpose()));
}

BOOST_AUTO_TEST_CASE(memory_follows_the_operands, *boost::unit_test::fixture<OwnKernels>()) {
  constexpr la::Index size = 100'000;
  const la::Vector<double> ones(size, 1.0);
  const Mesh cross = Mesh::identity(size) + kron(sparse(ones), Mesh::identity(size)(0, la::all));
  const Mesh full = sparse(la::Matrix<double>(repeat_rows(ones(la::range(0, 300)), 300)));
  const auto centred = cross - repeat_rows(la::Vector<double>(col_means(cross)), size);
  BOOST_TEST(peak_bytes_of([&] {
               BOOST_TEST(matches(sum(cross * transpose(cross)), (size + 1.0) * (size + 1.0) + size - 1));
               BOOST_TEST(matches(max(kron(full, full) * ones(la::range(0, 90'000))), 90'000));
               BOOST_TEST(norm(transpose(centred) * (centred * repeat_cols(ones, 3))).value() < 1e-3);
               BOOST_TEST(norm(centred.row(3) - transpose(centred).col(3)).value() < 1e-12);
               BOOST_TEST(close(host(svds(centred, 1).values), column({1}), 1e-6));
             }) < 200 * size * 8);
}

BOOST_AUTO_TEST_CASE(large_means_cancel_in_single_precision) {
  // Less their means, the columns are orthogonal, with norms of 6, 4 and 2.
  const la::SparseMatrix<float> counts =
      sparse(la::Matrix<float>{{50003, 2, 1}, {50003, -2, -1}, {49997, 2, -1}, {49997, -2, 1}});
  const la::Vector<float> means{50000, 0, 0};
  BOOST_TEST(close(host(svds(counts - repeat_rows(means, 4), 2).values), column({6, 4}), 1e-6));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(both_sides_are_scaled_in_one_pass, T, Types) {
  const Reference r = Of<T>::random(6, 4, 0.6);
  const Reference l = Of<T>::random(6);
  const Reference c = Of<T>::random(4);
  la::SparseMatrix<T> a = Of<T>::sparse(r);
  const auto left = diagonal_matrix(Of<T>::vector(l));
  const auto right = diagonal_matrix(Of<T>::vector(c));
  const Reference expected = l.asDiagonal() * r * c.asDiagonal();
  const T factor = number<T>(2, 1);
  BOOST_TEST(matches(left * (a * right), expected));
  BOOST_TEST(matches(adjoint(factor * left * a * right), (Number(factor) * expected).adjoint()));
  BOOST_TEST(matches(conj(right) * adjoint(factor * left * a), (Number(factor) * expected).adjoint()));
  BOOST_TEST(matches(left * (left * a), l.asDiagonal() * (l.asDiagonal() * r)));
  BOOST_TEST(cost_of([&] { a = left * a * right; }).launches == 1);
  BOOST_TEST(matches(a, expected));
}

BOOST_AUTO_TEST_SUITE_END()
