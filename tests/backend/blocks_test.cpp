#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(block_solves)

namespace {

/// Well-conditioned, with the large entries off the diagonal so that rows must be exchanged.
template <class T>
std::vector<Reference> random_blocks(const std::vector<la::Index>& sizes) {
  std::vector<Reference> blocks;
  for (const la::Index n : sizes) {
    Reference block = Of<T>::random(n, n);
    for (la::Index i = 0; i < n; ++i) block(i, (i + 1) % n) = static_cast<double>(n + 1);
    blocks.push_back(block);
  }
  return blocks;
}

// One of each method and several register classes, with an empty block.
const std::vector<la::Index> mixed_sizes{3, 10, 0, 1, 40, 10, 32, 3, 135, 17, 70};

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(known_answers, T, Types) {
  BOOST_TEST(
      matches(solve(blockdiag(la::Blocks<T>(1, 2, {0, 4, 5, 1})), la::Vector<T>{8, 7}), column({1, 2})));
  const la::Vector<T> r{7, 10};
  BOOST_TEST(
      matches(solve(blockdiag(la::Blocks<T>(1, 2, {1, 2, 3, 4}, la::Layout::col_major)), r), column({1, 2})));
  BOOST_TEST(matches(solve(blockdiag(la::Blocks<T>(1, 2, {1, 2, 3, 4})), r), column({-4, 5.5})));
  BOOST_TEST(matches(solve(blockdiag(la::Blocks<T>(0, 3)), la::Vector<T>()), Reference(0, 1)));

  la::Blocks<T> ls(1, 2, {2, 0, 1, 4});
  const la::Vector<T> side{2, 9};
  const auto solution = solve(blockdiag(ls), side);
  BOOST_TEST(matches(solution, column({1, 2})));
  ls *= 2;
  BOOST_TEST(matches(solution, column({0.5, 1})));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(solve(blockdiag(ls), la::Vector<T>(3))); }, "2 rows in all"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(every_form_of_statement, T, Types) {
  const std::vector<Reference> blocks = random_blocks<T>(mixed_sizes);
  const Reference m = joined(blocks);
  const Reference rx = Of<T>::random(m.rows());
  const Reference rmany = Of<T>::random(m.rows(), 3);
  const auto x = Of<T>::vector(rx);
  const T alpha = number<T>(2, 1);
  for (const la::Layout layout : layouts) {
    const auto ls = Of<T>::blocks(blocks, layout);
    const auto l = blockdiag(ls);
    const auto kept = solver(l);
    const auto many = Of<T>::matrix(rmany, layout);
    BOOST_TEST(matches(l * x - x, Reference(m * rx - rx)));
    BOOST_TEST(matches(adjoint(l) * many, Reference(m.adjoint() * rmany)));
    BOOST_TEST(matches(transpose(many) * l, Reference(rmany.transpose() * m)));
    BOOST_TEST(matches(la::SparseMatrix<T>(l), m));

    BOOST_TEST(matches(solve(l, l * x), rx));
    BOOST_TEST(matches(solve(l, l * many), rmany));
    BOOST_TEST(matches(solve(transpose(l), transpose(l) * many), rmany));
    BOOST_TEST(matches(x + 2 * solve(adjoint(alpha * l), adjoint(alpha * l) * x), Reference(3.0 * rx)));
    BOOST_TEST(matches(solve(kept, l * many), rmany));
    BOOST_TEST(matches(solve(transpose(kept), transpose(l) * x), rx));
    BOOST_TEST(matches(solve(adjoint(kept), adjoint(l) * many), rmany));
    la::Vector<T> h = l * x;
    BOOST_TEST(matches(h = solve(l, h), rx));
    h = adjoint(l) * x;
    BOOST_TEST(matches(h = solve(adjoint(kept), h), rx));
    BOOST_TEST(close(host(ls), m, 0));
  }
}

// These sizes have kernels of their own, which need aligned memory.
BOOST_AUTO_TEST_CASE_TEMPLATE(wrapped_blocks_at_any_address, T, Types) {
  constexpr la::Index count = 5;
  for (const la::Index n : {16, 32}) {
    const std::vector<Reference> blocks = random_blocks<T>(std::vector<la::Index>(count, n));
    const Reference rx = Of<T>::random(count * n);
    const auto r = Of<T>::vector(joined(blocks) * rx);
    for (const la::Layout layout : layouts) {
      for (const la::Index offset : {0, 1}) {
        la::Vector<T> memory(offset + count * n * n);
        auto ls = la::wrap_blocks(memory.data() + offset, count, n, layout);
        ls = Of<T>::blocks(blocks, layout);
        BOOST_TEST(matches(solve(blockdiag(ls), r), rx));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(real_blocks_with_complex_sides, R, RealTypes) {
  const std::vector<Reference> blocks = random_blocks<R>(mixed_sizes);
  const auto ls = Of<R>::blocks(blocks);
  const Reference rx = Of<std::complex<R>>::random(ls.rows(), 2);
  const auto r = Of<std::complex<R>>::matrix(joined(blocks) * rx);
  BOOST_TEST(matches(solve(blockdiag(ls), r), rx));
  BOOST_TEST(matches(solve(solver(blockdiag(ls)), conj(r.col(1))), Reference(rx.col(1).conjugate())));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_failed_block_is_named_and_the_others_are_solved, T, Types) {
  for (const la::Index n : {2, 10, 32, 50, 140}) {
    for (const double poison : {0.0, test::nan, infinity}) {
      std::vector<Reference> blocks = random_blocks<T>({n, n, n, n});
      // A zero column fails whatever the rounding.
      if (poison == 0) blocks[1].col(n / 2).setZero();
      if (poison != 0) blocks[1](0, n - 1) = poison;
      blocks[3].setZero();
      const auto ls = Of<T>::blocks(blocks);
      Reference expected = Of<T>::random(4 * n);
      const auto r = Of<T>::vector(
          joined({blocks[0], Reference::Identity(n, n), blocks[2], Reference::Identity(n, n)}) * expected);
      const auto with_failed = [&](double value) {
        for (const la::Index k : {1, 3}) expected.middleRows(k * n, n).setConstant(value);
        return expected;
      };

      la::Vector<T> h(4 * n, 9);
      BOOST_CHECK_EXCEPTION(h = solve(blockdiag(ls), r), la::SingularError,
                            [](const la::SingularError& error) { return error.block() == 1; });
      BOOST_TEST(matches(h, with_failed(9)));
      la::Vector<T> fresh;
      BOOST_TEST(throws<la::SingularError>([&] { fresh = solve(blockdiag(ls), r); }, "block 1 of 4"));
      BOOST_TEST(matches(fresh, with_failed(0)));

      la::BlockStatus status;
      h = la::Vector<T>(4 * n, 5);
      BOOST_TEST(cost_of([&] { h = solve(blockdiag(ls), r, status); }).waits == 0);
      BOOST_TEST((status.failed_blocks() == std::vector<la::Index>{1, 3}));
      BOOST_TEST(matches(h, with_failed(5)));

      la::BlockStatus factoring;
      BOOST_CHECK_THROW(solver(blockdiag(ls)), la::SingularError);
      BOOST_TEST(matches(solve(solver(blockdiag(ls), factoring), r), with_failed(0)));
      BOOST_TEST(!factoring.ok());
    }
  }
  const la::Blocks<T> hidden(3, 2, {1, 0, 0, 1, 1, 2, 2, 4, 1, 0, 0, 1});
  BOOST_TEST(throws<la::SingularError>([&] { eval(solve(blockdiag(hidden), la::Vector<T>(6))); }, "block 1"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_solver_keeps_its_factors, T, Types) {
  const std::vector<Reference> blocks = random_blocks<T>(mixed_sizes);
  auto ls = Of<T>::blocks(blocks);
  const Reference rx = Of<T>::random(ls.rows());
  const auto r = Of<T>::vector(joined(blocks) * rx);
  auto kept = solver(blockdiag(ls));
  la::Vector<T> h(ls.rows());
  const la::Graph graph = la::capture([&] { h = solve(kept, r); });
  ls *= 2;
  const Cost cost = cost_of([&] { h = solve(kept, r); });
  BOOST_TEST(cost.waits == 0);
  if (device().is_cuda()) BOOST_TEST(cost.allocations == 0);  // CPU threads take scratch memory.
  BOOST_TEST(matches(h, rx));

  kept.update(blockdiag(ls));
  BOOST_CHECK_THROW(kept.update(blockdiag(0 * ls)), la::SingularError);
  graph.replay();
  BOOST_TEST(matches(h, Reference(rx / 2.0)));

  la::BlockStatus status;
  la::capture([&] { h = solve(blockdiag(2 * ls), r, status); }).replay();
  BOOST_TEST(status.ok());
  BOOST_TEST(matches(h, Reference(rx / 4.0)));
}

BOOST_FIXTURE_TEST_CASE(small_blocks_take_one_kernel_and_no_copy, OwnKernels) {
  const auto ls = Of<double>::blocks(random_blocks<double>(std::vector<la::Index>(100, 10)));
  la::Vector<double> h(1000, 1);
  la::BlockStatus status;
  h = solve(blockdiag(ls), h, status);
  const Cost cost = cost_of([&] { h = solve(transpose(blockdiag(ls)), h, status); });
  BOOST_TEST(cost.launches == 1);
  BOOST_TEST(cost.allocations == (device().is_cuda() ? 0 : 1));  // CPU threads take scratch memory.
  const auto mixed = la::Blocks<double>::from_sizes({2, 32, 33, 128, 2});
  BOOST_TEST(contains(
      explain(h, solve(blockdiag(mixed), la::Vector<double>(197))),
      "2 of size 33 to 128: one thread block each, as they fit on chip. 3 of size 2 to 32: in registers"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_as_containers, T, Types) {
  la::Vector<T> memory{1, 2, 3, 4, 5};
  auto wrapped = la::wrap_blocks(memory.data(), {2, 1}, la::Layout::col_major);
  wrapped = 3 * wrapped - 2;
  BOOST_TEST(matches(memory, column({1, 4, 7, 10, 13})));
  la::Blocks<T> by_rows = wrapped;
  BOOST_TEST((by_rows.to_host() == std::vector<T>{1, 7, 4, 10, 13}));
  by_rows[1] = la::Matrix<T>(1, 1, {2});
  BOOST_TEST(
      matches(hadamard(by_rows, wrapped) + abs(by_rows), known({{2, 56, 0}, {20, 110, 0}, {0, 0, 28}})));
  BOOST_TEST(matches(sum(by_rows), 24));
  BOOST_TEST(throws<la::ShapeError>(
      [&] {
        by_rows += la::Blocks<T>::from_sizes({1, 2});
      },
      "differ in shape"));
  BOOST_TEST(throws<la::ShapeError>([&] { wrapped = la::Blocks<T>(5, 1); }, "wrapped blocks"));
  BOOST_TEST(throws<la::ShapeError>([] { la::Blocks<T>::from_sizes({1, -2}); }, "block 1 has the size -2"));
  BOOST_TEST(throws<la::IndexError>([&] { by_rows[2]; }, "block index 2"));

  const Reference ra = Of<T>::random(7, 7, 0.6);
  const Reference diagonal = joined({ra.block(0, 0, 3, 3), ra.block(3, 3, 3, 3), ra.block(6, 6, 1, 1)});
  BOOST_TEST(matches(diagonal_blocks(Of<T>::sparse(ra), 3), diagonal));
  BOOST_TEST(matches(la::Blocks<T>(diagonal_blocks(adjoint(Of<T>::matrix(ra)), 3), la::Layout::col_major),
                     Reference(diagonal.adjoint())));
  BOOST_TEST(throws<la::ShapeError>([] { eval(diagonal_blocks(la::Matrix<T>(2, 3), 1)); }, "square"));
}

BOOST_AUTO_TEST_SUITE_END()
