#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(matrix_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_times_dense_in_every_layout, T, Types) {
  const Reference ra = Of<T>::random(40, 30, 0.2);
  const auto a = Of<T>::sparse(ra);
  const T alpha = number<T>(0.5, 2);
  for (const la::Index width : {0, 1, 3, 37}) {
    const Reference rb = Of<T>::random(30, width);
    const Reference rc = Of<T>::random(40, width);
    const Reference product = Number(alpha) * ra * rb;
    for (const la::Layout b_layout : layouts) {
      for (const la::Layout c_layout : layouts) {
        const auto b = Of<T>::matrix(rb, b_layout);
        auto c = Of<T>::matrix(rc, c_layout);
        auto t = Of<T>::matrix(rc.transpose(), c_layout);
        BOOST_TEST(matches(adjoint(c) * a, Reference(rc.adjoint() * ra)));
        BOOST_TEST(matches(adjoint(a) * c - b, Reference(ra.adjoint() * rc - rb)));
        BOOST_TEST(matches(c = alpha * a * b + 3 * c, Reference(product + 3.0 * rc)));
        BOOST_TEST(matches(t = alpha * transpose(a * b) + 3 * t,
                           Reference(Reference(product + 3.0 * rc).transpose())));
        c = c * test::nan;
        BOOST_TEST(matches(c = alpha * a * b, product));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(padding_is_left_alone, T, Types) {
  const auto a = Of<T>::sparse(known({{1, 0, 2}, {0, 3, 0}, {4, 0, 5}}));
  for (const la::Layout layout : layouts) {
    la::Vector<T> input(20, number<T>(test::nan));
    la::Vector<T> output(20, number<T>(test::nan));
    auto x = la::wrap(input.data() + 1, 3, 2, layout, 5);
    auto y = la::wrap(output.data() + 3, 3, 2, layout, 5);
    x = la::Matrix<T>{{1, 10}, {2, 20}, {3, 30}};
    BOOST_TEST(matches(y = a * x, known({{7, 70}, {6, 60}, {19, 190}})));
    BOOST_TEST(matches(y = la::Matrix<T>(a) * x, known({{7, 70}, {6, 60}, {19, 190}})));
    BOOST_TEST(matches(sum(output == output), 6));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_products, T, Types) {
  const Reference rp = Of<T>::random(9, 7);
  const Reference rq = Of<T>::random(7, 9);
  const Reference rs = Of<T>::random(9, 9, 0.3);
  const auto s = Of<T>::sparse(rs);
  const Reference product = rp * rq;
  for (const la::Layout left : layouts) {
    for (const la::Layout right : layouts) {
      const auto p = Of<T>::matrix(rp, left);
      const auto q = Of<T>::matrix(rq, right);
      la::Matrix<T> c(p * q, right);
      BOOST_TEST(matches(c, product));
      BOOST_TEST(matches(c = adjoint(q) * adjoint(p) - 2 * c, Reference(product.adjoint() - 2.0 * product)));
      BOOST_TEST(matches(c = conj(p) * q, Reference(rp.conjugate() * rq)));
      BOOST_TEST(matches(c = s * p * q * s, Reference(rs * product * rs)));
      BOOST_TEST(matches(c = c * c, Reference(Reference(rs * product * rs) * rs * product * rs)));
      BOOST_TEST(matches(p.col(1) * adjoint(q.row(2)), Reference(rp.col(1) * rq.row(2).conjugate())));
      BOOST_TEST(matches(adjoint(p.col(1)) * p, Reference(rp.col(1).adjoint() * rp)));
      BOOST_TEST(matches(p(la::all, la::range(0, 0)) * q(la::range(0, 0), la::all) + s, rs));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_plus_dense, T, Types) {
  const auto a = Of<T>::sparse(known({{1, 0, 2}, {0, 3, 0}, {4, 0, 5}}));
  const Reference rs = Of<T>::random(70, 130, 0.1);
  const Reference rd = Of<T>::random(130, 70);
  const auto s = Of<T>::sparse(rs);
  for (const la::Layout d_layout : layouts) {
    for (const la::Layout e_layout : layouts) {
      la::Matrix<T> e(0, 0, e_layout);
      BOOST_TEST(matches(e = Of<T>::matrix(Reference::Ones(3, 3), d_layout) - a,
                         known({{0, 1, -1}, {1, -2, 1}, {-3, 1, -4}})));
      auto d = Of<T>::matrix(rd, d_layout);
      BOOST_TEST(matches(e = 2 * adjoint(s) + d / 2, Reference(2.0 * rs.adjoint() + rd / 2.0)));
      BOOST_TEST(matches(e = s, rs));
      BOOST_TEST(cost_of([&] { d += transpose(s); }).launches == 1);
      BOOST_TEST(matches(d, Reference(rd + rs.transpose())));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_known_answers, T, Types) {
  const Reference ra = known({{1, 0, 2}, {0, 3, 0}, {4, 0, 5}});
  auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(known({{0, 1, 0}, {1, 0, 0}, {0, 0, 1}}));
  auto c = Of<T>::sparse(known({{1, 0, 0}, {0, 0, 1}, {0, 0, 0}}));
  BOOST_TEST(matches(c = 2 * a * b + 3 * c, known({{3, 2, 4}, {6, 0, 3}, {0, 8, 10}})));
  BOOST_TEST(c.nnz() == 7);
  BOOST_TEST(matches(a * la::SparseMatrix<T>(3, 0), Reference(3, 0)));
  BOOST_TEST(matches(a({2, 0, 2}, {2, 0, 0}), known({{5, 4, 4}, {2, 1, 1}, {5, 4, 4}})));
  BOOST_TEST(matches(a({}, {0, 1}), Reference(0, 2)));
  BOOST_TEST(matches(a({2}, {0}), known({{4}})));
  BOOST_TEST(matches(la::Matrix<T>(a({0, 1, 2}, {0, 1, 2})), ra));
  BOOST_TEST(throws<la::IndexError>([&] { c = a({3}, {0}); }, "row index 3"));
  BOOST_TEST(c.nnz() == 7);
  BOOST_TEST(matches(a = a * a, known({{9, 0, 12}, {0, 9, 0}, {24, 0, 33}})));
  a = Of<T>::sparse(ra);
  a += b;
  BOOST_TEST(matches(a, known({{1, 1, 2}, {1, 3, 0}, {4, 0, 6}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(structure_ignores_values, T, Types) {
  const auto a = Of<T>::sparse(known({{1, 1}, {0, 0}}));
  const auto b = Of<T>::sparse(known({{1, 0}, {-1, 0}}));
  BOOST_TEST(eval(a - a).nnz() == 2);
  BOOST_TEST(eval(a * b).nnz() == 1);
  BOOST_TEST(eval(a + 0 * b).nnz() == 3);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(nested_sparse_results, T, Types) {
  const Reference ra = Of<T>::random(40, 40, 0.1);
  const Reference rb = Of<T>::random(40, 40, 0.1);
  const Reference rp = Of<T>::random(40, 25, 0.1);
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const auto p = Of<T>::sparse(rp);
  const T alpha = number<T>(2, -1);
  const la::Scalar<T> on_device = alpha;
  const Number ralpha = alpha;
  BOOST_TEST(matches(adjoint(p) * a * p, Reference(rp.adjoint() * ra * rp)));
  BOOST_TEST(
      matches(adjoint((alpha * a) * conj(on_device * (a + b))),
              Reference(Reference(std::norm(ralpha) * ra * Reference(ra + rb).conjugate()).adjoint())));
  BOOST_TEST(matches(a + b - transpose(a) + a * b + b / on_device - a + b,
                     Reference(2.0 * rb - ra.transpose() + ra * rb + rb / ralpha)));
  BOOST_TEST(matches(a * b + la::Matrix<T>(b), Reference(ra * rb + rb)));
  la::SparseMatrix<T> t = adjoint(p);
  BOOST_TEST(matches(t = transpose(p), Reference(rp.transpose())));
  BOOST_TEST(matches(t = transpose(t), rp));
  BOOST_TEST(
      matches(blockdiag(p, la::SparseMatrix<T>(0, 2), la::Matrix<T>{{1, 2}}, adjoint(p), la::Vector<T>{3, 4},
                        la::Matrix<T>(1, 0)),
              joined({rp, Reference(0, 2), known({{1, 2}}), rp.adjoint(), column({3, 4}), Reference(1, 0)})));
}

BOOST_AUTO_TEST_SUITE_END()
