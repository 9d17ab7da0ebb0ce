#include "spectra/references.hpp"

BOOST_AUTO_TEST_SUITE(exponentials)

namespace {

/// exp(factor * line_laplacian(size)) * v, from its sines.
Reference by_modes(Number factor, const Reference& v) {
  const double angle = std::numbers::pi / static_cast<double>(v.rows() + 1);
  const Eigen::VectorXd k = Eigen::VectorXd::LinSpaced(v.rows(), 1, static_cast<double>(v.rows()));
  const Reference modes =
      ((angle * k * k.transpose()).array().sin() * std::sqrt(2 * angle / std::numbers::pi)).cast<Number>();
  const Eigen::VectorXcd growth = (factor * (2 - 2 * (angle * k).array().cos())).exp();
  return modes * (growth.asDiagonal() * (modes * v));
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(diffusion_from_mild_to_stiff, T, Types) {
  const la::SparseMatrix<T> a = la::cast<T>(line_laplacian(300));
  const Reference rv = Of<T>::random(300, 2);
  for (const double t : {-2.0, 0.5, 64.0, 65536.0})
    BOOST_TEST(close(host(expm(-t * a) * Of<T>::matrix(rv)), by_modes(-t, rv), accuracy<T> / 100));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(waves_keep_their_norm, T, ComplexTypes) {
  const Reference rv = Of<T>::random(300);
  const auto evolution = expm(T(0, -100) * la::cast<T>(line_laplacian(300)));
  BOOST_TEST(close(host(evolution * Of<T>::vector(rv)), by_modes({0, -100}, rv), accuracy<T> / 100));
  BOOST_TEST(close(host(adjoint(evolution) * Of<T>::vector(rv)), by_modes({0, 100}, rv), accuracy<T> / 100));
}

BOOST_AUTO_TEST_CASE(small_cases_with_known_answers) {
  const auto a = Of<double>::sparse(known({{0, 1}, {-1, 0}}));
  const la::Vector<double> v{1, 0};
  BOOST_TEST(close(host(expm(-30 * a) * v), column({0.154251, -0.988032}), 1e-6));
  BOOST_TEST(matches(expm(0 * a) * v, column({1, 0})));
  BOOST_TEST(matches(expm(a) * la::Vector<double>(2), column({0, 0})));
  BOOST_TEST(matches(expm(la::Matrix<double>{{0, 0}, {5, 0}}) * v, column({1, 5})));
  BOOST_TEST(
      close(host(expm(la::Matrix<double>{{-600}}) * la::Vector<double>{1}), column({std::exp(-600)}), 1e-11));
  BOOST_TEST(throws<la::Error>([] { eval(expm(la::Matrix<double>{{800}}) * la::Vector<double>{1}); },
                               "beyond the range"));
  BOOST_TEST(throws<la::ShapeError>([] { expm(la::Matrix<double>(2, 3)); }, "must be square"));
  BOOST_TEST(throws<la::ConvergenceError>(
      [] { eval(expm(Number(0, 1e20) * line_laplacian(99)) * la::Vector<double>(99, 1)); }, "too large"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_dense_matrix_has_a_dense_exponential, T, Types) {
  const Reference identity = Reference::Identity(120, 120);
  const la::Matrix<T> d = la::cast<T>(line_laplacian(120));
  const la::Matrix<T> u = expm(-3 * d);
  BOOST_TEST(close(host(u), by_modes(-3, identity), accuracy<T> / 100));
  BOOST_TEST(close(host(expm(d) * expm(-d)), identity, accuracy<T>));
  const Reference rv = Of<T>::random(120);
  BOOST_TEST(close(host(adjoint(expm(-d)) * Of<T>::vector(rv)), by_modes(-1, rv), accuracy<T> / 100));
}

BOOST_AUTO_TEST_CASE(a_precise_vector_stays_precise) {
  const la::SparseMatrix<float> a = la::cast<float>(line_laplacian(150));
  const Reference rv = Of<Number>::random(150);
  BOOST_TEST(close(host(expm(-a) * Of<Number>::vector(rv)), by_modes(-1, rv), 1e-12));
  BOOST_TEST(close(host(transpose(expm(-a)) * Of<Number>::vector(rv)), by_modes(-1, rv), 1e-12));
}

BOOST_AUTO_TEST_CASE(slow_rates_and_small_units_count) {
  const la::Vector<double> ones{1, 1};
  BOOST_TEST(
      close(host(expm(la::Matrix<double>{{-1, 0}, {0, -1e16}}) * ones), column({std::exp(-1), 0}), 1e-13));
  const la::Matrix<double> turned = expm(la::Matrix<double>{{0, 1e-8}, {-1e8, 0}});
  BOOST_TEST(std::abs(turned(0, 0) - std::cos(1)) < 1e-13);
  BOOST_TEST(std::abs(turned(0, 1) - 1e-8 * std::sin(1)) < 1e-21);
}

BOOST_AUTO_TEST_SUITE_END()
