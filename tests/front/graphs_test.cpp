#include "support/meshes.hpp"

BOOST_AUTO_TEST_SUITE(graph_searches)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_small_graph_with_a_stored_zero, T, Types) {
  const auto graph =
      la::SparseMatrix<T>::from_triplets(6, 6, {4, 0, 2, 5, 2}, {0, 2, 2, 3, 1}, {1, 2, 1, 1, 0});
  const auto [count, labels] = connected_components(graph);
  BOOST_TEST(count == 3);
  BOOST_TEST(connected_components(spones(graph)).count == 2);
  BOOST_TEST(connected_components(abs(graph) > 1.5).count == 5);
  BOOST_TEST(labels.to_host() == (std::vector<la::Index>{0, 1, 0, 2, 0, 2}));
  BOOST_TEST(breadth_first_levels(graph, 4).to_host() ==
             (std::vector<double>{1, infinity, 2, infinity, 0, infinity}));
  BOOST_TEST(breadth_first_levels(transpose(graph), {2, 3, 2}).to_host() ==
             (std::vector<double>{1, infinity, 0, 0, 2, 1}));
  BOOST_TEST(connected_components(la::SparseMatrix<T>()).count == 0);
  BOOST_TEST(throws<la::IndexError>([&] { breadth_first_levels(graph, 6); }, "node index 6"));
  BOOST_TEST(throws<la::ShapeError>([] { connected_components(la::SparseMatrix<T>(2, 3)); }, "square"));
}

BOOST_AUTO_TEST_CASE(long_paths_in_any_numbering) {
  constexpr la::Index nodes = 60'000;
  const Mesh paths = Mesh::from_diagonals(nodes, nodes, {3}, {1.0});
  const la::Indices order = argsort(la::random_uniform<double>(nodes, 1));
  const la::Vector<double> number = la::cast<double>(order);
  const auto [count, labels] = connected_components(paths(order, order));
  BOOST_TEST(count == 3);
  BOOST_TEST(unique(3 * la::cast<double>(labels) + mod(number, 3)).size() == 3);
  BOOST_TEST(connected_components(paths).count == 3);
  BOOST_TEST(matches(breadth_first_levels(paths(order, order), number < 3), host(floor(number / 3))));
}

BOOST_AUTO_TEST_CASE(the_levels_of_a_grid_are_its_diagonals) {
  constexpr la::Index side = 90;
  const la::Vector<double> steps = la::linspace<double>(0, side - 1, side);
  BOOST_TEST(matches(breadth_first_levels(laplacian(side), 0),
                     host(flatten(repeat_rows(steps, side) + repeat_cols(steps, side)))));
}

BOOST_AUTO_TEST_SUITE_END()
