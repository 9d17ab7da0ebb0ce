#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(vector_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(known_answers, T, Types) {
  for (const la::Format format : formats) {
    const auto make_a = [&] {
      auto a = Of<T>::sparse(known({{1, 0, 2}, {0, 3, 0}, {4, 0, 5}}));
      a.set_format(format);
      return a;
    };
    const auto a = make_a();
    la::Vector<T> x{1, 2, 3};
    const Reference product = column({7, 6, 19});
    la::Vector<T> y(3, number<T>(test::nan));
    BOOST_TEST(matches(y = a * x, product));
    y = la::Vector<T>(3, number<T>(test::nan));
    BOOST_TEST(matches(y = a * x + 0 * y, product));
    y = la::Vector<T>(3, 1);
    BOOST_TEST(matches(y = 2 * a * x + 3 * y, column({17, 15, 41})));
    BOOST_TEST(matches(la::SparseMatrix<T>(3, 3) * x, column({0, 0, 0})));
    BOOST_TEST(matches(la::SparseMatrix<T>(2, 0) * la::Vector<T>() + 1, column({1, 1})));
    BOOST_TEST(matches(la::SparseMatrix<T>() * la::Vector<T>(), Reference(0, 1)));

    const auto kept = 2 * (make_a() * x);
    BOOST_TEST(matches(y = kept, column({14, 12, 38})));
    BOOST_TEST(matches(x = a * x, product));
    BOOST_TEST(matches(y = kept, column({90, 36, 246})));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(conjugation, T, ComplexTypes) {
  const Number i(0, 1);
  for (const la::Format format : formats) {
    auto z = Of<T>::sparse(known({{1.0 + i, 2.0 * i}, {0, 3}}));
    z.set_format(format);
    const auto x = Of<T>::vector(column({1, i}));
    BOOST_TEST(matches(z * x, column({-1.0 + i, 3.0 * i})));
    BOOST_TEST(matches(transpose(z) * x, column({1.0 + i, 5.0 * i})));
    BOOST_TEST(matches(adjoint(z) * x, column({1.0 - i, i})));
    BOOST_TEST(matches(conj(i * z * x), column({-1.0 + i, -3})));
  }
}

template <class T>
struct Operands {
  Reference ra = Of<T>::random(70, 50, 0.2);
  Reference rb = Of<T>::random(70, 50, 0.1);
  Reference rc = Of<T>::random(50, 50, 0.1);
  Reference rd = Of<T>::random(70, 50);
  Reference rx = Of<T>::random(50);
  Reference ry = Of<T>::random(70);
  Reference rw = Of<T>::random(70);
  la::SparseMatrix<T> a = Of<T>::sparse(ra);
  la::SparseMatrix<T> b = Of<T>::sparse(rb);
  la::SparseMatrix<T> c = Of<T>::sparse(rc);
  la::Matrix<T> d = Of<T>::matrix(rd);
  la::Vector<T> x = Of<T>::vector(rx);
  la::Vector<T> y = Of<T>::vector(ry);
  la::Vector<T> w = Of<T>::vector(rw);
  T alpha = number<T>(0.75, -0.5);
  Number ralpha = alpha;
  Reference ax = ra * rx;
  Reference bx = rb * rx;
};

BOOST_AUTO_TEST_CASE_TEMPLATE(nested_products, T, Types) {
  auto [ra, rb, rc, rd, rx, ry, rw, a, b, c, d, x, y, w, alpha, ralpha, ax, bx] = Operands<T>();
  BOOST_TEST(matches(y - a * x, Reference(ry - ax)));
  BOOST_TEST(matches(alpha * a * x - b * x / 2 + y, Reference(ralpha * ax - bx / 2.0 + ry)));
  BOOST_TEST(matches((a - 2 * b + d) * x, Reference(ax - 2.0 * bx + rd * rx)));
  BOOST_TEST(matches(a * c * (x + 1), Reference(ra * rc * Reference(rx.array() + 1))));
  BOOST_TEST(
      matches(adjoint(alpha * a * c + b) * y, Reference(Reference(ralpha * ra * rc + rb).adjoint() * ry)));
  BOOST_TEST(matches(conj(a) * conj(x), Reference(ax.conjugate())));
  BOOST_TEST(matches(adjoint(y) * a, Reference(ry.adjoint() * ra)));
  BOOST_TEST(matches(adjoint(d) * y, Reference(rd.adjoint() * ry)));
  BOOST_TEST(matches(a * d.row(3), Reference(ra * rd.row(3).transpose())));
  BOOST_TEST(matches(transpose(a) * d.col(3), Reference(ra.transpose() * rd.col(3))));
  BOOST_TEST(
      matches(y + w + y + w + a * x + y - w + 1, Reference(Reference(3.0 * ry + rw + ax).array() + 1)));
  BOOST_TEST(matches(a(la::range(0, 70, 7), la::all) * x, Reference(ax(Eigen::seq(0, 69, 7), 0))));
  d.col(1) = a * x + 2 * y;
  BOOST_TEST(matches(d.col(1), Reference(ax + 2.0 * ry)));
  BOOST_TEST(matches(x = a * x, ax));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scalings_and_device_coefficients, T, Types) {
  auto [ra, rb, rc, rd, rx, ry, rw, a, b, c, d, x, y, w, alpha, ralpha, ax, bx] = Operands<T>();
  const auto times_w = [&weights = rw](const Reference& v) { return Reference(weights.cwiseProduct(v)); };
  const la::Scalar<T> s = alpha;
  const la::Scalar<la::Real<T>> t = 4;
  BOOST_TEST(matches(y + alpha * hadamard(w, y - a * x), Reference(ry + ralpha * times_w(ry - ax))));
  BOOST_TEST(matches(hadamard(a * x + b * x, 2 * w) + a * x, Reference(2.0 * times_w(ax + bx) + ax)));
  BOOST_TEST(matches(hadamard(w, a * x) - hadamard(b * x, w) + b * x, Reference(times_w(ax - bx) + bx)));
  BOOST_TEST(
      matches(hadamard(w, y + y + y + a * x) + y + w + y, Reference(times_w(3.0 * ry + ax) + 2.0 * ry + rw)));
  BOOST_TEST(matches(s * (a * x) / t - y / s + t,
                     Reference(Reference(ralpha * ax / 4.0 - ry / ralpha).array() + 4)));
  BOOST_TEST(
      matches(conj(s * (s * y + d * x)), Reference(Reference(ralpha * (ralpha * ry + rd * rx)).conjugate())));
  y += s * w;
  y /= t;
  BOOST_TEST(matches(y, Reference((ry + ralpha * rw) / 4.0)));
  BOOST_TEST((eval(la::Vector<T>{49} / 49)(0) == T{1}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions, T, Types) {
  auto [ra, rb, rc, rd, rx, ry, rw, a, b, c, d, x, y, w, alpha, ralpha, ax, bx] = Operands<T>();
  const auto inner = [](const Reference& u, const Reference& v) {
    return u.conjugate().cwiseProduct(v).sum();
  };
  const auto near = [](const auto& actual, Number expected) {
    return std::abs(Number(actual.value()) - expected) < 2000 * epsilon<T>;
  };
  BOOST_TEST(near(dot(y, a * x), inner(ry, ax)));
  BOOST_TEST(near(dot(a * x + b * x, y), inner(ax + bx, ry)));
  BOOST_TEST(near(dot(2 * y, d * x), inner(2.0 * ry, rd * rx)));
  BOOST_TEST(near(dot(d, a), inner(rd, ra)));
  BOOST_TEST(near(dot(a, b), inner(ra, rb)));
  BOOST_TEST(near(sum(y - a * x), Reference(ry - ax).sum()));
  BOOST_TEST(near(sum(adjoint(a)), std::conj(ra.sum())));
  BOOST_TEST(matches(norm(y - a * x), Reference(ry - ax).norm()));
  BOOST_TEST(matches(norm(a + d), Reference(ra + rd).norm()));
  BOOST_TEST(matches(norm(a - b), Reference(ra - rb).norm()));
  BOOST_TEST(matches(norm(a * x, la::Norm::one), ax.cwiseAbs().sum()));
  BOOST_TEST(matches(norm(a * x, la::Norm::inf), ax.cwiseAbs().maxCoeff()));
  BOOST_TEST(matches(norm(a, la::Norm::one), ra.cwiseAbs().colwise().sum().maxCoeff()));
  BOOST_TEST(matches(norm(d, la::Norm::inf), rd.cwiseAbs().rowwise().sum().maxCoeff()));
  BOOST_TEST(matches(max(real(d)), rd.real().maxCoeff()));
  BOOST_TEST(matches(min(real(a * x)), ax.real().minCoeff()));
  BOOST_TEST(matches(min(abs(a)), 0));
  BOOST_TEST(matches(row_sums(a + d), Reference(Reference(ra + rd).rowwise().sum())));
  BOOST_TEST(matches(transpose(col_sums(a)), Reference(ra.colwise().sum())));
  BOOST_TEST(matches(norm(la::Vector<T>()), 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_at_the_extremes, T, RealTypes) {
  for (const T scale : {std::numeric_limits<T>::max() / 8, std::numeric_limits<T>::min()}) {
    BOOST_TEST(matches(norm(la::Vector<T>{3 * scale, -4 * scale}), 5.0 * scale));
  }
  const la::Vector<T> with_nan{1, number<T>(test::nan), 3};
  for (const T result : {max(with_nan).value(), min(with_nan).value(), norm(with_nan).value(),
                         norm(with_nan, la::Norm::inf).value()})
    BOOST_TEST(std::isnan(result));
  BOOST_TEST(matches(max(la::Vector<T>{-3, -2}), -2));
  BOOST_TEST(matches(sum(la::Vector<T>(3'000'001, 1)), 3'000'001));
  BOOST_TEST(throws<la::ShapeError>([] { max(la::Vector<T>()); }, "no elements"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(mixed_types, R, RealTypes) {
  using Z = std::complex<R>;
  const Operands<R> re;
  const Operands<Z> z;
  const Number i(0, 1);
  BOOST_TEST(matches(re.a * z.x + re.y, Reference(re.ra * z.rx + re.ry)));
  BOOST_TEST(matches(z.a * re.x - i * re.y, Reference(z.ra * re.rx - i * re.ry)));
  BOOST_TEST(matches(adjoint(re.a) * z.d, Reference(re.ra.adjoint() * z.rd)));
  BOOST_TEST(matches(re.d * z.x, Reference(re.rd * z.rx)));
  BOOST_TEST(matches(re.a + z.b, Reference(re.ra + z.rb)));
  BOOST_TEST(matches(re.a * z.c, Reference(re.ra * z.rc)));
  BOOST_TEST(matches(re.a + z.d, Reference(re.ra + z.rd)));
  const double shift = 100;  // So that the sum, whose terms may cancel, is judged on their scale.
  BOOST_TEST(matches(la::Scalar<Z>(dot(re.y, z.y) + shift), re.ry.cwiseProduct(z.ry).sum() + shift));
  BOOST_TEST(matches(la::Vector<Z>(re.a * re.x), re.ax));
  BOOST_TEST(matches(la::SparseMatrix<Z>(transpose(re.a)), Reference(re.ra.transpose())));

  const Operands<double> wide;
  BOOST_TEST(matches(re.a * wide.x, Reference(re.ra * wide.rx)));
  BOOST_TEST(matches(la::cast<float>(wide.a * wide.x), wide.ax));
  static_assert(std::is_same_v<typename decltype(2.0 * re.x)::value_type, R>);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(overlapping_views, T, Types) {
  const Reference start = Of<T>::random(5000);
  la::Vector<T> x = Of<T>::vector(start);
  x(la::range(1, 5000)) = 2 * x(la::range(0, 4999));
  BOOST_TEST(matches(x(la::range(1, 5000)), Reference(2.0 * start.topRows(4999))));
  x = Of<T>::vector(start);
  x = abs(x(la::range(4999, -1, -1)));
  BOOST_TEST(matches(x, Reference(start.reverse().cwiseAbs())));
  la::Vector<T> small{1, 2, 3};
  BOOST_TEST(matches(small = small({2, 0, 1}), column({3, 1, 2})));

  const Reference rd = Of<T>::random(60, 60);
  la::Matrix<T> d = Of<T>::matrix(rd);
  BOOST_TEST(matches(d = transpose(d) + d, Reference(rd.transpose() + rd)));
  // Interleaved views share no element, so they need no temporary.
  BOOST_TEST(cost_of([&] { d.col(0) = d.col(1) + d.col(0); }).allocations == 0);
  BOOST_TEST(cost_of([&] { x(la::range(0, 5000, 2)) = x(la::range(1, 5000, 2)); }).allocations == 0);
}

BOOST_AUTO_TEST_CASE(a_refused_statement_changes_nothing) {
  const auto a = Of<double>::sparse(Of<double>::random(3, 2));
  la::Vector<double> y{1, 2, 3};
  BOOST_TEST(throws<la::ShapeError>([&] { y = a * y; }, "a 3 x 2 matrix can't multiply a vector of size 3"));
  BOOST_TEST(throws<la::ShapeError>([&] { y += la::Vector<double>(2); }, "size 3 and a vector of size 2"));
  BOOST_TEST(throws<la::ShapeError>([&] { y = y + 0 * (a * y); }, "product"));
  BOOST_TEST(throws<la::IndexError>([&] { y = y({0, 3, 1}); }, "index 3"));
  BOOST_TEST(matches(y, column({1, 2, 3})));
}

BOOST_AUTO_TEST_SUITE_END()
