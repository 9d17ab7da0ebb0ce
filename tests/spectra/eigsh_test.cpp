#include "spectra/references.hpp"

BOOST_AUTO_TEST_SUITE(hermitian_eigenvalues_of)

using la::Which;

BOOST_AUTO_TEST_CASE_TEMPLATE(random_matrices, T, Types) {
  const Reference ra = dominant<T>(130, true, true);
  const Reference all = hermitian_eigenvalues(ra);
  const auto a = Of<T>::sparse(ra);
  const auto check = [&](const la::EigenOptions& options, la::Index first) {
    const auto [values, vectors, report] = eigsh(a, 4, options);
    BOOST_TEST(close(host(values), all.middleRows(first, 4), accuracy<T>));
    BOOST_TEST(close(ra * host(vectors), host(vectors) * host(values).asDiagonal(), 10 * accuracy<T>));
    BOOST_TEST(is_orthonormal(vectors));
    BOOST_TEST(report.converged());
  };
  check({}, 126);
  check({.which = Which::smallest}, 0);
  check({.which = Which::nearest, .shift = (all(90) + all(93)) / 2.0}, 90);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_pair_of_matrices, T, Types) {
  const Reference rk = dominant<T>(120, true);
  const Reference rm = dominant<T>(120, true);
  const Reference all = eigenvalues(inverse_of(rm) * rk).reverse();
  const auto check = [&](const la::EigenOptions& options, la::Index first) {
    const auto [values, vectors, report] = eigsh(Of<T>::sparse(rk), Of<T>::sparse(rm), 3, options);
    BOOST_TEST(close(host(values), all.middleRows(first, 3), accuracy<T>));
    BOOST_TEST(close(host(vectors).adjoint() * rm * host(vectors), Reference::Identity(3, 3), accuracy<T>));
  };
  check({}, 117);
  check({.which = Which::smallest}, 0);
  check({.which = Which::smallest, .preconditioner = la::jacobi()}, 0);
  check({.which = Which::nearest, .shift = (all(50) + all(52)).real() / 2}, 50);
}

BOOST_AUTO_TEST_CASE(repeated_values_come_as_often_as_they_occur) {
  const auto smallest = eigsh(laplacian(10), 4, {.which = Which::smallest});
  BOOST_TEST(close(host(smallest.values), column({0.162028, 0.398507, 0.398507, 0.634986}), 1e-5));
  BOOST_TEST(is_orthonormal(smallest.vectors));
  const la::SparseMatrix<double> copies = kron(la::SparseMatrix<double>::identity(4), line_laplacian(30));
  const double top = 2 + 2 * std::cos(std::numbers::pi / 31);
  BOOST_TEST(close(host(eigsh(copies, 4, {.rtol = 1e-6}).values), Reference::Constant(4, 1, top), 1e-7));
  BOOST_TEST(close(host(eigsh(-copies, 4, {.which = Which::largest_magnitude}).values),
                   Reference::Constant(4, 1, -top), 1e-7));
}

BOOST_AUTO_TEST_CASE(a_larger_grid_takes_multigrid_and_a_polynomial) {
  const auto a = laplacian(101);
  const Reference all = grid_eigenvalues(101);
  const auto smallest = eigsh(a, 6, {.which = Which::smallest});
  BOOST_TEST(close(host(smallest.values), all.topRows(6), 1e-9));
  BOOST_TEST(smallest.report.method == "LOBPCG with multigrid");
  BOOST_TEST(smallest.report.iterations < 50);
  const auto largest = eigsh(a, 3);
  BOOST_TEST(close(host(largest.values), all.bottomRows(3), 1e-9));
  BOOST_TEST(contains(largest.report.method, "polynomial"));
}

BOOST_AUTO_TEST_CASE(singular_and_indefinite_grids) {
  const double first = 2 - 2 * std::cos(std::numbers::pi / 50);
  const auto floating = eigsh(grid_of(free_line(50)), 3, {.which = Which::smallest});
  BOOST_TEST(close(host(floating.values), column({0, first, first}), 1e-8));
  BOOST_TEST(floating.report.method == "LOBPCG with multigrid");
  const auto lowered = eigsh(laplacian(46) - la::SparseMatrix<double>::identity(la::Index{46} * 46), 2,
                             {.which = Which::smallest});
  BOOST_TEST(close(host(lowered.values), grid_eigenvalues(46).topRows(2).array() - 1.0, 1e-8));
}

BOOST_AUTO_TEST_CASE(awkward_spectra) {
  BOOST_TEST(close(host(eigsh(line_laplacian(3), 2, {.which = Which::smallest}).values),
                   column({0.585786, 2}), 1e-6));
  BOOST_TEST(close(host(eigsh(line_laplacian(3), 3).values), column({0.585786, 2, 3.414214}), 1e-6));
  BOOST_TEST(close(host(eigsh(laplacian(9), 81).values), grid_eigenvalues(9), 1e-10));
  BOOST_TEST(eigsh(la::SparseMatrix<double>(), 0).values.size() == 0);
  for (const double value : {0.0, 1.0}) {
    for (const Which which : {Which::largest, Which::smallest, Which::nearest}) {
      const auto found = eigsh(value * la::SparseMatrix<double>::identity(200), 3, {.which = which});
      BOOST_TEST(close(host(found.values).array() + 1.0, Reference::Constant(3, 1, value + 1), 1e-12));
      BOOST_TEST(is_orthonormal(found.vectors));
    }
  }
  for (const la::Index size : {50, 500}) {
    const auto value = [&](double k) {
      return 2 - 2 * std::cos(k * std::numbers::pi / static_cast<double>(size));
    };
    BOOST_TEST(close(host(eigsh(free_line(size), 3, {.which = Which::nearest}).values),
                     column({0, value(1), value(2)}), 1e-7));
  }
  BOOST_TEST(close(host(eigsh(free_line(50), 1).values), column({3.996053}), 1e-6));
}

