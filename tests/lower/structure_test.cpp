#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(structure_statements)

namespace {

Reference kron_of(const Reference& a, const Reference& b) {
  return Reference::NullaryExpr(a.rows() * b.rows(), a.cols() * b.cols(), [&](la::Index i, la::Index j) {
    return a(i / b.rows(), j / b.cols()) * b(i % b.rows(), j % b.cols());
  });
}

Reference band_of(const Reference& a, la::Index lowest, la::Index highest) {
  return Reference::NullaryExpr(a.rows(), a.cols(), [&](la::Index i, la::Index j) {
    return j - i >= lowest && j - i <= highest ? a(i, j) : 0;
  });
}

la::Index nonzeros(const Reference& a) { return (a.array() != Number{}).count(); }

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_of_many_patterns, T, Types) {
  std::vector<Reference> r;
  std::vector<la::SparseMatrix<T>> m;
  for (const double density : {0.1, 0.3, 0.0, 1.0, 0.05, 0.2}) {
    r.push_back(Of<T>::random(45, 45, density));
    m.push_back(Of<T>::sparse(r.back()));
  }
  const la::Scalar<T> w = number<T>(1, 2);
  const Number rw = w.value();
  for (int round = 0; round < 3; ++round) {
    BOOST_TEST(matches(m[0] = m[1] - w * adjoint(m[4]) + m[2] + m[5] / 2 + conj(m[1]) + 0.5 * m[0],
                       r[0] = r[1] - rw * r[4].adjoint() + r[5] / 2.0 + r[1].conjugate() + 0.5 * r[0]));
    BOOST_TEST(matches(m[3] = m[4] - m[3] + real(m[1]), r[3] = r[4] - r[3] + r[1].real()));
    BOOST_TEST(matches(hadamard(m[1], transpose(m[5])), Reference(r[1].cwiseProduct(r[5].transpose()))));
  }
  BOOST_TEST(eval(hadamard(m[1], m[5])).nnz() == nonzeros(r[1].cwiseProduct(r[5])));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(triangles_and_diagonals, T, Types) {
  const Reference ra = Of<T>::random(20, 31, 0.4);
  const auto a = Of<T>::sparse(ra);
  auto d = Of<T>::matrix(ra, la::Layout::col_major);
  for (const la::Index k : {-40, -2, 0, 3, 40}) {
    BOOST_TEST(matches(tril(a, k), band_of(ra, -99, k)));
    BOOST_TEST(eval(tril(a, k)).nnz() == nonzeros(band_of(ra, -99, k)));
    BOOST_TEST(matches(triu(adjoint(2 * a), k), band_of(2.0 * ra.adjoint(), k, 99)));
    BOOST_TEST(matches(tril(adjoint(d), k) - triu(transpose(a), k),
                       Reference(band_of(ra.adjoint(), -99, k) - band_of(ra.transpose(), k, 99))));
  }
  BOOST_TEST(matches(diagonal(adjoint(a)), Reference(ra.diagonal().conjugate())));
  BOOST_TEST(matches(diagonal(a * adjoint(a)), Reference(Reference(ra * ra.adjoint()).diagonal())));
  d.col(0) = diagonal(d);
  BOOST_TEST(matches(d.col(0), Reference(ra.diagonal())));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(row_and_column_scaling, T, Types) {
  const Reference ra = Of<T>::random(20, 31, 0.4);
  const Reference ru = Of<T>::random(20);
  const Reference rv = Of<T>::random(31);
  auto a = Of<T>::sparse(ra);
  const auto u = Of<T>::vector(ru);
  const auto v = Of<T>::vector(rv);
  const Reference du = ru.col(0).asDiagonal();
  const Reference dv = rv.col(0).asDiagonal();
  BOOST_TEST(matches(diagonal_matrix(conj(u)), Reference(du.adjoint())));
  BOOST_TEST(matches(adjoint(diagonal_matrix(u) * a * diagonal_matrix(v)),
                     Reference(Reference(du * ra * dv).adjoint())));
  BOOST_TEST(matches(adjoint(diagonal_matrix(v)) * transpose(2 * a),
                     Reference(2.0 * dv.adjoint() * ra.transpose())));
  BOOST_TEST(matches(diagonal_matrix(u) * a * v, Reference(du * ra * rv)));
  BOOST_TEST(matches(la::Matrix<T>(a) * diagonal_matrix(v) + a, Reference(ra * dv + ra)));
  const Cost cost = cost_of([&] { a = diagonal_matrix(u) * a; });
  BOOST_TEST((cost.launches == 1 && cost.allocations == 0));
  BOOST_TEST(matches(a, Reference(du * ra)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(kronecker_products, T, Types) {
  const Reference ra = Of<T>::random(5, 4, 0.4);
  const Reference rb = Of<T>::random(3, 6, 0.5);
  const Reference rv = Of<T>::random(4);
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const auto v = Of<T>::vector(rv);
  BOOST_TEST(matches(kron(a, adjoint(b)), kron_of(ra, rb.adjoint())));
  BOOST_TEST(eval(kron(a, b)).nnz() == a.nnz() * b.nnz());
  BOOST_TEST(matches(kron(Of<T>::matrix(rb), real(a)), kron_of(rb, ra.real())));
  BOOST_TEST(matches(kron(adjoint(Of<T>::matrix(rb)), v), kron_of(rb.adjoint(), rv)));
  BOOST_TEST(matches(2 * kron(v, v), kron_of(2.0 * rv, rv)));
  BOOST_TEST(matches(kron(a, la::SparseMatrix<T>(0, 2)), Reference(0, 8)));
  const la::SparseMatrix<T> wide(1, 100'000);
  BOOST_TEST(throws<la::ShapeError>([&] { eval(kron(wide, wide)); }, "kron: the shape 1 x 10000000000"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(block_matrices, T, Types) {
  const Reference ra = Of<T>::random(6, 6, 0.4);
  const Reference rb = Of<T>::random(2, 6, 0.5);
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const auto d = Of<T>::matrix(rb);
  Reference saddle = Reference::Zero(8, 8);
  saddle.topRows(6) << 2.0 * ra, rb.adjoint();
  saddle.bottomLeftCorner(2, 6) = rb;
  BOOST_TEST(matches(la::block_matrix<2, 2>(2 * a, adjoint(b), b, 0), saddle));
  BOOST_TEST(matches(la::block_matrix<2, 2>(2 * a, adjoint(d), b, la::SparseMatrix<T>(2, 2)), saddle));
  BOOST_TEST(matches(la::block_matrix<2, 2>(2 * la::Matrix<T>(a), adjoint(d), d, 0), saddle));
  BOOST_TEST(matches(concat(2 * a, b), Reference(saddle.leftCols(6))));
  la::Vector<T> x{1, 2};
  BOOST_TEST(matches(x = concat(x, la::Vector<T>(), -x, la::Vector<float>{5}), column({1, 2, -1, -2, 5})));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(concat(a, transpose(b))); },
                                    "operand 1 has 2 columns, but its neighbours have 6"));
  BOOST_TEST(
      throws<la::ShapeError>([&] { eval(la::block_matrix<1, 2>(a, 0)); }, "block column 1 has only zeros"));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(la::block_matrix<2, 2>(a, 1, 0, a)); }, "only 0 can stand"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dropping_elements, T, Types) {
  const Reference ra = Of<T>::random(20, 31, 0.4);
  auto a = Of<T>::sparse(ra);
  for (const la::Layout layout : layouts) {
    const la::SparseMatrix<T> s = sparse(adjoint(Of<T>::matrix(ra, layout)));
    BOOST_TEST(s.nnz() == nonzeros(ra));
    BOOST_TEST(matches(s, Reference(ra.adjoint())));
  }
  BOOST_TEST(eval(prune(a - a)).nnz() == 0);
  BOOST_TEST(matches(prune(adjoint(a)), Reference(ra.adjoint())));
  a = prune(Of<T>::sparse(known({{0.25, -2, test::nan}, {0.5, 0, 1}})), 0.5);
  BOOST_TEST((a.to_csr().indices == std::vector<la::Index>{1, 2, 2}));
  BOOST_TEST(throws<la::Error>([&] { a = prune(a, -1); }, "tolerance is -1"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(assemblers, T, Types) {
  const la::Assembler<T> plan(2, 3, {2, 1, 2, 2}, {1, 3, 1, 2}, la::IndexBase::one);
  la::SparseMatrix<T> j = plan({1, 2, 3, 4});
  BOOST_TEST(matches(j, known({{0, 0, 2}, {4, 4, 0}})));
  const la::Vector<T> values{5, 6, 7, 8};
  const Cost cost = cost_of([&] { j = plan(values); });
  BOOST_TEST((cost.launches == 1 && cost.waits + cost.allocations + cost.analyses == 0));
  BOOST_TEST(matches(j, known({{0, 0, 6}, {12, 8, 0}})));
  BOOST_TEST(matches(plan(2 * values) - plan(std::vector<T>(4, 1)), known({{0, 0, 11}, {22, 15, 0}})));
  BOOST_TEST(throws<la::ShapeError>([&] { j = plan({1, 2, 3}); }, "4 positions, but there are 3 values"));
  BOOST_TEST(throws<la::IndexError>([] { la::Assembler<T>(2, 2, {0}, {2}); }, "column index 2"));
  BOOST_TEST(matches(la::Assembler<T>(1, 2, {}, {})(la::Vector<T>()), known({{0, 0}})));
}

BOOST_AUTO_TEST_SUITE_END()
