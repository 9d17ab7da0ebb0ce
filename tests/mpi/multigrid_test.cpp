#include "mpi/partition.hpp"
#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(multigrid)

namespace {

/// Rank 0's own count, for all ranks.
la::Index iterations_alone(const Mesh& mesh, const la::Method& method, const la::Preconditioner& kind) {
  la::Index iterations = own_rank() == 0 ? iterations_to_steps(mesh, solver(mesh, method, kind), 1e-3) : 0;
  MPI_Bcast(&iterations, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
  return iterations;
}

template <class T>
la::Index iterations_across(const la::SparseMatrix<T>& mesh, const la::Partition& rows,
                            const la::Method& method, const la::Preconditioner& kind) {
  const auto a = distribute(mesh, rows, rows);
  const auto prepared = solver(a, method, kind);
  const la::Vector<T> answer = steps<T>(mesh.rows());
  BOOST_TEST(has_part_of(solve(prepared, a * distribute(answer, rows)), host(answer),
                         sizeof(la::Real<T>) == 4 ? 2e-2 : 1e-3));
  return prepared.report().iterations;
}

/// Each rank has a slab of 26 x 26 x 26 points, and never sees the others'.
la::DistributedMatrix<double> stacked_cubes(MPI_Comm communicator) {
  constexpr la::Index side = 26;
  const la::Partition rows(communicator, side * side * side);
  la::Triplets<double> own;
  const auto add = [&](la::Index row, la::Index col, double value) {
    own.rows.push_back(row);
    own.cols.push_back(col);
    own.values.push_back(value);
  };
  for (la::Index row = rows.first(); row < rows.first() + rows.local_size(); ++row) {
    add(row, row, 6);
    for (const la::Index step : {la::Index{1}, side, side * side}) {
      if (step < side * side ? row / step % side == 0 : row < step) continue;
      add(row, row - step, -1);
      add(row - step, row, -1);
    }
  }
  return la::DistributedMatrix<double>::from_triplets(rows, rows, own.rows, own.cols, own.values);
}

}  // namespace

BOOST_AUTO_TEST_CASE(ranks_add_few_iterations) {
  const Mesh jumps = jumping_conductivity(24);
  const la::Indices order = locality_order(jumps);
  for (const auto& [mesh, method] : {std::pair{grid_of(line_laplacian(40), 3), la::cg()},
                                     {laplacian(220), la::cg()},
                                     {Mesh(jumps(order, order)), la::cg()},
                                     {grid_of(line_laplacian(24, 1), 3), la::bicgstab()}}) {
    const la::Index alone = iterations_alone(mesh, method, la::amg());
    const la::Index across =
        iterations_across(mesh, la::Partition::even(MPI_COMM_WORLD, mesh.rows()), method, la::amg());
    BOOST_TEST(10 * across <= 13 * alone, across << " iterations, and " << alone << " on one process");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(in_all_types_with_empty_ranks, T, Types) {
  const Mesh mesh = laplacian(70);
  BOOST_TEST(iterations_across(in_type<T>(mesh), uneven(mesh.rows()), la::cg(), la::amg()) < 40);
}

BOOST_AUTO_TEST_CASE(elasticity_with_each_ranks_modes) {
  const Beam beam(60, 6, 3);
  const la::Partition rows = uneven(beam.stiffness.rows(), 0, 3);
  const la::Matrix<double> own_points =
      beam.points(la::range(rows.first() / 3, (rows.first() + rows.local_size()) / 3), la::all);
  const la::Index alone = iterations_alone(beam.stiffness, la::cg(), la::amg(rigid_body_modes(beam.points)));
  const la::Index across =
      iterations_across(beam.stiffness, rows, la::cg(), la::amg(rigid_body_modes(own_points, rows)));
  BOOST_TEST(10 * across <= 13 * alone, across << " iterations, and " << alone << " on one process");
  BOOST_TEST(10 * iterations_across(beam.stiffness, rows, la::cg(), la::amg()) <=
             13 * iterations_alone(beam.stiffness, la::cg(), la::amg()));
}

BOOST_AUTO_TEST_CASE(the_same_ranks_give_the_same_bits) {
  const auto solved = [] {
    const auto a = stacked_cubes(MPI_COMM_WORLD);
    const la::DistributedVector<double> x = solve(a, la::DistributedVector<double>(a.row_partition(), 1));
    return x.local().to_host();
  };
  BOOST_TEST(solved() == solved());
}

// Rank 1 has two neighbours on 4 ranks as on 8. Only the gathered level, which has a fixed bound, and the
// logarithm in a reduction may add anything.
BOOST_AUTO_TEST_CASE(nothing_grows_with_the_global_size,
                     *boost::unit_test::precondition([](auto /*test*/) { return rank_count() == 8; })) {
  struct Use {
    la::Index memory = 0;
    la::Index set_up_bytes = 0;
    la::Index solve_bytes = 0;
    la::Index gathered_bytes = 0;
  };
  const auto use_on = [](int ranks) {
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, own_rank() < ranks ? 0 : MPI_UNDEFINED, 0, &some);
    if (some == MPI_COMM_NULL) return Use{};
    const la::ContextScope scope(own_kernels());
    const auto a = stacked_cubes(some);
    MPI_Comm_free(&some);
    la::detail::Traffic& traffic = state_of(a.row_partition())->communicator->traffic = {};
    const auto prepared = solver(a, la::cg({.max_iterations = 10}), la::amg());
    const la::Index set_up_bytes = std::exchange(traffic, {}).bytes;
    la::DistributedVector<double> x(a.row_partition());
    prepared.improve(x, x + 1);
    return Use{device().counters.peak_bytes, set_up_bytes, traffic.bytes,
               traffic.gathered_bytes / traffic.gathers};
  };
  const Use few = use_on(4);
  const Use many = use_on(8);
  if (own_rank() != 1) return;
  BOOST_TEST(many.memory <= few.memory * 11 / 10);
  BOOST_TEST(many.set_up_bytes <= few.set_up_bytes * 13 / 10);
  BOOST_TEST(many.solve_bytes <= few.solve_bytes * 13 / 10);
  BOOST_TEST(many.gathered_bytes <= 4096 * 8);
}

BOOST_AUTO_TEST_SUITE_END()
