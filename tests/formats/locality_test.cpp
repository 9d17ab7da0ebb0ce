// locality_order(), and solvers that use it inside.
#include <numeric>
#include <random>

#include "formats/visiting_order.hpp"
#include "storage/sparse.hpp"
#include "support/patterns.hpp"

namespace {

/// The same pattern, with each run of `block_size` rows and columns given a random place.
Entries shuffled(Entries entries, la::Index block_size = 1) {
  std::vector<la::Index> places(entries.rows / block_size);
  std::iota(places.begin(), places.end(), 0);
  std::shuffle(places.begin(), places.end(), std::mt19937(1));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (auto* indices : {&entries.row_indices, &entries.col_indices}) {
    for (la::Index& index : *indices) index = places[index / block_size] * block_size + index % block_size;
  }
  return entries;
}

template <class T>
double share_within(const la::SparseMatrix<T>& a, la::Index distance) {
  const la::Triplets<T> at = a.to_coo();
  double near = 0;
  for (std::size_t k = 0; k < at.rows.size(); ++k)
    near += std::abs(at.rows[k] - at.cols[k]) <= distance ? 1 : 0;
  return near / static_cast<double>(at.rows.size());
}

bool is_permutation(const la::Indices& list, la::Index size) {
  std::vector<la::Index> sorted = list.to_host();
  std::ranges::sort(sorted);
  return std::ssize(sorted) == size && std::ranges::adjacent_find(sorted) == sorted.end() &&
         (size == 0 || sorted.back() < size);
}

/// A shifted Laplacian with a little over two million entries, numbered at random.
template <class T>
la::SparseMatrix<T> shuffled_mesh(double drift) {
  static const Entries entries = shuffled(stencil(640));
  std::vector<T> values(entries.row_indices.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    const la::Index distance = entries.col_indices[k] - entries.row_indices[k];
    values[k] = distance == 0 ? number<T>(5)
                              : number<T>(distance > 0 ? drift - 1 : -1, distance > 0 ? 0.125 : -0.125);
  }
  return la::SparseMatrix<T>::from_triplets(entries.rows, entries.cols, entries.row_indices,
                                            entries.col_indices, values);
}

template <class T>
bool is_renumbered(const la::Solver<T>& kept) {
  std::ostringstream text;
  text << kept;
  return static_cast<bool>(contains(text.str(), "renumbers"));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(locality, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(brings_the_links_of_a_mesh_together, T, Types) {
  const Pair<T> a(shuffled(stencil(300)));
  const la::Indices p = locality_order(a.matrix);
  BOOST_TEST(is_permutation(p, a.matrix.rows()));
  BOOST_TEST((locality_order(2 * a.matrix).to_host() == p.to_host()));
  la::SparseMatrix<T> ordered = a.matrix(p, p);
  BOOST_TEST(share_within(a.matrix, 1000) < 0.25);
  BOOST_TEST(share_within(ordered, 1000) > 0.9);

  ordered.optimize();
  const Reference rx = Of<T>::random(a.matrix.rows());
  la::Vector<T> y(a.matrix.rows());
  y(p) = ordered * Of<T>::vector(rx)(p);
  BOOST_TEST(matches(y, times(a.reference, rx)));
  BOOST_TEST(contains(explain(y, ordered * y), "100% have 16-bit offsets"));
}

BOOST_AUTO_TEST_CASE(rows_are_visited_in_it_only_where_that_pays) {
  const la::ContextScope gpu(planned_as_h100());
  const auto is_ordered = [](const Entries& entries, la::Index row_bytes) {
    const Pair<float> a(entries);
    return visiting_order_for(device(), state_of(a.matrix)->pattern, row_bytes) != nullptr;
  };
  BOOST_TEST(is_ordered(shuffled(stencil(150)), 1536));
  BOOST_TEST(!is_ordered(shuffled(stencil(150)), 1024));
  BOOST_TEST(!is_ordered(stencil(150), 1536));
  Entries expander{22'500, 22'500};
  for (la::Index row = 0; row < expander.rows; ++row) {
    for (const la::Index factor : {7, 101, 1009, 10'007})
      expander.add_run(row, (row * factor + factor) % 22'499, 1);
  }
  BOOST_TEST(!is_ordered(shuffled(expander), 1536));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_that_visit_rows_in_it_are_right, T, Types) {
  Entries entries = stencil(150);
  entries.rows = entries.cols = entries.rows + 100;  // With empty rows, and one that is cut into chunks.
  entries.add_run(entries.rows - 1, 0, 700);
  const Pair<T> a(shuffled(entries));
  const la::Index width = 1536 / sizeof(T);
  const Reference left = Of<T>::random(entries.rows, 2);
  const Reference right = Of<T>::random(2, width);
  const Reference probe = Of<T>::random(width);
  const la::Matrix<T> b = Of<T>::matrix(left) * Of<T>::matrix(right);
  la::Matrix<T> c = b;
  c += a.matrix * b;
  const Reference probed = left * (right * probe);
  BOOST_TEST(matches(c * Of<T>::vector(probe), Reference(probed + times(a.reference, probed))));
  c = adjoint(a.matrix) * b;
  BOOST_TEST(matches(c * Of<T>::vector(probe), adjoint_times(a.reference, probed)));
  BOOST_TEST(cost_of([&] { c = a.matrix * b; }).analyses == 0);

  const Reference weighted = left * (right * right.transpose());
  const la::SparseMatrix<T> sampled = hadamard(a.matrix, b * transpose(b));
  const la::SparseMatrix<T> expected =
      hadamard(a.matrix, Of<T>::matrix(weighted) * transpose(Of<T>::matrix(left)));
  BOOST_TEST(matches(sampled.values(), host(expected.values())));
}

BOOST_AUTO_TEST_CASE(keeps_blocks_and_small_components_together) {
  const Pair<double> solid(shuffled(stencil(40, 3), 3));
  const std::vector<la::Index> p = locality_order(solid.matrix).to_host();
  la::Index parted = 0;
  for (la::Index k = 0; k < std::ssize(p); ++k) parted += p[k] == p[k - k % 3] / 3 * 3 + k % 3 ? 0 : 1;
  BOOST_TEST(parted == 0);

  Entries cliques{50'000, 50'000};
  for (la::Index row = 0; row < cliques.rows; ++row) cliques.add_run(row, row / 10 * 10, 10);
  const Pair<double> a(shuffled(cliques));
  const la::Indices order = locality_order(a.matrix);
  BOOST_TEST(share_within<double>(a.matrix(order, order), 10) > 0.9);
}

BOOST_AUTO_TEST_CASE(takes_any_square_pattern) {
  Entries star{30'000, 30'000};
  star.add_run(7, 0, star.cols);
  for (const Entries& entries : {Entries{0, 0}, Entries{1, 1}, Entries{500, 500}, star, power_law(4000)})
    BOOST_TEST(is_permutation(locality_order(Pair<float>(entries).matrix), entries.rows));
  BOOST_TEST(throws<la::ShapeError>([] { locality_order(la::SparseMatrix<double>(3, 4)); },
                                    "3 x 4, but must be square"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(large_reordered_solves)

BOOST_AUTO_TEST_CASE_TEMPLATE(give_the_answer_in_the_users_order, T, Types) {
  la::SparseMatrix<T> a = shuffled_mesh<T>(0.25);
  const SparseReference reference = reference_of(a);
  const Reference rx = Of<T>::random(a.rows());
  const auto b = Of<T>::vector(times(reference, rx));
  const double tolerance = epsilon<T> > 1e-10 ? 1e-3 : 1e-6;
  BOOST_TEST(close(host(solve(a, b)), rx, tolerance));

  auto kept = solver(a, la::bicgstab(), la::jacobi());
  BOOST_TEST(is_renumbered(kept));
  BOOST_TEST(close(host(solve(adjoint(kept), Of<T>::vector(adjoint_times(reference, rx)))), rx, tolerance));
  a *= 2;
  kept.update(a);
  BOOST_TEST(close(host(solve(kept, b)), rx / 2, tolerance));
  la::Vector<T> guess = Of<T>::vector(rx / 2);
  BOOST_TEST(kept.improve(guess, b).iterations == 0);
}

BOOST_AUTO_TEST_CASE(take_blocks_and_name_the_users_rows) {
  la::SparseMatrix<double> a = shuffled_mesh<double>(0);
  const Reference rx = Of<double>::random(a.rows(), 3);
  const auto kept = solver(a, la::cg(), la::amg());
  BOOST_TEST(is_renumbered(kept));
  BOOST_TEST(close(host(solve(kept, a * Of<double>::matrix(rx))), rx, 1e-6));
  BOOST_TEST(!is_renumbered(solver(a, la::cg(), la::block_jacobi(2))));
  a = a - la::SparseMatrix<double>::from_triplets(a.rows(), a.cols(), {4321}, {4321}, {5.0});
  BOOST_TEST(throws<la::SingularError>([&] { solver(a, la::cg(), la::jacobi()); }, "row 4321 "));
}

BOOST_AUTO_TEST_SUITE_END()
