// amg() on what real matrices bring.
#include <numeric>

#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(awkward_multigrid)

namespace {

Mesh tridiagonal(la::Index size, double beside, double diagonal) {
  return -beside * line_laplacian(size) + (diagonal + 2 * beside) * Mesh::identity(size);
}

Mesh free_grid(la::Index side) {
  const Mesh steps = differences(side, false);
  return grid_of(transpose(steps) * steps);
}

/// The most memory that the set-up and a solve need, as a multiple of the matrix's.
double memory_to_solve(const Mesh& a) {
  const la::Index before = device().counters.live_bytes;
  device().counters.peak_bytes = before;
  amg_iterations(a);
  const la::Index vectors = a.rows() * 12 * 8;
  return static_cast<double>(device().counters.peak_bytes - before - vectors) /
         static_cast<double>(12 * a.nnz() + 4 * a.rows());
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(consistent_singular_systems, T, Types) {
  for (const la::Index side : {3, 100}) {
    const auto a = in_type<T>(free_grid(side));
    const auto prepared = solver(a, la::cg(), la::amg());
    const la::Vector<T> wanted = steps<T>(a.rows());
    Reference error = host(solve(prepared, a * wanted) - wanted);
    error.array() -= error.mean();
    BOOST_TEST(error.cwiseAbs().maxCoeff() < (sizeof(la::Real<T>) == 4 ? 2e-2 : 1e-5));
    BOOST_TEST(prepared.report().iterations < 30);
    BOOST_TEST(throws<la::ConvergenceError>([&] { host(solve(prepared, wanted)); }, "residual"));
  }
}

BOOST_AUTO_TEST_CASE(disconnected_parts_with_and_without_a_boundary) {
  const Mesh a =
      blockdiag(free_grid(30), 1e6 * laplacian(30), kron(Mesh::identity(200), free_grid(2)), Mesh(5, 5));
  const la::Vector<double> b = a * steps<double>(a.rows());
  const auto prepared = solver(a, la::cg(), la::amg());
  const la::Vector<double> x = solve(prepared, b);
  BOOST_TEST(close(host(a * x).topRows(900), host(b).topRows(900), 1e-5));
  BOOST_TEST(close(host(x).middleRows(900, 900), host(steps<double>(1800)).bottomRows(900), 1e-5));
  BOOST_TEST(prepared.report().iterations < 40);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(identity_and_penalty_rows_cost_no_iterations, T, Types) {
  const Mesh a = laplacian(60);
  const la::Index usual = amg_iterations(in_type<T>(a));
  BOOST_TEST(amg_iterations(in_type<T>(blockdiag(a, Mesh::identity(5000)))) <= usual + 2);
  std::vector<double> penalties(3600);
  std::fill_n(penalties.begin(), 60, 1e30);
  BOOST_TEST(amg_iterations(in_type<T>(a + diagonal_matrix(la::Vector<double>(penalties)))) <= 2 * usual);
  // Rows replaced by the identity's, with their columns left, make the matrix unsymmetric.
  const la::Vector<double> is_held = la::Vector<double>(penalties) > 0;
  BOOST_TEST(amg_iterations(in_type<T>(diagonal_matrix(1 - is_held) * a + diagonal_matrix(is_held)),
                            la::bicgstab()) <= usual);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(signs, T, Types) {
  const Mesh mass = tridiagonal(60, 1, 4);
  BOOST_TEST(amg_iterations(in_type<T>(kron(mass, mass))) <= 30);
  BOOST_TEST(amg_iterations(in_type<T>(abs(laplacian(40)))) <= 200);
  BOOST_TEST(amg_iterations(in_type<T>(-laplacian(40))) == amg_iterations(in_type<T>(laplacian(40))));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scales, T, Types) {
  const Mesh a = laplacian(30);
  const la::Index usual = amg_iterations(in_type<T>(a));
  const double huge = sizeof(la::Real<T>) == 4 ? 1e25 : 1e170;
  for (const double scale : {huge, 1 / huge}) BOOST_TEST(amg_iterations(in_type<T>(scale * a)) <= usual + 1);
  const la::Vector<double> units = exp(4 * steps<double>(900));
  BOOST_TEST(amg_iterations(in_type<T>(diagonal_matrix(units) * a * diagonal_matrix(units))) <= usual + 6);
  BOOST_TEST(amg_iterations(in_type<T>(diagonal_matrix(units) * a), la::bicgstab()) <= usual);
}

BOOST_AUTO_TEST_CASE(a_range_beyond_single_precision) {
  const Mesh a = blockdiag(1e60 * laplacian(20), 1e-60 * laplacian(20));
  const auto prepared = solver(a, la::cg(), la::amg());
  BOOST_TEST(contains(printed(prepared), "double precision"));
  iterations_to_steps(a, prepared);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tiny_matrices, T, Types) {
  const auto answer = [](const Mesh& a, const la::Vector<T>& b) {
    return host(solve(solver(in_type<T>(a), la::cg(), la::amg()), b));
  };
  BOOST_TEST(close(answer(line_laplacian(1), la::Vector<T>(std::vector<T>{6})), column({3}), 1e-5));
  BOOST_TEST(close(answer(line_laplacian(2), {0, 3}), column({1, 2}), 1e-5));
  BOOST_TEST(close(answer(line_laplacian(3), {0, 0, 4}), column({1, 2, 3}), 1e-5));
  BOOST_TEST(answer(Mesh(0, 0), {}).size() == 0);
}

BOOST_AUTO_TEST_CASE(stalled_coarsening_needs_no_dense_factor) {
  std::vector<double> counting(100'000);
  std::iota(counting.begin(), counting.end(), 1);
  BOOST_TEST(memory_to_solve(diagonal_matrix(la::Vector<double>(counting))) < 8);
  BOOST_TEST(memory_to_solve(tridiagonal(100'000, -1, 1000)) < 4);
}

BOOST_AUTO_TEST_CASE(hubs_and_random_graphs_do_not_fill_in) {
  const bool has_own_workspace = !device().info().prefers_vendor;  // cuSPARSE's products take more.
  constexpr la::Index size = 10'000;
  std::vector<la::Index> nodes(size);
  std::iota(nodes.begin(), nodes.end(), 0);
  const auto laplacian_of = [&](const std::vector<la::Index>& others, double weight) -> Mesh {
    const Mesh edges = Mesh::from_triplets(size, size, nodes, others, std::vector<double>(size, weight));
    return diagonal_matrix(row_sums(edges + transpose(edges))) - edges - transpose(edges);
  };
  for (const double weight : {1e-3, 10.0}) {
    const Mesh a = laplacian(100) + laplacian_of(std::vector<la::Index>(size, 5050), weight);
    // It is 4.65 on a GPU, where the dense coarse level counts at this size, and the hub's row is cut in
    // stretches.
    if (has_own_workspace) BOOST_TEST(memory_to_solve(a) < 5);
    BOOST_TEST(amg_iterations(a) <= 30);
  }
  Mesh graph = 1e-2 * Mesh::identity(size);
  for (int round = 0; round < 4; ++round) {
    std::vector<la::Index> others(size);
    for (la::Index& other : others) other = random_below(size);
    graph = graph + laplacian_of(others, 1);
  }
  if (has_own_workspace) BOOST_TEST(memory_to_solve(graph) < 4);
}

BOOST_AUTO_TEST_SUITE_END()
