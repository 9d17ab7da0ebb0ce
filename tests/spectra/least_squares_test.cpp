#include "spectra/references.hpp"

BOOST_AUTO_TEST_SUITE(fitting)

BOOST_AUTO_TEST_CASE_TEMPLATE(any_shape_with_damping, T, Types) {
  const Reference ra = Of<T>::random(90, 30, 0.3);
  const Reference rb = Of<T>::random(90, 2);
  const Reference rc = Of<T>::random(30);
  const Reference normal = ra.adjoint() * ra;
  const auto a = Of<T>::sparse(ra);
  const double tolerance = 10 * accuracy<T>;
  BOOST_TEST(
      close(host(least_squares(a, Of<T>::matrix(rb))), inverse_of(normal) * ra.adjoint() * rb, tolerance));
  BOOST_TEST(
      close(host(least_squares(adjoint(a), Of<T>::vector(rc))), ra * inverse_of(normal) * rc, tolerance));
  const Reference damped = inverse_of(normal + 4.0 * Reference::Identity(30, 30)) * ra.adjoint();
  const auto kept = solver(a, la::lsmr({.damp = 2}));
  BOOST_TEST(close(host(solve(adjoint(kept), Of<T>::vector(rc))), damped.adjoint() * rc, tolerance));
  auto x = Of<T>::vector(rc);
  BOOST_TEST(kept.improve(x, Of<T>::vector(rb.col(0))).converged());
  BOOST_TEST(close(host(x), damped * rb.col(0), tolerance));
}

BOOST_AUTO_TEST_CASE(nothing_to_fit_and_too_little_rank) {
  using Vector = la::Vector<double>;
  const auto a = Of<double>::sparse(known({{1, 0}, {0, 1}, {0, 0}}));
  BOOST_TEST(matches(least_squares(a, Vector(3)), column({0, 0})));
  BOOST_TEST(matches(least_squares(a, Vector{0, 0, 5}), column({0, 0})));
  BOOST_TEST(matches(least_squares(a, Vector{1, 2, 0}), column({1, 2})));
  BOOST_TEST(matches(least_squares(la::SparseMatrix<double>(0, 2), Vector()), column({0, 0})));
  for (const double scale : {1.0, 1e-200, 1e200})
    BOOST_TEST(
        matches(least_squares(scale * Of<double>::sparse(Reference::Ones(3, 2)), scale * Vector{1, 2, 6}),
                column({1.5, 1.5})));
  BOOST_TEST(matches(least_squares(a, la::Vector<Number>{{0, 1}, 2, 3}), column({{0, 1}, 2})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(huge_rows_hide_nothing, T, Types) {
  const Reference plain = Reference(Of<T>::random(40, 40, 0.1)) + 8.0 * Reference::Identity(40, 40);
  const Reference expected = Of<T>::random(40);
  for (const la::Index step : {40, 2}) {
    for (const double weight : {1e3, 1e9, 1e30}) {
      Reference ra = plain;
      for (la::Index row = 0; row < 40; row += step) ra.row(row) *= weight;
      la::Vector<T> x(40);
      const bool converged =
          solver(Of<T>::sparse(ra), la::lsmr()).improve(x, Of<T>::vector(ra * expected)).converged();
      BOOST_TEST(converged);
      BOOST_TEST(close(host(x), expected, accuracy<T>));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_few_tiny_rows_are_no_reason_to_refuse) {
  Reference ra = Of<double>::random(90, 30, 0.3);
  ra.topRows(5) *= 1e-12;
  const Reference rb = Of<double>::random(90);
  BOOST_TEST(close(host(least_squares(Of<double>::sparse(ra), Of<double>::vector(rb))),
                   inverse_of(ra.adjoint() * ra) * ra.adjoint() * rb, 1e-6));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(iterations_scale_uneven_columns, T, Types) {
  const Reference ra = Of<T>::random(90, 30, 0.3);
  const Reference rb = Of<T>::random(90);
  const Eigen::VectorXcd units = Eigen::VectorXd::LinSpaced(30, -29, 29).unaryExpr([](double power) {
    return Number(std::exp2(power));
  });
  const auto kept = solver(Of<T>::sparse(ra * units.asDiagonal()), la::lsmr({.max_iterations = 100}));
  const Reference x = host(solve(kept, Of<T>::vector(rb)));
  BOOST_TEST(kept.report().method == "LSMR");
  BOOST_TEST(close(units.asDiagonal() * x, inverse_of(ra.adjoint() * ra) * ra.adjoint() * rb, accuracy<T>));
}

BOOST_AUTO_TEST_CASE(heavy_rows_that_disagree) {
  for (const double w : {1e4, 1e10, 1e100}) {
    const la::Matrix<double> a{{w, w}, {w, w}, {1, 0}, {0, 1}};
    BOOST_TEST(close(host(least_squares(a, la::Vector<double>{w, 3 * w, 3, 0})), column({2.5, -0.5}), 1e-7));
  }
}

BOOST_AUTO_TEST_CASE(operators_and_refusals) {
  const auto a = differences(40, false);
  const la::Vector<double> slopes(39, 1);
  const auto op = la::linear_operator<double>(
      39, 40, [&](const auto& x) { return a * x; }, [&](const auto& y) { return transpose(a) * y; });
  BOOST_TEST(close(host(least_squares(op, slopes)),
                   Eigen::VectorXd::LinSpaced(40, -19.5, 19.5).cast<Number>(), 1e-7));
  BOOST_TEST(throws<la::ConvergenceError>([&] { eval(least_squares(a, slopes, {.max_iterations = 3})); },
                                          "LSMR didn't converge"));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(least_squares(a, la::Vector<double>(40))); }, "39"));
  BOOST_TEST(throws<la::Error>([] { la::lsmr({.damp = -1}); }, "damp"));
}

BOOST_AUTO_TEST_SUITE_END()
