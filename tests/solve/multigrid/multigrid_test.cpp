// amg() on the problems that it is for.
#include <Eigen/LU>

#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(multigrid)

BOOST_AUTO_TEST_CASE_TEMPLATE(diffusion_takes_few_iterations, T, Types) {
  const Mesh line = line_laplacian(50);
  const Mesh one = Mesh::identity(50);
  BOOST_TEST(amg_iterations(in_type<T>(laplacian(50))) <= 20);
  BOOST_TEST(amg_iterations(in_type<T>(grid_of(line_laplacian(14), 3))) <= 16);
  BOOST_TEST(amg_iterations(in_type<T>(kron(line, one) + 1e-3 * kron(one, line))) <= 22);
  BOOST_TEST(amg_iterations(in_type<T>(jumping_conductivity(16))) <= 22);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_method_takes_it, T, Types) {
  const auto a = in_type<T>(laplacian(30));
  for (const la::Method& method : {la::minres(), la::bicgstab(), la::gmres(), la::fgmres()})
    BOOST_TEST(amg_iterations(a, method) <= 25);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(convection, T, Types) {
  for (const double drift : {0.5, 20.0, 1e4}) {
    const auto a = in_type<T>(laplacian(50, drift));
    BOOST_TEST(amg_iterations(a, la::bicgstab()) <= 20, "drift " << drift);
    BOOST_TEST(amg_iterations(a, la::gmres()) <= 30, "drift " << drift);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(complex_entries, T, ComplexTypes) {
  const auto a = in_type<T>(laplacian(40));
  const la::SparseMatrix<T> one = la::SparseMatrix<T>::identity(a.rows());
  const la::SparseMatrix<T> damped = a + T(0, 0.05) * one;
  const la::SparseMatrix<T> turned = T(0.6, -0.8) * a;
  const la::SparseMatrix<T> magnetic =
      T(0.9999, 0.01) * triu(a, 1) + T(0.9999, -0.01) * tril(a, -1) + 4 * one;
  BOOST_TEST(amg_iterations(damped, la::bicgstab()) <= 20);
  BOOST_TEST(amg_iterations(turned, la::bicgstab()) <= 20);
  BOOST_TEST(amg_iterations(magnetic) <= 25);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rigid_modes_stretch_no_spring, T, RealTypes) {
  const la::Matrix<T> triangle = Of<T>::matrix(known({{0, 0}, {3, 0}, {0, 3}}));
  BOOST_TEST(matches(la::rigid_body_modes(triangle),
                     known({{1, 0, 1}, {0, 1, -1}, {1, 0, 1}, {0, 1, 2}, {1, 0, -2}, {0, 1, -1}})));
  const Beam beam(3, 3, 3);
  const la::Matrix<T> modes = la::rigid_body_modes(la::cast<T>(beam.points));
  const Reference forces = host(in_type<T>(beam.stiffness) * modes);
  // Only the 27 unknowns beside the held end feel a force.
  BOOST_TEST(forces.bottomRows(54).norm() < 1e-4);
  BOOST_TEST(Eigen::FullPivLU<Reference>(host(modes)).rank() == 6);
  BOOST_TEST(la::rigid_body_modes(la::Matrix<T>(0, 3)).cols() == 6);
  BOOST_TEST(throws<la::ShapeError>([] { la::rigid_body_modes(la::Matrix<T>(3, 7)); }, "2 or 3 columns"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(elasticity, T, Types) {
  for (const Beam& beam : {Beam(30, 14, 2), Beam(10, 6, 3)}) {
    const auto k = in_type<T>(beam.stiffness);
    const auto plain = solver(k, la::cg(), la::amg());
    const auto with_modes = solver(k, la::cg(), la::amg(la::rigid_body_modes(beam.points)));
    BOOST_TEST(contains(printed(plain), std::to_string(beam.points.cols()) + " unknowns at a node"));
    const la::Index count = iterations_to_steps(k, with_modes);
    BOOST_TEST(count <= 22);
    BOOST_TEST(count < iterations_to_steps(k, plain));
  }
}

BOOST_AUTO_TEST_CASE(modes_may_repeat_or_be_a_vector) {
  const Mesh a = laplacian(40);
  const la::Vector<double> signs = 1 - 2 * (steps<double>(a.rows()) > 1.3);
  const Mesh flipped = diagonal_matrix(signs) * a * diagonal_matrix(signs);
  BOOST_TEST(amg_iterations(flipped, la::cg(), la::amg(signs)) <= 25);
  la::Matrix<double> twice(a.rows(), 3);
  twice.col(0) = twice.col(2) = 1e200 * signs;
  BOOST_TEST(amg_iterations(flipped, la::cg(), la::amg(twice)) <= 25);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(it_is_hermitian_and_repeats_its_bits, T, Types) {
  const auto a = in_type<T>(jumping_conductivity(10));
  const auto m = preconditioner(a, la::amg());
  const Reference r = Of<T>::random(a.rows(), 2);
  const Reference z = host(m * Of<T>::matrix(r));
  const Reference products = r.adjoint() * z;
  BOOST_TEST(close(products, products.adjoint(), 1e-5));
  BOOST_TEST(products(0, 0).real() > 0);
  // cuSPARSE's sparse product doesn't repeat its bits.
  BOOST_TEST(close(host(preconditioner(a, la::amg()) * Of<T>::matrix(r)), z,
                   device().info().prefers_vendor ? 1e-5 : 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(update_keeps_the_analyses, T, Types) {
  const Beam beam(20, 10, 2);
  for (const auto& [mesh, method] :
       {std::pair{laplacian(45), la::cg()}, {laplacian(45, 3), la::bicgstab()}, {beam.stiffness, la::cg()}}) {
    la::SparseMatrix<T> a = in_type<T>(mesh);
    auto prepared = solver(a, method, la::amg());
    iterations_to_steps(a, prepared);
    for (int round = 0; round < 3; ++round) {
      a.update_values([](auto values) { values = values * 7; });
      if (round == 1) a = a + diagonal_matrix(steps<T>(a.rows()));
      const Cost cost = cost_of([&] { prepared.update(a); });
      if (round == 0 && !device().info().prefers_vendor) BOOST_TEST(cost.analyses == 0);
      BOOST_TEST(iterations_to_steps(a, prepared) <= amg_iterations(a, method) + 2);
    }
    a = -a;
    prepared.update(a);
    iterations_to_steps(a, prepared);
    BOOST_TEST(throws<la::SingularError>([&] { prepared.update(number<T>(test::nan) * a); }, "NaN"));
    iterations_to_steps(a, prepared);
    a = in_type<T>(laplacian(20));
    prepared.update(a);
    iterations_to_steps(a, prepared);
  }
}

// A grid with one field, or three uncoupled ones. Aggregates from the first matrix would cross the second's
// weak links.
BOOST_AUTO_TEST_CASE(an_update_drops_aggregates_that_no_longer_suit) {
  const Mesh line = line_laplacian(48);
  const Mesh one = Mesh::identity(48);
  for (const la::Index fields : {1, 3}) {
    const la::Preconditioner kind = la::amg({.block_size = fields});
    const auto grid = [&](double across) {
      return Mesh(kron(Mesh(kron(line, one) + across * kron(one, line)), Mesh::identity(fields)));
    };
    Mesh a = grid(1);
    auto prepared = solver(a, la::cg(), kind);
    const Mesh layered = grid(1e-4);
    a.update_values([&](auto values) { values = layered.values(); });
    prepared.update(a);
    BOOST_TEST(iterations_to_steps(a, prepared) == iterations_to_steps(a, solver(a, la::cg(), kind)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(columns_are_solved_together, T, Types) {
  for (const auto& [mesh, method] :
       {std::pair{laplacian(30), la::cg()}, {laplacian(30, 2), la::bicgstab()}}) {
    const auto a = in_type<T>(mesh);
    const auto prepared = solver(a, method, la::amg());
    Eigen::VectorXd sizes = Eigen::VectorXd::Ones(11);
    sizes[1] = 1e-12;
    sizes[9] = 0;
    const Reference x = Of<T>::random(a.rows(), 11);
    for (const la::Layout layout : layouts) {
      const la::Matrix<T> b = Of<T>::matrix(host(a) * x * sizes.asDiagonal(), layout);
      const Reference found = host(solve(prepared, b));
      for (la::Index j = 0; j < 11; ++j)
        BOOST_TEST(close(found.col(j), sizes[j] * x.col(j), sizeof(la::Real<T>) == 4 ? 2e-3 : 2e-6));
    }
    if (device().is_cuda()) continue;  // It counts a whole graph as one launch.
    const la::Matrix<T> eight = Of<T>::matrix(x.leftCols(8));
    const Cost one = cost_of([&] { host(solve(prepared, eight.col(0))); });
    BOOST_TEST(cost_of([&] { host(solve(prepared, eight)); }).launches < 5 * one.launches);
  }
}

BOOST_AUTO_TEST_CASE(printing_shows_the_levels) {
  const auto prepared = solver(laplacian(30), la::cg(), la::amg({.single_precision = false}));
  BOOST_TEST(printed(prepared.report()) == "Nothing has been solved yet.\n");
  BOOST_TEST(contains(printed(prepared), "runs in double precision"));
  BOOST_TEST(contains(printed(prepared), "      0         900         4380\n"));
  const la::Index count = iterations_to_steps(laplacian(30), prepared);
  BOOST_TEST(
      contains(printed(prepared.report()), "CG converged after " + std::to_string(count) + " iterations"));
  BOOST_TEST(
      contains(printed(solver(laplacian(30), la::cg(), la::amg({.coarsest_size = 900}))), "with 1 level,"));
}

BOOST_AUTO_TEST_CASE(mistakes_are_named) {
  const Mesh a = laplacian(5);
  const auto refuses = [&](const std::function<la::Preconditioner()>& make, const std::string& words) {
    return throws<la::Error>([&] { solver(a, la::cg(), make()); }, words);
  };
  BOOST_TEST(refuses([] { return la::amg({.block_size = 2}); }, "doesn't divide"));
  BOOST_TEST(refuses([] { return la::amg({.block_size = -1}); }, "block_size"));
  BOOST_TEST(refuses([] { return la::amg({.strength = test::nan}); }, "strength"));
  BOOST_TEST(refuses([] { return la::amg({.coarsest_size = 100'000}); }, "coarsest_size"));
  BOOST_TEST(refuses([] { return la::amg(la::Matrix<double>(24, 2)); }, "the modes have 24"));
  BOOST_TEST(refuses([] { return la::amg(la::Matrix<double>(6, 250)); }, "a row for each unknown"));
  BOOST_TEST(refuses([] { return la::amg(test::nan * steps<double>(25)); }, "NaN"));
  BOOST_TEST(refuses([] { return la::amg(steps<Number>(25)); }, "complex"));
  BOOST_TEST(throws<la::SingularError>([&] { solver(a - 4 * Mesh::identity(25), la::gmres(), la::amg()); },
                                       "saddle_point()"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(large_grids_take_hardly_more_iterations) {
  for (const auto& [axes, side] : {std::pair{2, 100}, {3, 16}}) {
    const auto count = [dimensions = axes](la::Index points) {
      const Mesh a = grid_of(line_laplacian(points), dimensions);
      const auto prepared = solver(a, la::cg(), la::amg());
      const la::Vector<double> x = solve(prepared, steps<double>(a.rows()));
      return prepared.report().iterations;
    };
    BOOST_TEST(2 * count(la::Index{4} * side) <= 3 * count(side));
  }
}
