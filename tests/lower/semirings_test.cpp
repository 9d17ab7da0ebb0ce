#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(semiring_statements)

namespace {

struct PlainRing {
  la::BuiltinSemiring ring;
  double identity;
  double (*add)(double, double);
  double (*multiply)(double, double);
};

double smaller(double a, double b) { return std::min(a, b); }
double larger(double a, double b) { return std::max(a, b); }
double plus(double a, double b) { return a + b; }

const std::array<PlainRing, 5> rings{
    {{la::min_plus, infinity, smaller, plus},
     {la::max_plus, -infinity, larger, plus},
     {la::max_times, -infinity, larger, [](double a, double b) { return a * b; }},
     {la::max_min, -infinity, larger, smaller},
     {la::or_and, 0, larger, [](double a, double b) { return a != 0 && b != 0 ? 1.0 : 0.0; }}}};

Reference plain_product(const PlainRing& ring, const SparseReference& a, const Reference& b) {
  Reference result = Reference::Constant(a.rows(), b.cols(), ring.identity);
  for (la::Index row = 0; row < a.rows(); ++row) {
    for (SparseReference::InnerIterator entry(a, row); entry; ++entry) {
      for (la::Index col = 0; col < b.cols(); ++col)
        result(row, col) = ring.add(result(row, col).real(),
                                    ring.multiply(entry.value().real(), b(entry.col(), col).real()));
    }
  }
  return result;
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(every_ring_in_every_format, T, RealTypes) {
  for (const Entries& entries : {stencil(30), stencil(12, 3), banded(1500, 40), power_law(3000)}) {
    Pair<T> a(entries);
    const Reference rb = Of<T>::random(entries.cols, 2, 0.7);
    const auto b = Of<T>::matrix(rb);
    for (const PlainRing& ring : rings) {
      const Reference expected = plain_product(ring, a.reference, rb);
      BOOST_TEST(matches(product(a.matrix, b, ring.ring), expected));
      for (const la::Format format : formats) {
        a.matrix.set_format(format);
        BOOST_TEST(matches(product(a.matrix, b.col(0), ring.ring), Reference(expected.col(0))));
      }
      BOOST_TEST(matches(product(transpose(a.matrix), b.col(1), ring.ring),
                         plain_product(ring, a.reference.transpose(), rb.col(1))));
    }
  }
}

BOOST_AUTO_TEST_CASE(compact_formats_leave_their_padding_out) {
  la::SparseMatrix<double> a = -spones(Pair<double>(stencil(50)).matrix);
  const Reference rx = Of<double>::random(a.cols());
  for (const la::Format format : {la::Format::row_table, la::Format::value_table, la::Format::one_triangle}) {
    a.set_format(format);
    for (const PlainRing& ring : rings)
      BOOST_TEST(
          matches(product(a, Of<double>::vector(rx), ring.ring), plain_product(ring, reference_of(a), rx)));
  }
}

BOOST_AUTO_TEST_CASE(a_stored_zero_is_an_edge) {
  const auto edges = la::SparseMatrix<double>::from_triplets(4, 4, {0, 1, 0}, {1, 2, 2}, {0, 2, 5});
  la::Vector<double> distance{0, infinity, infinity, infinity};
  for (int round = 0; round < 3; ++round)
    distance = minimum(distance, product(transpose(edges), distance, la::min_plus));
  BOOST_TEST(distance.to_host() == (std::vector<double>{0, 0, 2, infinity}));
  distance = product(edges, distance, la::min_plus);
  BOOST_TEST(distance.to_host() == (std::vector<double>{0, 4, infinity, infinity}));
}

BOOST_AUTO_TEST_CASE(a_sparse_result_has_the_products_pattern) {
  const auto edges =
      la::SparseMatrix<float>::from_triplets(4, 4, {0, 0, 1, 2, 3}, {1, 2, 3, 3, 0}, {1, 2, 6, 3, -3});
  const la::Triplets<float> paths = eval(product(edges, edges, la::min_plus)).to_coo();
  BOOST_TEST(paths.rows == (std::vector<la::Index>{0, 1, 2, 3, 3}));
  BOOST_TEST(paths.cols == (std::vector<la::Index>{3, 0, 0, 1, 2}));
  BOOST_TEST(paths.values == (std::vector<float>{5, 3, 0, -2, -1}));
}

BOOST_AUTO_TEST_CASE(nan_is_left_out_and_shapes_are_checked) {
  const auto a = Of<double>::sparse(known({{1, 2}, {3, 0}}));
  BOOST_TEST(eval(product(a, la::Vector<double>{test::nan, 5}, la::min_plus)).to_host() ==
             (std::vector<double>{7, infinity}));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(product(a, la::Vector<double>(3), la::or_and)); }, "2 x 2"));
  BOOST_TEST(eval(product(la::SparseMatrix<double>(1, 0), la::Vector<double>(), la::max_plus))(0) ==
             -infinity);
}

BOOST_AUTO_TEST_SUITE_END()
