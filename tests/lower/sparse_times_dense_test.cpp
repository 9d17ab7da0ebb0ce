#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(sparse_times_dense, OwnKernels)

namespace {

template <class T>
void check_product(const Pair<T>& a, la::Index width) {
  Reference rb = Of<T>::random(a.matrix.cols(), width);
  rb(0, width - 1) = test::nan;
  const Reference rc = Of<T>::random(a.matrix.rows(), width);
  const T alpha = number<T>(0.5, 2);
  const Reference expected = Number(alpha) * times(a.reference, rb) + 3.0 * rc;
  const Reference adjoint_expected = adjoint_times(a.reference, rc);
  for (const la::Layout b_layout : layouts) {
    for (const la::Layout c_layout : layouts) {
      auto b = Of<T>::matrix(rb, b_layout);
      auto c = Of<T>::matrix(rc, c_layout);
      auto t = Of<T>::matrix(rc.transpose(), c_layout);
      BOOST_TEST(matches(t = alpha * transpose(a.matrix * b) + 3 * t, Reference(expected.transpose())));
      la::Matrix<T> back(0, 0, b_layout);
      BOOST_TEST(matches(back = adjoint(a.matrix) * c, adjoint_expected));
      BOOST_TEST(matches(c = alpha * a.matrix * b + 3 * c, expected));
    }
  }
}

template <class T>
bool uses_tensor_cores(const la::SparseMatrix<T>& a, la::Index width) {
  return contains(explain(la::Matrix<T>(), a * la::Matrix<T>(a.cols(), width)), "tensor cores");
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(every_width_with_long_and_empty_rows, T, Types) {
  Entries entries{150, 700};
  for (la::Index row = 0; row < entries.rows; ++row)
    entries.add_run(row, row, row % 50 == 7 ? 249 + 4 * row % 300 : row % 19);
  entries.add_run(149, 0, 700);
  const Pair<T> a(entries);
  for (const la::Index width : {2, 3, 4, 8, 13, 16, 32, 68})
    BOOST_TEST_CONTEXT("width " << width) check_product(a, width);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_blocks, T, Types) {
  for (const la::Index size : {2, 3, 8, 16}) {
    const Pair<T> a(stencil(3, size));
    const la::Matrix<T> wide(a.matrix.cols(), 64);
    BOOST_TEST(contains(explain(la::Matrix<T>(), a.matrix * wide), size == 2 ? "CSR SpMM" : "block SpMM"));
    for (const la::Index width : {5, 64, 132})
      BOOST_TEST_CONTEXT("blocks of " << size << ", width " << width) check_product(a, width);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_of_sixteen_in_uneven_rows, T, Types) {
  Entries entries{80, 640};
  for (la::Index row = 16; row < entries.rows; ++row) entries.add_run(row, row / 16 * 48, row / 16 * 16);
  const Pair<T> a(entries);
  BOOST_TEST(uses_tensor_cores(a.matrix, 4) == device().info().has_fast_tensor_cores);
  for (const la::Index width : {2, 4, 7, 16, 36, 67, 72})
    BOOST_TEST_CONTEXT("width " << width) check_product(a, width);
}

// A warp looks up 32 blocks at a time. One long row is worth waiting for only beside much other work.
BOOST_AUTO_TEST_CASE(long_rows_of_blocks) {
  Entries entries{1024, 640};
  for (la::Index row = 0; row < entries.rows; ++row)
    entries.add_run(row, row / 16 % 3 * 16, row < 16 ? 34 * 16 : 15 * 16);
  const Pair<float> a(entries);
  BOOST_TEST(!uses_tensor_cores(a.matrix, 4));
  constexpr la::Index width = 768;
  BOOST_TEST(uses_tensor_cores(a.matrix, width) == device().info().has_fast_tensor_cores);
  const Reference x = Of<float>::random(640);
  const Reference y = Of<float>::random(1, width);
  for (const la::Layout layout : layouts) {
    const auto b = Of<float>::matrix(x * y, layout);
    BOOST_TEST(matches(a.matrix * b, Reference(times(a.reference, x) * y)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_of_sixteen_finish_any_statement, T, Types) {
  const Pair<T> a(stencil(2, 16));
  const Reference rb = Of<T>::random(64, 40);
  const Reference rd = Of<T>::random(64, 40);
  const Reference whole = Of<T>::random(66, 43);
  const auto b = Of<T>::matrix(rb);
  // Values that start between two packets.
  const auto csr = a.matrix.to_csr();
  la::Vector<T> values = concat(la::Vector<T>(1), la::Vector<T>(csr.values));
  const la::detail::CsrView arrays = state_of(a.matrix)->pattern->csr;
  const la::Indices offsets(csr.offsets);
  const auto shifted = la::wrap_csr(64, 64, a.matrix.nnz(), state_of(offsets)->values.data(), arrays.columns,
                                    values.data() + 1);
  for (const la::Layout layout : layouts) {
    const auto d = Of<T>::matrix(rd, layout);
    for (const la::Layout c_layout : layouts) {
      auto c = Of<T>::matrix(whole, c_layout);
      c(la::range(1, 65), la::range(1, 41)) = hadamard(d, shifted * b - conj(d)) + 2;
      Reference expected = whole;
      expected.block(1, 1, 64, 40) = rd.cwiseProduct(times(a.reference, rb) - rd.conjugate()).array() + 2.0;
      BOOST_TEST(matches(c, expected));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sliced_and_block_formats, T, Types) {
  for (const la::Format format : {la::Format::sliced, la::Format::block}) {
    Pair<T> a(stencil(9, format == la::Format::block ? 5 : 1));
    a.matrix.set_format(format);
    for (const la::Layout layout : layouts) {
      const la::Matrix<T> b(a.matrix.cols(), 8, layout);
      BOOST_TEST(contains(explain(la::Matrix<T>(), a.matrix * b), "1. sliced SpMM"));
    }
    for (const la::Index width : {2, 3, 4, 8, 12, 19, 36})
      BOOST_TEST_CONTEXT("width " << width) check_product(a, width);
    a.matrix *= 2;
    a.reference *= 2;
    check_product(a, 8);
  }
}

BOOST_AUTO_TEST_CASE(a_real_sliced_matrix_times_complex_columns) {
  Pair<float> a(stencil(9));
  a.matrix.set_format(la::Format::sliced);
  for (const la::Index width : {2, 8, 14}) {
    const Reference rb = Of<std::complex<float>>::random(81, width);
    for (const la::Layout layout : layouts)
      BOOST_TEST(matches(a.matrix * Of<std::complex<float>>::matrix(rb, layout), times(a.reference, rb)));
  }
}

BOOST_AUTO_TEST_CASE(reuse_gives_a_stencil_slices) {
  const Pair<float> a(stencil(270));
  const Reference rb = Of<float>::random(a.matrix.cols(), 2);
  const auto b = Of<float>::matrix(rb, la::Layout::col_major);
  la::Matrix<float> c;
  BOOST_TEST(contains(explain(c, a.matrix * b), "CSR SpMM"));
  for (int i = 0; i < 17; ++i) c = a.matrix * b;
  BOOST_TEST(contains(explain(c, a.matrix * b), "sliced SpMM"));
  BOOST_TEST(matches(c, times(a.reference, rb)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(strided_and_unaligned_views, T, Types) {
  const Pair<T> a(stencil(4, 4));
  const Reference whole = Of<T>::random(130, 131);
  const auto b = Of<T>::matrix(whole);
  for (const la::Layout layout : layouts) {
    auto c = Of<T>::matrix(whole, layout);
    Reference expected = whole;
    c(la::range(1, 65), la::range(1, 65)) = a.matrix * b(la::range(3, 67), la::range(1, 65));
    expected.block(1, 1, 64, 64) = times(a.reference, whole.block(3, 1, 64, 64));
    c(la::range(129, 65, -1), la::range(70, 76, 2)) =
        a.matrix * conj(b(la::range(0, 128, 2), la::range(9, 0, -3)));
    expected(Eigen::seq(129, 66, -1), Eigen::seq(70, 74, 2)) =
        times(a.reference, whole(Eigen::seq(0, 126, 2), Eigen::seq(9, 1, -3)).conjugate());
    BOOST_TEST(matches(c, expected));
  }
  BOOST_TEST(
      matches(norm(a.matrix * b(la::range(0, 64), la::all)), times(a.reference, whole.topRows(64)).norm()));
}

BOOST_AUTO_TEST_CASE(millions_of_rows_or_columns) {
  constexpr la::Index many = 2'200'000;
  const auto a = Of<float>::sparse(known({{1, 2}, {0, 3}}));
  const la::Matrix<float> wide = la::Matrix<float>(2, many) + 1;
  BOOST_TEST(matches(sum(a * wide), 6 * many));
  BOOST_TEST(matches(sum(transpose(wide) * a), 6 * many));
  BOOST_TEST(matches(sum(la::SparseMatrix<float>::identity(many) * transpose(wide)), 2 * many));
}

BOOST_AUTO_TEST_CASE(explain_shows_a_change_of_layout) {
  const Pair<double> scattered(banded(2000, 900));
  const Pair<double> regular(stencil(40));
  const auto plan = [](const la::SparseMatrix<double>& a, la::Layout layout) {
    return explain(la::Matrix<double>(0, 0, layout), a * la::Matrix<double>(a.cols(), 8, layout));
  };
  BOOST_TEST(contains(plan(scattered.matrix, la::Layout::col_major), "1. change of layout: t1 = D1"));
  BOOST_TEST(contains(plan(scattered.matrix, la::Layout::row_major), "1 step"));
  BOOST_TEST(contains(plan(regular.matrix, la::Layout::col_major), "1 step"));
}

BOOST_AUTO_TEST_CASE(chains_are_ordered_by_cost) {
  const Pair<float> a(stencil(30));
  const auto plan = [&](la::Index features, la::Index outputs) {
    return explain(la::Matrix<float>(),
                   a.matrix * la::Matrix<float>(900, features) * la::Matrix<float>(features, outputs));
  };
  BOOST_TEST(contains(plan(128, 8), "1. cuBLAS product"));
  BOOST_TEST(contains(plan(8, 128), "1. CSR SpMM"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_sampled_product_computes_only_stored_entries, T, Types) {
  const Reference ra = Of<T>::random(30, 50, 0.3);
  const auto a = Of<T>::sparse(ra);
  const T alpha = number<T>(2, 1);
  for (const la::Index depth : {0, 1, 7, 8, 32, 72}) {
    const Reference ru = Of<T>::random(30, depth);
    const Reference rv = Of<T>::random(50, depth);
    const Reference expected = ra.cwiseProduct(ru * rv.adjoint());
    for (const la::Layout layout : layouts) {
      const auto u = Of<T>::matrix(ru, layout);
      const auto v = Of<T>::matrix(rv, layout);
      BOOST_TEST(matches(hadamard(a, u * adjoint(v)), expected));
      BOOST_TEST(matches(adjoint(hadamard(adjoint((alpha * v) * adjoint(u)), a)),
                         Reference(Number(alpha) * expected.adjoint())));
    }
  }

  constexpr la::Index huge = 1'000'000;  // The dense product would take terabytes.
  const la::Vector<T> x(huge, 2);
  BOOST_TEST(matches(sum(hadamard(la::SparseMatrix<T>::identity(huge), x * transpose(x))), 4 * huge));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gpu_sampled_products, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE_TEMPLATE(by_tiles_of_columns, T, Types) {
  // About two entries of a row in each tile, with a full row and empty ones.
  Entries entries{20'001, 8003};
  for (la::Index k = 0; k < 80 * entries.rows; ++k)
    entries.add(random_below(entries.rows - 9), random_below(entries.cols));
  entries.add_run(77, 0, entries.cols);
  const Pair<T> a(entries);
  for (const la::Index bytes : {1024, 848}) {
    const la::Index depth = bytes / la::Index{sizeof(T)};
    // Each row is a multiple of one vector, so the reference needs no long sums.
    const Reference left = Of<T>::random(entries.rows), right = Of<T>::random(entries.cols);
    const Reference along = Of<T>::random(depth);
    const auto u = Of<T>::matrix(left * along.transpose()), v = Of<T>::matrix(right * along.transpose());
    const Eigen::VectorXcd down = along.squaredNorm() * left.col(0);
    const Eigen::VectorXcd across = right.col(0).conjugate();
    const SparseReference expected = down.asDiagonal() * a.reference * across.asDiagonal();
    BOOST_TEST(same_sparse(la::SparseMatrix<T>(hadamard(a.matrix, u * adjoint(v))), expected));
  }
}

BOOST_AUTO_TEST_SUITE_END()
