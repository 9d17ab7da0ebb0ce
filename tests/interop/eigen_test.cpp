#include <lacuna/interop/eigen.hpp>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(eigen_interop)

namespace {

template <class Sparse>
void check_sparse() {
  using T = typename Sparse::Scalar;
  const Reference ra = known({{1, 0, number<T>(2, 1)}, {0, 3, 0}, {4, 0, 5}});
  Sparse a(3, 3);
  a.reserve(Eigen::VectorXi::Constant(3, 3));
  for (const auto& [i, j] : {std::pair{2, 2}, {0, 2}, {1, 1}, {2, 0}, {0, 0}})
    a.insert(i, j) = la::detail::convert<T>(ra(i, j));
  BOOST_TEST(matches(la::from_eigen(a), ra));
  BOOST_TEST(!a.isCompressed());
  BOOST_TEST(matches(la::from_eigen(a.adjoint()), Reference(ra.adjoint())));
  BOOST_TEST(matches(la::from_eigen(a.block(0, 1, 2, 2)), Reference(ra.block(0, 1, 2, 2))));
  BOOST_TEST(matches(la::from_eigen(a.template selfadjointView<Eigen::Lower>()),
                     Reference(ra.selfadjointView<Eigen::Lower>())));
  BOOST_TEST(matches(la::from_eigen(a.template selfadjointView<Eigen::Upper>()),
                     Reference(ra.selfadjointView<Eigen::Upper>())));
  a.makeCompressed();
  BOOST_TEST(matches(
      la::from_eigen(Eigen::Map<const Sparse>(3, 3, 5, a.outerIndexPtr(), a.innerIndexPtr(), a.valuePtr())),
      ra));
  BOOST_TEST(matches(la::from_eigen(Sparse(0, 4)), Reference(0, 4)));
  const auto back = la::to_eigen<typename Sparse::StorageIndex>(2 * la::from_eigen(a));
  BOOST_TEST(back.nonZeros() == 5);
  BOOST_TEST(close(back.toDense().template cast<Number>(), 2.0 * ra, 0));
}

}  // namespace

BOOST_AUTO_TEST_CASE(sparse_in_any_storage) {
  check_sparse<Eigen::SparseMatrix<double>>();
  check_sparse<Eigen::SparseMatrix<std::complex<float>, Eigen::RowMajor, short>>();
  BOOST_TEST(throws<la::ShapeError>([] { la::to_eigen<short>(la::SparseMatrix<double>::identity(40'000)); },
                                    "too large"));
}

BOOST_AUTO_TEST_CASE(an_unsorted_map) {
  const std::array offsets{0, 2, 3};
  const std::array rows{1, 0, 1};
  const std::array values{3.0, 2.0, 4.0};
  const Eigen::Map<const Eigen::SparseMatrix<double>> map(2, 2, 3, offsets.data(), rows.data(),
                                                          values.data());
  BOOST_TEST(matches(la::from_eigen(map), known({{2, 0}, {3, 4}})));
}

BOOST_AUTO_TEST_CASE(arrays_with_gaps_are_refused) {
  const la::Vector<double> x{10, 11, 12, 13, 14, 15};
  const Eigen::MatrixXi table{{0, 1, 2}, {3, 4, 5}};
  BOOST_TEST(throws<la::ShapeError>([&] { eval(x(table.row(0))); }, "has gaps"));
  BOOST_TEST(matches(x(table.row(0).eval()), column({10, 11, 12})));
  BOOST_TEST(matches(x(table.col(1)), column({11, 14})));
}

BOOST_AUTO_TEST_CASE(dense_vectors_matrices_and_blocks) {
  const Reference r = Of<Number>::random(5, 4);
  const Eigen::Matrix<float, 2, 3, Eigen::RowMajor> by_rows{{1, 2, 3}, {4, 5, 6}};
  BOOST_TEST(matches(la::from_eigen(by_rows), known({{1, 2, 3}, {4, 5, 6}})));
  BOOST_TEST(matches(la::from_eigen(by_rows.col(1).array() + 1), column({3, 6})));
  BOOST_TEST(matches(la::from_eigen(r.block(1, 1, 3, 2)), Reference(r.block(1, 1, 3, 2))));
  BOOST_TEST(matches(la::from_eigen(r.row(2)), Reference(r.row(2).transpose())));
  BOOST_TEST(
      matches(la::from_eigen(r.triangularView<Eigen::Upper>()), Reference(r.triangularView<Eigen::Upper>())));
  BOOST_TEST(close(la::to_eigen(transpose(Of<Number>::matrix(r))), r.transpose(), 0));
  const Eigen::VectorXcd v = la::to_eigen(la::from_eigen(r).row(1));
  BOOST_TEST(close(v, r.row(1).transpose(), 0));
}

BOOST_AUTO_TEST_SUITE_END()
