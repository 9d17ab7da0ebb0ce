// In each of these, only one rank has the bad input.
#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(errors_on_all_ranks)

BOOST_AUTO_TEST_CASE(bad_containers) {
  using Matrix = la::DistributedMatrix<double>;
  const la::Index bad = is_last_rank() ? 1 : 0;
  BOOST_TEST(throws<la::ShapeError>([&] { la::Partition(MPI_COMM_WORLD, 1 - 4 * bad); }, "not -3"));
  const la::Partition rows(MPI_COMM_WORLD, 2);
  const std::string origin = rank_count() > 1 ? "on rank " + std::to_string(rank_count() - 1) + ": " : "";
  BOOST_TEST(throws<la::IndexError>([&] { Matrix::from_triplets(rows, rows, {0}, {99 * bad}, {1}); },
                                    origin + "from_triplets: the column 99"));
  BOOST_TEST(
      throws<la::IndexError>([&] { Matrix::from_triplets(rows, rows, {-bad}, {0}, {1}); }, "the row -1"));
  BOOST_TEST(throws<la::ShapeError>(
      [&] { Matrix::from_triplets(rows, rows, {0}, {0}, std::vector<double>(1 + bad)); }, "2 values"));
  BOOST_TEST(throws<la::IndexError>(
      [&] {
        Matrix::from_csr(rows, rows, {0, 2, 2 - bad}, {0, 1}, {1, 1});
      },
      "ascend"));
  BOOST_TEST(throws<la::ShapeError>([&] { la::DistributedVector<double>(rows, la::Vector<double>(2 + bad)); },
                                    "gives 3 values"));
  BOOST_TEST(throws<la::ShapeError>([&] { distribute(la::Vector<double>(99), rows); }, "has 99 elements"));
  BOOST_TEST(throws<la::ShapeError>([&] { distribute(laplacian(9), rows, rows); }, "is 81 x 81"));
  BOOST_TEST(throws<la::ParseError>(
      [&] {
        rows.together([&] {
          if (bad != 0) la::read_sparse<double>("absent.mtx");
        });
      },
      "can't open"));

  la::DistributedVector<double> x(rows, 1);
  const la::DistributedVector<double> other(la::Partition(MPI_COMM_WORLD, 2 + bad));
  BOOST_TEST(throws<la::ShapeError>([&] { x = x + other; }, "different partitions"));
  BOOST_TEST(throws<la::ShapeError>([&] { x = Matrix::from_triplets(rows, rows, {}, {}, {}) * other; },
                                    "different partitions"));
  BOOST_TEST(throws<la::ShapeError>([&] { x = x + la::DistributedVector<double>(); }, "no partition yet"));
  BOOST_TEST(throws<la::ShapeError>([&] { x = Matrix() * x; }, "no entries yet"));
  BOOST_TEST(matches(sum(x), 2 * rank_count()));
}

BOOST_AUTO_TEST_CASE(bad_systems) {
  const Mesh whole = laplacian(70);
  const la::Index last = whole.rows() - 1;
  const auto with_last_entry = [&](double value) {
    Mesh changed = whole;
    changed.set(last, last, value);
    return distribute(changed, MPI_COMM_WORLD);
  };
  const auto a = with_last_entry(4);
  const la::DistributedVector<double> b(a.row_partition(), 1);
  la::DistributedVector<double> x = b;
  BOOST_TEST(throws<la::SingularError>([&] { solver(with_last_entry(0), la::cg(), la::jacobi()); },
                                       "jacobi: the pivot"));
  BOOST_TEST(throws<la::SingularError>([&] { solver(with_last_entry(0), la::cg(), la::amg()); },
                                       "0 on the diagonal"));
  BOOST_TEST(throws<la::Error>([&] { x = solve(with_last_entry(test::nan), b); }, "NaN"));
  BOOST_TEST(throws<la::Error>(
      [&] { x = solve(a, la::DistributedVector<double>(a.row_partition(), is_last_rank() ? infinity : 1)); },
      "right-hand side has a NaN"));
  BOOST_TEST(
      throws<la::Error>([&] { solver(a, la::cg({.rtol = is_last_rank() ? -1 : 1e-8})); }, "at least 0"));
  BOOST_TEST(throws<la::ShapeError>(
      [&] {
        solver(a, la::cg(), la::amg(la::Vector<double>(b.local().size() + (is_last_rank() ? 1 : 0), 1)));
      },
      "modes"));
  BOOST_TEST(throws<la::ConvergenceError>([&] { x = solve(solver(a, la::cg({.max_iterations = 3})), b); },
                                          "after 3 iterations"));
  const auto stops = [](const la::Progress& now) { return !is_last_rank() || now.iteration < 5; };
  BOOST_TEST(throws<la::ConvergenceError>([&] { x = solve(solver(a, la::cg({.callback = stops})), b); },
                                          "after 5 iterations"));
  const auto fails = [](const la::Progress& /*now*/) {
    return is_last_rank() ? throw la::WriteError("no log") : true;
  };
  BOOST_TEST(throws<la::WriteError>([&] { x = solve(solver(a, la::cg({.callback = fails})), b); }, "no log"));
  for (const la::Index side : {10, 70}) {
    const Mesh line = differences(side, false);
    const auto floating = distribute(grid_of(transpose(line) * line), MPI_COMM_WORLD);
    BOOST_TEST(throws<la::SingularError>(
        [&] { gather(solve(floating, la::DistributedVector<double>(floating.row_partition(), 1))); },
        "singular"));
  }
  BOOST_TEST(has_part_of(x, Reference::Ones(whole.rows(), 1)));
}

BOOST_AUTO_TEST_CASE(memory_may_end_at_any_point_of_a_set_up) {
  const auto a = distribute(laplacian(66), MPI_COMM_WORLD);
  la::detail::TestHooks& hooks = device().hooks;
  for (const la::Index allowed : {0, 3, 11, 29, 47, 71, 95}) {
    if (is_last_rank()) hooks.allocations_left = allowed;
    BOOST_TEST(throws<la::OutOfMemory>([&] { solver(a, la::cg(), la::amg()); }, "no room"));
    hooks.allocations_left = la::detail::TestHooks::unlimited;
  }
}

BOOST_AUTO_TEST_SUITE_END()
