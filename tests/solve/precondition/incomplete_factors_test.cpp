#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(iterative_solves)

BOOST_AUTO_TEST_CASE_TEMPLATE(incomplete_factors_interleave_rows_for_a_gpu, T, Types) {
  const la::ContextScope scope(device().is_cuda() ? la::Context::current() : planned_as_h100());
  const auto one = la::SparseMatrix<double>::identity(10'000);
  const la::Vector<T> x = steps<T>(10'000);
  const auto count = [&](const la::SparseMatrix<double>& given, const la::Method& method,
                         const la::Preconditioner& kind, bool interleaves) {
    const la::SparseMatrix<T> a = number<T>(1) * cast<T>(given + 0.01 * one);
    const auto prepared = solver(a, method, kind);
    BOOST_TEST(close(host(solve(prepared, a * x)), host(x), sizeof(la::Real<T>) == 4 ? 2e-3 : 1e-6));
    BOOST_TEST(static_cast<bool>(contains(explain(x, solve(prepared, x)), "interleaved")) == interleaves);
    return prepared.report().iterations;
  };
  const la::Index with_jacobi = count(laplacian(100), la::cg(), la::jacobi(), false);
  BOOST_TEST(count(laplacian(100), la::cg(), la::ic0(), true) < with_jacobi / 2);
  BOOST_TEST(count(laplacian(100), la::cg(), la::ic0_natural(), false) < with_jacobi / 2);
  BOOST_TEST(count(laplacian(100, 1), la::gmres(), la::ilu0_natural(), false) <
             count(laplacian(100, 1), la::gmres(), la::ilu0(), true));
  BOOST_TEST(count(line_laplacian(10'000), la::cg(), la::ic0(), false) <= 2);
}

// Without fill-in, an incomplete factorisation is exact.
BOOST_AUTO_TEST_CASE_TEMPLATE(incomplete_factors_of_a_band, T, Types) {
  Reference band = Reference::NullaryExpr(
      90, 90, [](la::Index i, la::Index j) { return std::abs(i - j) <= 40 ? 1.0 : 0.0; });
  band = band.cwiseProduct(Of<T>::random(90, 90) + Reference::Constant(90, 90, 3)) +
         400.0 * Reference::Identity(90, 90);
  const System<T> general(band);
  const System<T> definite(band + band.adjoint());
  la::Vector<T> x(90);
  BOOST_TEST(solver(general.a, la::gmres(), la::ilu0()).improve(x, general.b).iterations == 1);
  BOOST_TEST(solver(definite.a, la::cg(), la::ic0()).improve(x, definite.b).iterations == 1);
  BOOST_TEST(definite.is_solved_by(host(x)));
}

BOOST_AUTO_TEST_SUITE_END()
