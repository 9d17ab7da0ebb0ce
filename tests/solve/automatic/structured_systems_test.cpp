// What solve(A, b) finds in a matrix, whatever its numbering and units, and how it weighs the costs.
#include "support/coupled.hpp"

BOOST_AUTO_TEST_SUITE(large_structured_systems)

namespace {

/// Renumbers the system at random, and returns the methods that solved it.
std::string methods_for(const Mesh& given, const la::Vector<double>& answer) {
  const std::vector<la::Index> order = shuffled(given.rows());
  const Mesh a = given(order, order);
  const la::Vector<double> x = answer(order);
  const auto prepared = solver(a);
  BOOST_TEST(each_close(host(solve(prepared, a * x)), host(x), 1e-5));
  return prepared.report().method;
}

}  // namespace

BOOST_AUTO_TEST_CASE(saddle_points_are_iterated_on_in_any_units) {
  const Channel channel(120);
  for (const Mesh& a : {channel.stokes(), channel.darcy(), circuit(200)}) {
    const la::Vector<double> units = where(diagonal(a) > 0, 1.0, 0x1p30);
    const Mesh scales = diagonal_matrix(units);
    BOOST_TEST(methods_for(a, steps<double>(a.rows())) == "BiCGSTAB with saddle-point blocks");
    BOOST_TEST(methods_for(scales * a * scales, divide(steps<double>(a.rows()), units)) ==
               "BiCGSTAB with saddle-point blocks");
  }
}

// The vendor's products of sparse matrices need large workspaces.
BOOST_FIXTURE_TEST_CASE(a_circuit_takes_under_eight_times_its_memory, OwnKernels) {
  const Mesh a = circuit(400);
  const la::Vector<double> wanted = steps<double>(a.rows());
  const la::Vector<double> b = a * wanted;
  la::Vector<double> x(a.rows());
  const la::Index before = device().counters.peak_bytes = device().counters.live_bytes.load();
  x = solve(a, b);
  BOOST_TEST(device().counters.peak_bytes - before < 8 * (12 * a.nnz() + 4 * a.rows()));
  BOOST_TEST(each_close(host(x), host(wanted), 1e-5));
}

BOOST_AUTO_TEST_CASE(a_reservoir_gets_cpr) {
  BOOST_TEST(methods_for(waterflood(150), flood_answer(45'000)) == "BiCGSTAB with CPR");
}

BOOST_AUTO_TEST_CASE(a_markov_chain_with_hubs_gets_sweeps) {
  constexpr la::Index size = 60'000;
  std::vector<la::Index> from, to;
  for (la::Index link = 0; link < 4 * size; ++link) {
    from.push_back(link / 4);
    to.push_back(link % 4 == 0 ? link / 4 % 7 : link * link / 5 % size);
  }
  const Mesh moves = Mesh::from_triplets(size, size, to, from, std::vector<double>(4 * size, 0.25));
  BOOST_TEST(methods_for(Mesh::identity(size) - (1 - 0x1p-9) * moves, steps<double>(size)) ==
             "BiCGSTAB with Jacobi sweeps");
}

BOOST_AUTO_TEST_CASE(a_solid_whose_nodes_differ_in_size_keeps_its_components) {
  const Beam beam(60, 8, 3);
  const la::Index size = beam.stiffness.rows();
  // The nodes of one face slide along it, and all x come before all y and all z.
  std::vector<la::Index> kept;
  for (la::Index axis = 0; axis < 3; ++axis) {
    for (la::Index row = axis; row < size; row += 3) {
      if (axis != 1 || row / 3 % 8 != 0) kept.push_back(row);
    }
  }
  const Mesh a = beam.stiffness(kept, kept);
  const auto prepared = solver(a, la::cg({.rtol = 1e-11}), la::amg());
  BOOST_TEST(contains(printed(prepared), "3 unknowns at a node"));
  BOOST_TEST(iterations_to_steps(a, prepared) <=
             iterations_to_steps(beam.stiffness, solver(beam.stiffness, la::cg({.rtol = 1e-11}), la::amg())));
}

BOOST_AUTO_TEST_CASE(a_solid_keeps_its_components_in_any_order_and_any_units) {
  const Beam beam(60, 8, 3, 0.3);
  const la::Index size = beam.stiffness.rows();
  const auto iterations = [](const Mesh& a, const la::Vector<double>& x) {
    const auto prepared = solver(a, la::cg({.rtol = 1e-12}), la::amg());
    BOOST_TEST(contains(printed(prepared), "3 unknowns at a node"));
    BOOST_TEST(each_close(host(solve(prepared, a * x)), host(x), 1e-4));
    return prepared.report().iterations;
  };
  const la::Index usual = iterations(beam.stiffness, steps<double>(size));
  const std::vector<la::Index> order = shuffled(size);
  const Mesh mixed = beam.stiffness(order, order);
  BOOST_TEST(iterations(mixed, steps<double>(size)) < 1.5 * usual);
  BOOST_TEST(iterations(prune(mixed), steps<double>(size)) < 1.5 * usual);
  const la::Vector<double> units = exp(2 * sin(pow(la::linspace<double>(1, 999, size), 2)));
  const Mesh scales = diagonal_matrix(units);
  BOOST_TEST(iterations(scales * mixed * scales, divide(steps<double>(size), units)) < 2 * usual);
}

BOOST_AUTO_TEST_CASE(multigrid_finds_a_unit_for_each_unknown) {
  const Mesh a = jumping_conductivity(32);
  const auto units = [&](double seed) {
    return eval(exp(3 * sin(pow(la::linspace<double>(seed, 999, a.rows()), 2))));
  };
  const la::Vector<double> x = divide(steps<double>(a.rows()), units(1));
  for (const double seed : {1, 2}) {
    const Mesh scaled = diagonal_matrix(units(seed)) * a * diagonal_matrix(units(1));
    const auto prepared = solver(scaled, la::bicgstab({.rtol = 1e-11}), la::amg());
    BOOST_TEST(each_close(host(solve(prepared, scaled * x)), host(x), 1e-5));
    BOOST_TEST(prepared.report().iterations < 50);
  }
}

BOOST_AUTO_TEST_CASE(components_without_common_entries_are_no_nodes) {
  const Mesh a = kron(laplacian(40), Mesh::identity(2));
  const auto prepared = solver(a, la::cg(), la::amg());
  BOOST_TEST(printed(prepared).find("at a node") == std::string::npos);
  BOOST_TEST(iterations_to_steps(a, prepared) < 25);
}

BOOST_AUTO_TEST_CASE(a_solver_that_is_used_again_and_again_moves_to_factors) {
  const la::ContextScope inside(la::Context::cpu());
  const Mesh a = Channel(100).stokes();
  for (const bool is_repeatable : {false, true}) {
    const auto prepared = solver(a, is_repeatable ? la::repeatable() : la::Method());
    std::vector<std::string> methods;
    for (int use = 0; use < 6; ++use) {
      iterations_to_steps(a, prepared);
      methods.push_back(prepared.report().method);
    }
    BOOST_TEST(contains(methods.front(), "saddle-point"));
    BOOST_TEST((methods.back() == methods.front()) == is_repeatable);
    BOOST_TEST(printed(prepared).starts_with("It has been used so often") != is_repeatable);
  }
}

BOOST_AUTO_TEST_SUITE_END()
