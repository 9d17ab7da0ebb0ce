#include <sstream>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(display)

namespace {

template <class E>
std::string printed(const E& expression) {
  std::ostringstream out;
  out.precision(3);
  out << expression;
  return out.str();
}

}  // namespace

BOOST_AUTO_TEST_CASE(containers_and_expressions_print) {
  BOOST_TEST(printed(la::Vector<double>{1, 2} / 3) == "[0.333, 0.667]");
  BOOST_TEST(printed(la::Vector<std::complex<float>>{{1, -2}}) == "[1-2i]");
  BOOST_TEST(printed(la::Vector<float>(1000, 7)) == "[7, 7, 7, ..., 7, 7, 7] (1000 elements)");
  BOOST_TEST(printed(la::Matrix<double>{{1, 20}, {-3, 4}}) == "2 x 2 matrix\n   1  20\n  -3   4");
  BOOST_TEST(printed(Of<double>::sparse(known({{1, 0}, {0, 2.5}}))) ==
             "2 x 2 sparse matrix with 2 entries\n  1    .\n  .  2.5");
  BOOST_TEST(printed(la::SparseMatrix<double>::from_triplets(99, 99, {0, 70}, {5, 6}, {1, 2})) ==
             "99 x 99 sparse matrix with 2 entries\n   (0, 5)  1\n  (70, 6)  2");
  BOOST_TEST(printed(la::SparseMatrix<double>()) == "0 x 0 sparse matrix with 0 entries");
  BOOST_TEST(printed(la::Blocks<double>(1, 1, {5})) == "1 blocks with 1 rows in all\nblock 0\n  5");
}

BOOST_AUTO_TEST_CASE(spy_draws_the_pattern) {
  BOOST_TEST(spy(la::SparseMatrix<float>::identity(4000), 2) ==
             "┌──┐\n│⠑⢄│\n└──┘\n4000 x 4000, 4000 entries\n");
  BOOST_TEST(contains(spy_svg(transpose(Of<double>::sparse(known({{1, 0}, {1, 0}, {0, 1}})))),
                      R"(d="M0 0h2v1h-2zM2 1h1v1h-1z")"));
  BOOST_TEST(throws<la::ShapeError>([] { spy(la::SparseMatrix<float>(), 0); }, "size is 0"));
}

BOOST_AUTO_TEST_SUITE_END()
