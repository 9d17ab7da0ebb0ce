#include "mpi/partition.hpp"
#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(solvers)

BOOST_AUTO_TEST_CASE_TEMPLATE(each_method_with_each_preconditioner, T, Types) {
  const la::Partition rows = uneven(120, 0, 2);
  for (const bool is_hermitian : {true, false}) {
    const System<T> system(dominant<T>(120, is_hermitian));
    const auto a = distribute(system.a, rows, rows);
    const auto b = distribute(system.b, rows);
    const double tolerance = sizeof(la::Real<T>) == 4 ? 2e-3 : 1e-6;
    for (const la::Method& method :
         is_hermitian ? std::vector{la::cg(), la::minres()}
                      : std::vector{la::bicgstab(), la::gmres(), la::fgmres({.restart = 4})}) {
      for (const la::Preconditioner& kind : {la::Preconditioner(), la::jacobi(), la::block_jacobi(2),
                                             is_hermitian ? la::ic0() : la::ilu0(), la::amg()})
        BOOST_TEST(has_part_of(solve(solver(a, method, kind), b), system.rx, tolerance));
      // Neither depends on the partition, so neither should the iterations.
      const auto across = solver(a, method, la::jacobi());
      const auto alone = solver(system.a, method, la::jacobi());
      gather(solve(across, b));
      eval(solve(alone, system.b));
      BOOST_TEST(std::abs(across.report().iterations - alone.report().iterations) <= 1);
    }
    const la::DistributedVector<T> x = spread<T>(system.rx, rows);
    BOOST_TEST(has_part_of(solve(transpose(a), transpose(a) * x), system.rx, tolerance));
    BOOST_TEST(has_part_of(solve(solver(adjoint(a), la::gmres()), adjoint(a) * (Number(1, 2) * x)),
                           Number(1, 2) * system.rx, tolerance));
  }
}

BOOST_AUTO_TEST_CASE(guesses_updates_and_nothing_to_solve) {
  const System<double> system(dominant<double>(90, true));
  la::DistributedSolver<double> prepared =
      solver(distribute(system.a, MPI_COMM_WORLD), la::cg({.max_iterations = 4}));
  const auto b = distribute(system.b, MPI_COMM_WORLD);
  la::DistributedVector<double> x(b.partition());
  BOOST_TEST((prepared.improve(x, b).outcome == la::Outcome::iteration_limit));
  prepared.update(distribute(Mesh(2 * system.a), MPI_COMM_WORLD));
  for (int round = 0; round < 20; ++round) prepared.improve(x, b);
  BOOST_TEST(has_part_of(x, system.rx / 2, 1e-6));
  BOOST_TEST(has_part_of(solve(prepared, 0 * b), Reference::Zero(90, 1)));
  const auto empty = distribute(Mesh(0, 0), MPI_COMM_WORLD);
  BOOST_TEST(gather(solve(empty, la::DistributedVector<double>(empty.row_partition()))).size() == 0);
}

BOOST_AUTO_TEST_CASE(a_weak_seam_is_crossed_and_a_cut_is_refused) {
  constexpr la::Index side = 160;
  const auto solved = [&](double weight) {
    const auto [a, held] = grid_with_seam(side, 150, weight);
    return la::DistributedVector<double>(
        solve(distribute(a, MPI_COMM_WORLD), distribute(held, MPI_COMM_WORLD)));
  };
  for (const double weight : {0x1p-20, 0x1p-27, 0x1p-33, 0x1p-38})
    BOOST_TEST(has_part_of(solved(weight), Reference::Ones(side * side, 1), 1e-3));
  BOOST_TEST(throws<la::SingularError>([&] { solved(0); }, "singular"));
}

BOOST_AUTO_TEST_CASE(reductions_are_merged) {
  const auto a = distribute(laplacian(30), MPI_COMM_WORLD);
  const la::DistributedVector<double> b(a.row_partition(), 1);
  la::detail::Traffic& traffic = state_of(b.partition())->communicator->traffic;
  for (const auto& [method, each] :
       {std::pair{&la::cg, 2}, {&la::minres, 3}, {&la::bicgstab, 3}, {&la::gmres, 3}}) {
    const auto reductions_in = [&, make = method](la::Index iterations) {
      const auto prepared = solver(a, make({.max_iterations = iterations}), la::jacobi());
      la::DistributedVector<double> x(b.partition());
      traffic = {};
      prepared.improve(x, b);
      return traffic.reductions;
    };
    BOOST_TEST(reductions_in(20) - reductions_in(10) == (rank_count() > 1 ? 10 * each : 0));
  }
}

