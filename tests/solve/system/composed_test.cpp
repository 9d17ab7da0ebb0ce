// Preconditioners as operators, operators in blocks, and what goes with them.
#include <Eigen/LU>

#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(composed_preconditioners)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_preconditioner_is_an_operator, T, Types) {
  const System<T> s(dominant<T>(12, false), 3);
  const la::Matrix<T> r = Of<T>::matrix(s.rb);
  BOOST_TEST(matches(preconditioner(s.a, la::jacobi()) * r,
                     Reference(s.ra.diagonal().cwiseInverse().asDiagonal() * s.rb)));
  BOOST_TEST(s.is_solved_by(host(preconditioner(s.a, la::block_jacobi(12)) * r)));
  BOOST_TEST(matches(preconditioner(s.a, {}) * s.b, Reference(s.rb.col(0))));
  BOOST_TEST(
      throws<la::ShapeError>([] { preconditioner(la::SparseMatrix<T>(2, 3), la::jacobi()); }, "square"));
  BOOST_TEST(throws<la::Error>([&] { preconditioner(inverse(solver(s.a)), la::amg()); }, "entries"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(chebyshev_has_its_polynomial, T, Types) {
  const Reference a = dominant<T>(15, true);
  const Reference scaled = a.cwiseAbs().rowwise().sum().cwiseInverse().asDiagonal() * a;
  const Reference one = Reference::Identity(15, 15);
  for (const int degree : {1, 2, 5}) {
    const double lowest = 0.5 / degree / degree;
    Reference error = one;
    for (int k = 0; k < degree; ++k)
      error *= one - scaled / ((1 + lowest + (1 - lowest) * std::cos(M_PI * (k + 0.5) / degree)) / 2);
    BOOST_TEST(close(host(preconditioner(Of<T>::sparse(a), la::chebyshev(degree)) * Of<T>::matrix(a)),
                     one - error, 1e3 * epsilon<T>));
  }
  la::SparseMatrix<T> grid = in_type<T>(laplacian(30));
  auto prepared = solver(grid, la::cg(), la::chebyshev(4));
  BOOST_TEST(2 * iterations_to_steps(grid, prepared) < amg_iterations(grid, la::cg(), la::jacobi()));
  prepared.update(grid = -3 * grid);
  iterations_to_steps(grid, prepared);
  BOOST_TEST(throws<la::Error>([] { la::chebyshev(0); }, "degree"));
  BOOST_TEST(throws<la::SingularError>([] { preconditioner(la::SparseMatrix<T>(2, 2), la::chebyshev(2)); },
                                       "chebyshev"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(fgmres_takes_a_preconditioner_that_varies, T, Types) {
  const auto a = in_type<T>(laplacian(20, 1));
  const auto rough = solver(a, la::bicgstab({.rtol = 0.1}));
  BOOST_TEST(iterations_to_steps(a, solver(a, la::fgmres(), inverse(rough))) <= 9);
  BOOST_TEST(iterations_to_steps(a, solver(a, la::fgmres({.restart = 2}), inverse(rough))) <= 10);
  BOOST_TEST(amg_iterations(a, la::fgmres(), {}) == amg_iterations(a, la::gmres(), {}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(operators_join_like_matrices, T, Types) {
  const Reference ra = Of<T>::random(3, 4);
  const Reference rb = Of<T>::random(2, 2);
  const Reference rc = Of<T>::random(2, 4);
  const auto a = Of<T>::sparse(ra);
  const auto product = la::linear_operator<T>(
      3, 4, [&](const auto& v) { return a * v; }, [&](const auto& v) { return adjoint(a) * v; });
  const auto b = Of<T>::matrix(rb);
  const auto c = Of<T>::sparse(rc);
  Reference expected = Reference::Zero(5, 6);
  expected.topLeftCorner(3, 4) = ra;
  expected.bottomRightCorner(2, 2) = rb;
  const Reference x = Of<T>::random(6, 3);
  const Reference y = Of<T>::random(5);
  BOOST_TEST(matches(blockdiag(product, b) * Of<T>::matrix(x), Reference(expected * x)));
  expected.bottomLeftCorner(2, 4) = 2 * rc;
  const auto whole = la::block_matrix<2, 2>(product, 0, 2 * c, b);
  BOOST_TEST(matches(whole * Of<T>::vector(x.col(0)), Reference(expected * x.col(0))));
  BOOST_TEST(matches(adjoint(whole) * Of<T>::vector(y), Reference(expected.adjoint() * y)));
  BOOST_TEST(throws<la::ShapeError>([&] { la::block_matrix<1, 2>(product, b); }, "rows"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_saddle_point_with_a_block_preconditioner, T, Types) {
  const auto count = [](la::Index side) {
    const Mesh step = transpose(differences(side - 1, true));
    const Mesh one = Mesh::identity(side);
    const Mesh inner = Mesh::identity(side - 1);
    const auto k =
        in_type<T>(blockdiag(kron(line_laplacian(side - 1), one) + kron(inner, line_laplacian(side)),
                             kron(line_laplacian(side), inner) + kron(one, line_laplacian(side - 1))));
    const Mesh gradient = la::block_matrix<2, 1>(kron(step, one), kron(one, step));
    const auto g = in_type<T>(gradient);
    const auto pressures = la::SparseMatrix<T>::identity(g.cols());
    const la::SparseMatrix<T> a = la::block_matrix<2, 2>(k, g, transpose(g), -0.01 * pressures);
    return iterations_to_steps(a, solver(a, la::minres(), blockdiag(preconditioner(k, la::amg()), pressures)),
                               1e-4);
  };
  BOOST_TEST(count(40) <= 2 * count(10));
}

BOOST_AUTO_TEST_SUITE_END()
