// Factors that carry on past tiny pivots, and the inertia.
#include <Eigen/Eigenvalues>
#include <Eigen/SparseLU>

#include "support/coupled.hpp"

namespace {

la::Inertia inertia_by_eigenvalues(const Reference& a) {
  const Eigen::ArrayXd values = Eigen::SelfAdjointEigenSolver<Reference>(a).eigenvalues();
  return {(values > 1e-9).count(), (values < -1e-9).count(), (values.abs() <= 1e-9).count()};
}

/// A unitary change of each unknown, which makes a complex matrix's entries complex.
template <class T>
Reference turned(const Reference& a) {
  Reference phases = Reference::Ones(a.rows(), 1);
  for (la::Index i = 0; i < a.rows() && !std::is_floating_point_v<T>; i += 3) phases(i) = {0, 1};
  return phases.asDiagonal() * a * phases.conjugate().asDiagonal();
}

/// A saddle point whose last constraints repeat its first ones.
Mesh with_redundant_constraints(la::Index side, la::Index repeated) {
  const Channel channel(side);
  const Mesh again = channel.divergence(la::range(0, repeated), la::all);
  return joined(channel.viscosity, la::block_matrix<2, 1>(channel.divergence, again));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(regularised_factors)

BOOST_AUTO_TEST_CASE_TEMPLATE(the_inertia_is_that_of_the_eigenvalues, T, Types) {
  const Reference chain = known({{0, 2, 0, 0}, {2, 0, 1, 0}, {0, 1, 0, 3}, {0, 0, 3, 0}});
  const Reference full = Of<T>::random(40, 40);
  for (const Reference& given :
       {host(Mesh(laplacian(12) - 1.25 * Mesh::identity(144))), host(Channel(7).stokes()), chain,
        Reference(full + full.adjoint()), known({{2, 0}, {0, -3}})}) {
    const Reference a = turned<T>(given);
    for (const la::Method& method : {la::Method(), la::ldlt(), la::lu(), la::ldlt({.regularize = true})})
      BOOST_TEST((solver(Of<T>::sparse(a), method).inertia() == inertia_by_eigenvalues(a)));
  }
  const auto definite = in_type<T>(laplacian(9));
  BOOST_TEST((solver(definite, la::cholesky()).inertia() == la::Inertia{81, 0, 0}));
  BOOST_TEST(throws<la::Error>([&] { solver(definite, la::cg()).inertia(); }, "has no factors"));
  BOOST_TEST(
      throws<la::Error>([&] { solver(in_type<T>(laplacian(9, 1)), la::lu()).inertia(); }, "isn't Hermitian"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_singular_matrix_is_solved_only_on_request, T, Types) {
  const Mesh grid = laplacian(12);
  const Mesh floating = grid - diagonal_matrix(row_sums(grid));
  for (const Mesh& given :
       {Mesh(blockdiag(floating, floating, Mesh(3, 3))), with_redundant_constraints(7, 5), Mesh(4, 4)}) {
    const Reference ra = turned<T>(host(given));
    const la::Inertia expected = inertia_by_eigenvalues(ra);
    Reference units(ra.rows(), 1);
    for (la::Index i = 0; i < ra.rows(); ++i) units(i) = std::ldexp(1.0, static_cast<int>(i * i % 21) - 10);
    const auto a = Of<T>::sparse(units.asDiagonal() * ra * units.asDiagonal());
    const Reference x = host(steps<T>(ra.rows()));
    // Solutions differ by null vectors, which the projection removes.
    const Reference projection = ra.completeOrthogonalDecomposition().solve(ra);
    for (const auto& method : {la::lu, la::ldlt, la::cholesky}) {
      BOOST_TEST(throws<la::SingularError>([&] { solver(a, method({})); }, "solve: the matrix"));
      const auto prepared = solver(a, method({.regularize = true}));
      const Reference found =
          units.cwiseProduct(host(solve(prepared, Of<T>::vector(units.cwiseProduct(ra * x)))));
      BOOST_TEST((projection * (found - x)).norm() <= 1e4 * epsilon<T> * x.norm());
      BOOST_TEST((prepared.inertia() == expected));
      BOOST_TEST(prepared.log_determinant() == -HUGE_VAL);
    }
  }
}

BOOST_AUTO_TEST_CASE(random_redundant_constraints_are_refused_or_regularised) {
  for (int trial = 0; trial < 150; ++trial) {
    const la::Index size = 6 + random_below(trial % 10 == 0 ? 150 : 12);
    const la::Index count = 2 + random_below(size / 2);
    Reference b = Reference::Zero(count + 1, size);
    for (la::Index i = 0; i < count; ++i) {
      for (int k = 0; k < 3; ++k)
        b(i, count + random_below(size - count)) = static_cast<double>(random_below(7) - 3);
      b(i, i) = 1;
    }
    b.row(count) = b.row(0) + 2 * b.row(1);
    const Mesh a = joined(Mesh::identity(size), Of<double>::sparse(b));
    BOOST_TEST(throws<la::SingularError>([&] { solver(a, la::lu()); }, "singular"));
    BOOST_TEST(throws<la::SingularError>([&] { solver(a, la::ldlt()); }, "singular"));
    const auto prepared = solver(a, la::ldlt({.regularize = true}));
    const Reference x = host(solve(prepared, a * la::Vector<double>(a.rows(), 1)));
    BOOST_TEST(close(x.topRows(size), Reference::Ones(size, 1), 1e-10));
    BOOST_TEST((prepared.inertia() == la::Inertia{size, count, 1}));
  }
}

BOOST_AUTO_TEST_CASE(regularising_loses_nothing_that_plain_factors_find) {
  const Mesh a = Of<double>::sparse(known({{1 + 0x1p-45, -1}, {-1, 1 + 0x1p-45}}));
  const auto prepared = solver(a, la::cholesky({.regularize = true}));
  BOOST_TEST(close(host(solve(prepared, la::Vector<double>(2, 0x1p-45))), column({1, 1}), 1e-9));
  const auto nilpotent = solver(Of<double>::sparse(known({{0, 1}, {0, 0}})), la::lu({.regularize = true}));
  BOOST_TEST(std::abs(eval(solve(nilpotent, la::Vector<double>{3, 0}))(1) - 3) < 1e-12);
}

BOOST_AUTO_TEST_CASE(the_report_shows_a_right_side_that_no_answer_fits) {
  const auto prepared = solver(Of<double>::sparse(known({{1, 1}, {1, 1}})), la::ldlt({.regularize = true}));
  BOOST_TEST(host(solve(prepared, la::Vector<double>{1, 0})).allFinite());
  BOOST_TEST(prepared.report().residual > 0.7);
}

BOOST_AUTO_TEST_CASE(a_large_saddle_point_shows_its_redundant_constraints) {
  const Channel channel(60);
  const Mesh a = with_redundant_constraints(60, 7);
  const la::Index velocities = channel.viscosity.rows();
  auto prepared = solver(a, la::ldlt({.regularize = true}));
  BOOST_TEST((prepared.inertia() == la::Inertia{velocities, channel.divergence.rows(), 7}));
  const la::Vector<double> x = steps<double>(a.rows());
  const la::Vector<double> found = solve(prepared, a * x);
  BOOST_TEST(each_close(host(found(la::range(0, velocities))), host(x(la::range(0, velocities))), 1e-8));
  prepared.update(-a);
  BOOST_TEST((prepared.inertia() == la::Inertia{channel.divergence.rows(), velocities, 7}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(long_columns_go_to_a_multifrontal_library, T, Types) {
  const Reference ra = turned<T>(host(Beam(8, 6, 3).stiffness));
  const Reference skewed = ra + 0.25 * Reference(ra.triangularView<Eigen::StrictlyLower>());
  for (const auto& [given, method] : {std::pair(ra, la::cholesky()), {ra, la::ldlt()}, {skewed, la::lu()}}) {
    const System<T> system(given + 64.0 * Reference::Identity(864, 864));
    const auto prepared = solver(system.a, method);
    BOOST_TEST((contains(printed(prepared), device().is_cuda() ? "factored it" : "MUMPS")));
    BOOST_TEST(system.is_solved_by(host(solve(prepared, system.b))));
    BOOST_TEST(
        system.is_solved_by(host(solve(adjoint(prepared), Of<T>::vector(system.ra.adjoint() * system.rx)))));
    const Eigen::SparseMatrix<std::complex<double>> held = system.ra.sparseView();
    BOOST_TEST(
        std::abs(
            prepared.log_determinant() /
                Eigen::SparseLU<Eigen::SparseMatrix<std::complex<double>>>(held).logAbsDeterminant().real() -
            1) < 1e-6);
  }
}

BOOST_AUTO_TEST_SUITE_END()
