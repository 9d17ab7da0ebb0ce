// Generators, reductions of rows and semiring products inside the kernel of their statement.
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(computed_inputs, OwnKernels)

namespace {

la::Index launches_of(const std::function<void()>& statement) {
  statement();
  return cost_of(statement).launches;
}

Reference min_plus_of(const SparseReference& a, const Reference& x) {
  Reference result = Reference::Constant(a.rows(), x.cols(), infinity);
  for (la::Index row = 0; row < a.rows(); ++row) {
    for (SparseReference::InnerIterator entry(a, row); entry; ++entry)
      result.row(row) = result.row(row)
                            .real()
                            .cwiseMin((x.row(entry.col()).real().array() + entry.value().real()).matrix())
                            .cast<Number>();
  }
  return result;
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(generators_are_not_stored, T, Types) {
  for (const la::Index n : {1, 3000}) {
    const Reference rx = Of<T>::random(n);
    const auto x = Of<T>::vector(rx);
    const Reference noise = host(la::random_normal<T>(n, 7));
    const Reference ramp =
        n == 1 ? column({0}) : Reference(Eigen::VectorXd::LinSpaced(n, 0, 2).cast<Number>());
    la::Vector<T> y(n);
    BOOST_TEST(launches_of([&] { y = x + 2 * la::random_normal<T>(n, 7) - sin(la::linspace<T>(0, 2, n)); }) ==
               1);
    BOOST_TEST(
        close(host(y).array() + 10.0, (rx + 2 * noise).array() - ramp.array().sin() + 10.0, 30 * epsilon<T>));
    BOOST_TEST(launches_of([&] { y = x - la::random_normal<T>(n, 7); }) == 1);
    BOOST_TEST(launches_of([&] { norm(la::random_normal<T>(n, 7)); }) == 1);
    BOOST_TEST(matches(norm(la::random_normal<T>(n, 7)), noise.norm()));
  }
  for (const la::Layout layout : layouts) {
    const Reference rd = Of<T>::random(37, 21);
    auto d = Of<T>::matrix(rd, layout);
    BOOST_TEST(launches_of([&] { d += la::random_uniform<T>(37, 21, 3); }) == 1);
    BOOST_TEST(matches(d, rd + 2 * host(la::random_uniform<T>(37, 21, 3))));
  }
}

BOOST_AUTO_TEST_CASE(a_computed_input_rounds_as_a_stored_one_and_may_be_one_of_many) {
  const auto noise = [](int seed) { return la::random_normal<float>(500, seed); };
  const la::Vector<double> zeros(500);
  BOOST_TEST(close(host(zeros + noise(1)), host(noise(1)), 0));
  Reference total = Reference::Zero(500, 1);
  for (int seed = 1; seed <= 6; ++seed) total += host(noise(seed));
  BOOST_TEST(matches(zeros + noise(1) + noise(2) + noise(3) + noise(4) + noise(5) + noise(6), total));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_of_rows_finish_in_their_statement, T, Types) {
  for (const auto [rows, cols, launches] : {std::array{300, 6, 1}, std::array{40, 90, 2}}) {
    const Reference rd = Of<T>::random(rows, cols);
    const Reference rx = Of<T>::random(rows);
    const auto a = Of<T>::sparse(rd);
    const auto x = Of<T>::vector(rx);
    la::Vector<T> y(rows);
    BOOST_TEST(launches_of([&] { y = divide(x, 1 + row_norms(a)); }) == launches);
    BOOST_TEST(matches(y, rx.array() / (1 + rd.rowwise().norm().array()).template cast<Number>()));
    BOOST_TEST(launches_of([&] { max(row_norms(a)); }) == launches);
    BOOST_TEST(matches(max(row_norms(a)), rd.rowwise().norm().maxCoeff()));

    auto d = Of<T>::matrix(rd);
    d.col(0) = x + col_norms(transpose(d));
    BOOST_TEST(matches(d.col(0), rx + rd.rowwise().norm().template cast<Number>()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_semiring_product_finishes_in_its_statement, T, RealTypes) {
  for (const Entries& entries : {stencil(30), power_law(3000)}) {
    Pair<T> a(entries);
    const la::Index n = a.matrix.rows();
    const Reference rx = Of<T>::random(n);
    const Reference reached = min_plus_of(a.reference, rx);
    const Reference least = rx.real().cwiseMin(reached.real()).template cast<Number>();
    for (const la::Format format : {la::Format::csr, la::Format::sliced}) {
      a.matrix.set_format(format);
      auto x = Of<T>::vector(rx);
      la::Vector<T> y(n);
      BOOST_TEST(launches_of([&] { y = minimum(x, product(a.matrix, x, la::min_plus)); }) == 1);
      BOOST_TEST(matches(y, least));
      BOOST_TEST(launches_of([&] { y = where(x > 0, 2 * x, product(a.matrix, x, la::min_plus) - x); }) == 1);
      BOOST_TEST(matches(y, (rx.real().array() > 0).select(2 * rx, reached - rx)));
      BOOST_TEST(matches(exp(minimum(x, product(a.matrix, x, la::min_plus))), least.array().exp()));
      BOOST_TEST(count(product(a.matrix, x, la::min_plus) < x) ==
                 (reached.real().template cast<T>().array() < rx.real().template cast<T>().array()).count());
      x = minimum(x, product(a.matrix, x, la::min_plus));
      BOOST_TEST(matches(x, least));
    }
    const Reference rd = Of<T>::random(n, 3);
    const auto d = Of<T>::matrix(rd);
    la::Matrix<T> e(n, 3);
    BOOST_TEST(launches_of([&] { e = minimum(d, product(a.matrix, d, la::min_plus)); }) == 1);
    BOOST_TEST(matches(e, rd.real().cwiseMin(min_plus_of(a.reference, rd).real()).template cast<Number>()));
  }
}

BOOST_AUTO_TEST_SUITE_END()
