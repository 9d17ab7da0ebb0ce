#include "interop/sharing.hpp"

#include <lacuna/interop/cusparse.hpp>

#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(gpu_sharing, OwnKernels, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(with_thrust) {
  BOOST_TEST(matches(through_thrust(), column({Number(0, 19), Number(0, 6), Number(0, 7)})));
  BOOST_TEST(throws<la::ShapeError>(wrap_too_few_elements, "3 elements don't make 2 x 2"));
  BOOST_TEST(throws<la::ShapeError>(iterate_over_gaps, "has gaps"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(with_cusparse, T, Types) {
  device().hooks.wide_offsets = false;
  const Reference ra = Of<T>::random(9, 7, 0.4);
  const Reference rb = Of<T>::random(7, 3);
  const auto matrix = to_cusparse(Of<T>::sparse(ra));  // It keeps the memory alive.
  const auto b = Of<T>::matrix(rb, la::Layout::col_major);
  la::Matrix<T> c(9, 3);
  cusparseHandle_t handle = nullptr;
  BOOST_TEST_REQUIRE(cusparseCreate(&handle) == CUSPARSE_STATUS_SUCCESS);
  BOOST_TEST(cusparseSetStream(handle, la::Context::current().stream()) == CUSPARSE_STATUS_SUCCESS);
  alignas(16) const T one = 1;
  la::Vector<T> workspace(4096);
  BOOST_TEST(cusparseSpMM(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one,
                          matrix, to_cusparse(b), &one, to_cusparse(c), la::detail::cuda_type<T>,
                          CUSPARSE_SPMM_ALG_DEFAULT, workspace.data()) == CUSPARSE_STATUS_SUCCESS);
  BOOST_TEST(matches(c, Reference(ra * rb)));
  BOOST_TEST(cusparseDestroy(handle) == CUSPARSE_STATUS_SUCCESS);

  la::Vector<T> y(9);
  la::wrap_cusparse<T>(to_cusparse(y)) =
      la::wrap_cusparse<const T>(matrix) * la::wrap_cusparse<const T>(to_cusparse(b)).col(1);
  BOOST_TEST(matches(y, Reference(ra * rb.col(1))));
  BOOST_TEST(throws<la::ShapeError>([&] { to_cusparse(c.col(0)); }, "has gaps"));
  using Other = std::conditional_t<std::is_same_v<T, float>, double, float>;
  BOOST_TEST(throws<la::Error>([&] { la::wrap_cusparse<Other>(to_cusparse(y)); }, "another type"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(host_memory_is_not_shared_with_cusparse) {
  const la::ContextScope scope(la::Context::cpu());
  BOOST_TEST(throws<la::DeviceError>([] { to_cusparse(la::SparseMatrix<double>::identity(2)); },
                                     "lives on the CPU"));
}
