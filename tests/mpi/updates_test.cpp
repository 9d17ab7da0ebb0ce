// What a solver across ranks keeps: its set-up for new values, and for the transpose.
#include "mpi/partition.hpp"
#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(updates)

BOOST_AUTO_TEST_CASE_TEMPLATE(new_values_and_transposes_for_each_kind_of_solver, T, Types) {
  const double tolerance = sizeof(la::Real<T>) == 4 ? 2e-2 : 1e-5;
  const auto matrix_with = [](la::Index side, double drift) {
    return la::SparseMatrix<T>(number<T>(1, 0.5) * in_type<T>(laplacian(side, drift)));
  };
  for (const auto& [side, method, kind] : {std::tuple{9, la::Method(), la::Preconditioner()},
                                           {66, {}, {}},
                                           {66, la::bicgstab(), la::amg()},
                                           {9, la::gmres(), la::amg()},
                                           {9, la::gmres(), la::jacobi()},
                                           {9, la::gmres(), la::ilu0()},
                                           {9, la::lu(), {}}}) {
    const la::Partition rows = uneven(la::Index{side} * side);
    const la::Vector<T> answer = number<T>(1, -2) * steps<T>(rows.size());
    const la::DistributedVector<T> x = distribute(answer, rows);
    la::DistributedSolver<T> prepared = solver(distribute(matrix_with(side, 0.5), rows, rows), method, kind);
    const auto mirror = transpose(prepared);
    for (const double drift : {0.25, 1.0}) {
      const auto a = distribute(matrix_with(side, drift), rows, rows);
      prepared.update(a);
      BOOST_TEST(has_part_of(solve(prepared, a * x), host(answer), tolerance));
      BOOST_TEST(has_part_of(solve(mirror, transpose(a) * x), host(answer), tolerance));
      BOOST_TEST(has_part_of(solve(adjoint(prepared), adjoint(a) * x), host(answer), tolerance));
    }
  }
}

// New aggregates would take a gather to number them, and the old levels' values more iterations.
BOOST_AUTO_TEST_CASE(multigrid_keeps_its_aggregates_and_follows_the_values) {
  const Beam beam(60, 6, 3);
  for (const Mesh& first : {grid_of(line_laplacian(36), 3), beam.stiffness}) {
    const la::Partition rows = uneven(first.rows(), 0, 3);
    la::detail::Traffic& traffic = state_of(rows)->communicator->traffic;
    const auto a = distribute(first, rows, rows);
    const auto scaled = distribute(Mesh(1024 * first), rows, rows);
    const la::Vector<double> answer = steps<double>(first.rows());
    const la::DistributedVector<double> b = a * distribute(answer, rows);
    traffic = {};
    la::DistributedSolver<double> prepared = solver(a, la::cg(), la::amg());
    const la::Index set_up_gathers = traffic.gathers;
    gather(solve(prepared, b));
    const la::Index iterations = prepared.report().iterations;
    traffic = {};
    prepared.update(scaled);
    if (rank_count() > 1) BOOST_TEST(traffic.gathers < set_up_gathers);
    BOOST_TEST(has_part_of(1024 * solve(prepared, b), host(answer), 1e-4));
    BOOST_TEST(std::abs(prepared.report().iterations - iterations) <= 1);
    BOOST_TEST(has_part_of(a * distribute(answer, rows), host(eval(first * answer))));
  }
}

BOOST_AUTO_TEST_CASE(multigrid_drops_aggregates_that_a_weak_seam_would_cross) {
  constexpr la::Index side = 120;
  const la::Partition rows = uneven(side * side);
  const la::Vector<double> held = grid_with_seam(side, 100, 1).second;
  const auto with_seam = [&](double weight) {
    return distribute(grid_with_seam(side, 100, weight).first, rows, rows);
  };
  for (la::DistributedSolver<double> prepared :
       {solver(with_seam(1)), solver(with_seam(1), la::cg(), la::amg())}) {
    prepared.update(with_seam(0x1p-33));
    BOOST_TEST(has_part_of(solve(prepared, distribute(held, rows)), Reference::Ones(side * side, 1), 1e-4));
  }
}

BOOST_AUTO_TEST_CASE(a_transpose_outlasts_an_update_that_one_rank_refuses) {
  const Mesh flow = laplacian(12, 0.5);
  const auto a = distribute(flow, MPI_COMM_WORLD);
  const la::Vector<double> answer = steps<double>(flow.rows());
  const la::DistributedVector<double> b = transpose(a) * distribute(answer, MPI_COMM_WORLD);
  la::Vector<double> shifts(flow.rows());
  shifts.set(flow.rows() - 1, test::nan);
  la::DistributedSolver<double> prepared = solver(a, la::gmres(), la::amg());
  for (int round = 0; round < 2; ++round) {
    BOOST_TEST(has_part_of(solve(transpose(prepared), b), host(answer), 1e-6));
    BOOST_TEST(throws<la::SingularError>(
        [&] { prepared.update(distribute(Mesh(flow + diagonal_matrix(shifts)), MPI_COMM_WORLD)); }, "NaN"));
  }
}

BOOST_AUTO_TEST_CASE(another_pattern_or_a_refused_update) {
  const Mesh plain = laplacian(12);
  const la::Partition rows = la::Partition::even(MPI_COMM_WORLD, plain.rows());
  const la::Vector<double> answer = steps<double>(plain.rows());
  const auto right_side = [&](const Mesh& mesh) { return distribute(eval(mesh * answer), rows); };
  la::DistributedSolver<double> prepared = solver(distribute(plain, rows, rows), la::cg(), la::jacobi());
  const la::Index iterations = (gather(solve(prepared, right_side(plain))), prepared.report().iterations);

  // Only the last rank has a bad pivot. The others have new ones, which they must give up again.
  la::Vector<double> shifts = 100 * la::random_uniform<double>(plain.rows(), 1);
  shifts.set(plain.rows() - 1, -4);
  BOOST_TEST(throws<la::SingularError>(
      [&] { prepared.update(distribute(Mesh(plain + diagonal_matrix(shifts)), rows, rows)); }, "pivot"));
  BOOST_TEST(has_part_of(solve(prepared, right_side(plain)), host(answer), 1e-6));
  BOOST_TEST(prepared.report().iterations == iterations);

  const Mesh wider = plain * plain;
  prepared.update(distribute(wider, rows, rows));
  BOOST_TEST(has_part_of(solve(prepared, right_side(wider)), host(answer), 1e-5));
}

BOOST_AUTO_TEST_SUITE_END()
