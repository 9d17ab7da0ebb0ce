// What solve(A, b) chooses, and what it keeps.
#include "solve/direct/attempts.hpp"
#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(large_choices)

namespace {

la::Vector<double> ones_for(const Mesh& a) { return la::Vector<double>(std::vector<double>(a.rows(), 1)); }

la::SolveReport automatic_report(const Mesh& a) {
  const auto prepared = solver(a);
  iterations_to_steps(a, prepared, 1e-4);
  return prepared.report();
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_kind_gets_its_method) {
  BOOST_TEST(automatic_report(laplacian(20)).method == "LU");
  BOOST_TEST(automatic_report(laplacian(400)).method == "CG with multigrid");
  BOOST_TEST(contains(automatic_report(laplacian(400, 0.01)).method, "BiCGSTAB with multigrid"));
  BOOST_TEST(automatic_report(laplacian(300) + Mesh::identity(90'000)).method == "CG");
  // Small, but its factors would be large.
  BOOST_TEST(contains(automatic_report(grid_of(line_laplacian(27), 3)).method, "CG"));
}

BOOST_AUTO_TEST_CASE(a_stalling_method_is_given_up_early) {
  // The second block hides from the row sums that the first is indefinite.
  const Mesh one = Mesh::identity(22'500);
  const la::SolveReport report = automatic_report(blockdiag(Mesh(laplacian(150) - 0.1 * one), one));
  BOOST_TEST(contains(report.method, "multigrid, then L"));
  BOOST_TEST(report.iterations < 400);
}

BOOST_AUTO_TEST_CASE(a_long_line_has_a_parabola) {
  constexpr la::Index size = 400'000;
  const Mesh a = line_laplacian(size);
  const Reference expected = Reference::NullaryExpr(
      size, 1, [](la::Index i) { return static_cast<double>((i + 1) * (size - i)) / 2; });
  BOOST_TEST(each_close(host(solve(a, ones_for(a))), expected, 1e-4));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_precision_works_with_the_defaults, T, Types) {
  // The sums of the sine series for these grids' centres.
  for (const auto& [side, axes, centre] : {std::tuple{301, 2, 6719.064}, {41, 3, 99.07387}}) {
    const Mesh a = grid_of(line_laplacian(side), axes);
    const la::Vector<T> x = solve(in_type<T>(a), la::cast<T>(ones_for(a)));
    BOOST_TEST(std::abs(host(x)(a.rows() / 2) / centre - 1.0) < 1e-4);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_set_up_is_kept_until_the_matrix_changes, T, Types) {
  const la::Index bytes_before = device().counters.live_bytes;
  {
    la::SparseMatrix<T> a = in_type<T>(laplacian(250));
    const la::Vector<T> wanted = steps<T>(a.rows());
    const la::Vector<T> b = a * wanted;
    la::Vector<T> x = solve(a, b);
    const Reference first = host(x);
    BOOST_TEST(cost_of([&] { x = solve(a, b); }).analyses == 0);
    BOOST_TEST(close(host(x), first, device().info().prefers_vendor ? 1e-4 : 0));
    a.update_values([](auto values) { values = 2 * values; });
    BOOST_TEST(close(host(solve(a, b)), first / 2, 1e-4));
    a = 2 * a;
    BOOST_TEST(close(host(solve(a, b)), first / 4, 1e-4));
  }
  BOOST_TEST(device().counters.live_bytes - bytes_before < 100'000);
}

BOOST_AUTO_TEST_CASE(a_skew_system_falls_back) {
  // A cube's factors take too long on the host to be tried first.
  const la::SparseMatrix<double> cube =
      grid_of(line_laplacian(40), 3) + 4 * la::SparseMatrix<double>::identity(64'000);
  const la::SparseMatrix<double> a = la::block_matrix<2, 2>(0, cube, -cube, 0);
  const auto chosen = solver(a);
  BOOST_TEST(norm(solve(chosen, a * la::Vector<double>(a.rows(), 1)) - 1, la::Norm::inf).value() < 1e-4);
  BOOST_TEST(chosen.report().method.starts_with(la::detail::has_gpu_factoriser() ? "LU" : "BiCGSTAB, then "));
}

BOOST_AUTO_TEST_SUITE_END()