// Each is too large to be gathered at once.
BOOST_AUTO_TEST_CASE_TEMPLATE(solve_chooses, T, Types) {
  const Mesh plain = laplacian(66);
  const la::Partition rows = uneven(plain.rows());
  const la::Vector<T> answer = steps<T>(plain.rows());
  const la::DistributedVector<T> x = distribute(answer, rows);
  for (const auto& [mesh, method] : {std::pair{Mesh(plain + 4 * Mesh::identity(plain.rows())), "CG"},
                                     {plain, "CG with multigrid"},
                                     {Mesh(-laplacian(66, 0.5)), "BiCGSTAB with multigrid"}}) {
    const auto a = distribute(in_type<T>(mesh), rows, rows);
    const auto prepared = solver(a);
    BOOST_TEST(has_part_of(solve(prepared, a * x), host(answer), sizeof(la::Real<T>) == 4 ? 2e-2 : 1e-5));
    // On a GPU, multigrid's small levels take so long that Jacobi gets a try first at this size.
    const std::string_view expected = method;
    if (rank_count() > 1 && device().info().is_gpu) {
      BOOST_TEST(prepared.report().method.starts_with(expected.substr(0, expected.find(' '))));
    } else if (rank_count() > 1) {
      BOOST_TEST(prepared.report().method == expected);
    }
  }
}

BOOST_AUTO_TEST_CASE(disguised_systems_get_the_right_answer) {
  const Mesh plain = laplacian(66);
  const la::Index size = plain.rows();
  const la::Partition rows = uneven(size);
  const la::Vector<double> ones(size, 1);
  const la::Vector<double> wild = exp(60 * (la::random_uniform<double>(size, 1) - 0.5));
  const la::Vector<double> penalties = where(la::random_uniform<double>(size, 2) < 0.02, 1e30, 0 * ones);
  const auto check = [&](const Mesh& matrix, const la::Vector<double>& units) {
    const auto a = distribute(matrix, rows, rows);
    const la::Vector<double> answer = divide(steps<double>(size), units);
    const auto b = distribute(eval(matrix * answer), rows);
    const auto in_units = [&](const auto& x) { return hadamard(distribute(units, rows), x); };
    BOOST_TEST(has_part_of(in_units(solve(a, b)), host(steps<double>(size)), 1e-4));
    // A weak method may fail, but not pass a wrong answer.
    la::DistributedVector<double> x(rows);
    if (solver(a, la::gmres({.max_iterations = 60})).improve(x, b).converged())
      BOOST_TEST(has_part_of(in_units(x), host(steps<double>(size)), 1e-4));
  };
  check(plain + diagonal_matrix(penalties), ones);
  check(diagonal_matrix(wild) * plain, ones);
  check(plain * diagonal_matrix(wild), wild);
  check(diagonal_matrix(wild) * plain * diagonal_matrix(wild), wild);
  const Mesh links = Mesh::identity(size)(la::range(0, size, 2), la::all);
  const Mesh saddle = la::block_matrix<2, 2>(plain, transpose(links), links, Mesh(size / 2, size / 2));
  const auto a = distribute(saddle, MPI_COMM_WORLD);
  BOOST_TEST(has_part_of(solve(a, a * distribute(steps<double>(a.rows()), MPI_COMM_WORLD)),
                         host(steps<double>(a.rows())), 1e-5));
}

BOOST_AUTO_TEST_CASE(the_choice_knows_waves_and_penalty_ties) {
  const Mesh plain = laplacian(66);
  const Mesh one = Mesh::identity(plain.rows());
  const la::Partition rows = uneven(plain.rows());
  const la::Vector<double> answer = steps<double>(plain.rows());
  const auto check = [&](const Mesh& matrix, const la::Method& method, const la::Preconditioner& kind) {
    const auto prepared = solver(distribute(matrix, rows, rows), method, kind);
    BOOST_TEST(has_part_of(solve(prepared, distribute(eval(matrix * answer), rows)), host(answer), 1e-5));
    return prepared.report().method;
  };
  BOOST_TEST(check(plain - 0.5625 * one, {}, {}).starts_with("L"));  // LU or LDLT, with no iteration first.
  for (const Mesh& triangle : {Mesh(tril(plain)), Mesh(triu(plain))})
    BOOST_TEST(check(triangle, {}, {}) == "substitution");
  const Mesh ties = one(la::range(3, 2000, 97), la::all) + 2 * one(la::range(2203, 4200, 97), la::all);
  const Mesh tied = plain + 0.125 * one + 0x1p27 * Mesh(transpose(ties) * ties);
  check(tied, {}, {});
  check(tied, la::cg(), la::jacobi());
}

// In a random order most entries cross between ranks, and one hub reaches them all.
BOOST_AUTO_TEST_CASE(bad_partitions_still_get_the_right_answer) {
  const Mesh plain = laplacian(70);
  const la::Index size = plain.rows();
  const la::Indices order = argsort(la::random_uniform<double>(size, 3));
  const Mesh spokes = sparse(reshape(la::Vector<double>(size, 0.01), 1, size));
  const Mesh with_hub = la::block_matrix<2, 2>(plain + 0.01 * Mesh::identity(size), -transpose(spokes),
                                               -spokes, 0.01 * size * Mesh::identity(1));
  for (const Mesh& mesh : {Mesh(plain(order, order)), with_hub}) {
    const auto a = distribute(mesh, MPI_COMM_WORLD);
    const la::Vector<double> answer = steps<double>(mesh.rows());
    BOOST_TEST(has_part_of(solve(a, a * distribute(answer, MPI_COMM_WORLD)), host(answer), 1e-5));
  }
}

BOOST_AUTO_TEST_SUITE_END()