BOOST_AUTO_TEST_CASE(scales_and_penalties) {
  for (const double scale : {1e-100, 1e100}) {
    BOOST_TEST(close(host(eigsh(scale * laplacian(10), 2).values), scale * grid_eigenvalues(10).bottomRows(2),
                     1e-8));
    BOOST_TEST(close(host(eigsh(scale * laplacian(46), 2, {.which = Which::smallest}).values),
                     scale * grid_eigenvalues(46).topRows(2), 1e-8));
  }
  auto held = free_line(102);
  held.set(0, 0, 1e12);
  held.set(101, 101, 1e12);
  BOOST_TEST(close(host(eigsh(held, 1, {.which = Which::smallest}).values),
                   column({2 - 2 * std::cos(std::numbers::pi / 101)}), 1e-7));
}

BOOST_AUTO_TEST_CASE(operators_and_expressions) {
  const la::SparseMatrix<float> a = la::cast<float>(laplacian(10));
  const auto op = la::linear_operator<float>(100, [&](const auto& x) { return a * x; });
  BOOST_TEST(
      close(host(eigsh(op, 3, {.which = Which::smallest}).values), grid_eigenvalues(10).topRows(3), 1e-4));
  BOOST_TEST(close(host(eigsh(a * a, 1).values), grid_eigenvalues(10).bottomRows(1).array().square(), 1e-4));
  BOOST_TEST(
      close(host(eigsh(op, 3, {.which = Which::nearest}).values), grid_eigenvalues(10).topRows(3), 1e-4));
  const auto large = la::linear_operator<float>(5000, [](const auto& x) { return 2 * x; });
  BOOST_TEST(throws<la::Error>([&] { eigsh(large, 3, {.which = Which::nearest}); }, "needs its entries"));
}

BOOST_AUTO_TEST_CASE(a_good_start_saves_steps) {
  const auto a = laplacian(50);
  const auto first = eigsh(a, 3, {.which = Which::smallest});
  const auto again = eigsh(a, 3, {.which = Which::smallest, .start = first.vectors});
  BOOST_TEST(close(host(again.values), grid_eigenvalues(50).topRows(3), 1e-9));
  BOOST_TEST(close(host(again.vectors.col(0)), host(first.vectors.col(0)), 1e-6));
  BOOST_TEST(min(again.vectors.col(0)) > 0);
  BOOST_TEST(2 * again.report.iterations < first.report.iterations);
  BOOST_TEST(throws<la::ShapeError>([&] { eigsh(a, 3, {.start = la::Vector<double>(7)}); }, "have 7 rows"));
}

BOOST_AUTO_TEST_CASE(a_crowded_edge_takes_a_shift) {
  const auto found = eigsh(line_laplacian(3000), 2);
  const auto value = [](double k) { return 2 + 2 * std::cos(k * std::numbers::pi / 3001); };
  BOOST_TEST(close(host(found.values), column({value(2), value(1)}), 1e-10));
  BOOST_TEST(contains(found.report.method, "inverse"));
}

BOOST_AUTO_TEST_CASE(refusals_and_progress) {
  const auto a = laplacian(30);
  const auto drifting = laplacian(30, 0.5);
  BOOST_TEST(throws<la::Error>([&] { eigsh(drifting, 1); }, "isn't Hermitian"));
  BOOST_TEST(throws<la::Error>([&] { eigsh(drifting * a, 1); }, "isn't Hermitian"));
  BOOST_TEST(throws<la::ShapeError>([] { eigsh(line_laplacian(3), 4); }, "4 values were asked for"));
  BOOST_TEST(throws<la::Error>([&] { eigsh(a, -a, 1); }, "positive definite"));
  BOOST_TEST(throws<la::Error>([&] { eigsh(test::nan * a, 1); }, "NaN"));
  BOOST_TEST(throws<la::Error>([&] { eigsh(a, 1, {.shift = 2}); }, "Which::nearest"));
  BOOST_TEST(
      throws<la::ConvergenceError>([&] { eigsh(a, 5, {.max_iterations = 1}); }, "0 of 5 pairs converged"));
  la::Index calls = 0;
  const auto stop = [&](const la::Progress& progress) { return ++calls == progress.iteration && calls < 2; };
  BOOST_TEST(
      throws<la::ConvergenceError>([&] { eigsh(a, 5, {.callback = stop}); }, "stopped by its callback"));
  BOOST_TEST(calls == 2);
  BOOST_TEST((eigsh(a, 2).vectors.to_host() == eigsh(a, 2).vectors.to_host()));
}

BOOST_AUTO_TEST_SUITE_END()
