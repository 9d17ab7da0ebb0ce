// saddle_point() and cpr() across ranks, some of which have no constraints, or no rows.
#include "mpi/ranks.hpp"
#include "support/coupled.hpp"

BOOST_AUTO_TEST_SUITE(block_preconditioners)

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_span_the_ranks_and_follow_updates, T, Types) {
  const double tolerance = sizeof(la::Real<T>) == 4 ? 2e-2 : 1e-5;
  const Channel channel(16);
  for (const auto& [mesh, kind] :
       {std::pair{channel.stokes(), la::saddle_point()},
        {joined(channel.viscosity, channel.divergence, 1e-2, -1), la::saddle_point()},
        {channel.darcy(), la::saddle_point()},
        {circuit(21), la::saddle_point()},
        {waterflood(16), la::cpr({.block_size = 2})}}) {
    const la::Partition rows = uneven(mesh.rows(), 0, mesh.rows() % 2 == 0 ? 2 : 1);
    const la::SparseMatrix<T> whole = number<T>(1, 0.5) * in_type<T>(mesh);
    const la::Vector<T> answer = steps<T>(rows.size());
    const la::DistributedVector<T> x = distribute(answer, rows);
    const bool is_flood = mesh.rows() == 512;
    const la::Vector<T> wanted = is_flood ? la::Vector<T>(la::cast<T>(flood_answer(512))) : answer;
    la::DistributedSolver<T> prepared =
        solver(distribute(whole, rows, rows), la::fgmres({.restart = 60}), kind);
    for (const double scale : {1.0, 16.0}) {
      const auto a = distribute(la::SparseMatrix<T>(scale * whole), rows, rows);
      prepared.update(a);
      BOOST_TEST(has_part_of(solve(prepared, a * distribute(wanted, rows)), host(wanted), tolerance));
      BOOST_TEST(prepared.report().iterations < 120);
      BOOST_TEST(has_part_of(solve(adjoint(prepared), adjoint(a) * x), host(answer), 100 * tolerance));
    }
  }
}

BOOST_AUTO_TEST_CASE(each_rank_names_its_own_constraints) {
  const Mesh whole = Channel(16).stokes();
  const la::Partition rows = uneven(768);
  const la::Index first = std::clamp<la::Index>(512 - rows.first(), 0, rows.local_size());
  const auto kind = la::saddle_point({.constraints = la::range(first, rows.local_size()),
                                      .schur = Mesh::identity(rows.local_size() - first)});
  const auto a = distribute(whole, rows, rows);
  const la::Vector<double> answer = steps<double>(768);
  BOOST_TEST(
      has_part_of(solve(solver(a, la::fgmres(), kind), a * distribute(answer, rows)), host(answer), 1e-5));
}

BOOST_AUTO_TEST_CASE(the_default_finds_the_structure_across_ranks) {
  const Mesh flow = Channel(48).stokes();
  for (const auto& [whole, answer, method] : {std::tuple{flow, steps<double>(flow.rows()), "saddle-point"},
                                              {waterflood(56), flood_answer(6272), "CPR"}}) {
    const la::Partition rows = uneven(whole.rows(), 0, 2);
    const auto a = distribute(whole, rows, rows);
    const auto prepared = solver(a);
    BOOST_TEST(has_part_of(solve(prepared, a * distribute(answer, rows)), host(answer), 1e-5));
    if (rank_count() > 1) BOOST_TEST(contains(prepared.report().method, method));
  }
}

BOOST_AUTO_TEST_SUITE_END()
