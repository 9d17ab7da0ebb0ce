#include "formats/slicing.hpp"
#include "lacuna/kernels/gpu_limits.hpp"
#include "storage/sparse.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(card_limits)

BOOST_AUTO_TEST_CASE(launch_bounds_fit_each_generation) {
  using la::detail::resident_blocks;
  for (const auto& [architecture, of_256_threads] :
       {std::pair{750, 4}, {800, 8}, {860, 6}, {890, 6}, {900, 8}, {1000, 8}, {1200, 6}}) {
    BOOST_TEST(resident_blocks(256, 12, architecture) == of_256_threads);
    BOOST_TEST(resident_blocks(256, 3, architecture) == 3);
    BOOST_TEST(resident_blocks(1024, 2, architecture) == of_256_threads / 4);
  }
  BOOST_TEST(resident_blocks(32, 32, 860) == 16);
}

// Hot columns are the one plan whose shared memory follows the card.
BOOST_AUTO_TEST_CASE_TEMPLATE(hot_columns_fit_shared_memory, T, Types) {
  constexpr la::Index size = 40'000;
  constexpr la::Index row_length = 50;
  std::vector<la::Index> rows;
  std::vector<la::Index> cols;
  Reference expected = Reference::Zero(size, 1);
  const Reference x = Of<T>::random(size);
  for (la::Index k = 0; k < size * row_length; ++k) {
    rows.push_back(k / row_length);
    cols.push_back(k % 5 == 0 ? random_below(size) : random_below(3000) * 13);
    expected(rows.back()) += x(cols.back());
  }
  for (const la::Context& card : {planned_as_t4(), planned_as_a10()}) {
    const la::ContextScope scope(card);
    auto a = la::SparseMatrix<T>::from_triplets(size, size, rows, cols, std::vector<T>(rows.size(), 1));
    a.set_format(la::Format::sliced);
    BOOST_TEST(matches(a * Of<T>::vector(x), expected));
    const la::Index hot = la::detail::find_hot_columns(device(), state_of(a)->pattern->csr).columns.size;
    BOOST_TEST((hot > 0 && (hot + 1) * 16 <= device().info().shared_bytes_per_block));
  }
}

BOOST_AUTO_TEST_SUITE_END()
