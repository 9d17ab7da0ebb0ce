#include "support/loops.hpp"
#include "support/members.hpp"

BOOST_AUTO_TEST_SUITE(member_solves)

namespace {

/// Nine points on a square. From a side of 24, its factors cost enough for a GPU to iterate.
template <class T>
la::SparseMatrix<T> nine_points(la::Index side) {
  const la::SparseMatrix<T> line = spones(shifted_chain<T>(side, 1));
  return kron(line, line);
}

/// Members whose rows add up to `shifts`, so that their solution for those is all ones.
template <class T>
la::SparseBlocks<T> diffusions(const la::SparseMatrix<T>& pattern, const std::vector<double>& shifts) {
  la::SparseBlocks<T> members(pattern, std::ssize(shifts));
  for (la::Index k = 0; k < members.count(); ++k) {
    const la::SparseMatrix<T> links =
        with_values(pattern, la::cast<T>(round(8 * la::random_uniform<double>(pattern.nnz(), k)) + 1));
    members[k] = diagonal_matrix(row_sums(links + transpose(links)) + shifts[k]) - (links + transpose(links));
  }
  return members;
}

template <class T>
la::Vector<T> whole_numbers(la::Index size) {
  return la::cast<T>(round(8 * la::random_uniform<double>(size, 7)) + 1);
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(every_form_of_statement, T, Types) {
  std::vector<Reference> members = dominant_members<T>(7, Of<T>::random(12, 12, 0.25));
  // These need pivots of their own.
  members[3].row(0).swap(members[3].row(5));
  members[3](0, 0) = 0;
  members[6].row(2).swap(members[6].row(9));
  const Reference m = joined(members);
  const Reference rx = Of<T>::random(m.rows());
  const Reference rmany = Of<T>::random(m.rows(), 3);
  const auto js = sparse_blocks<T>(members);
  const auto j = blockdiag(js);
  const auto x = Of<T>::vector(rx);
  const auto many = Of<T>::matrix(rmany);
  const T alpha = number<T>(2, 1);
  const auto kept = solver(j);
  BOOST_TEST(matches(solve(j, j * x), rx));
  BOOST_TEST(matches(solve(j, j * many), rmany));
  BOOST_TEST(matches(solve(alpha * adjoint(j) / 4, alpha * adjoint(j) * x), Reference(4 * rx)));
  BOOST_TEST(matches(solve(kept, j * many), rmany));
  BOOST_TEST(matches(solve(transpose(kept), transpose(j) * x), rx));
  BOOST_TEST(matches(x + inverse(adjoint(kept)) * (adjoint(j) * x), Reference(2 * rx)));
  la::Matrix<T> in_place = j * many;
  in_place = solve(j, in_place);
  BOOST_TEST(matches(in_place, rmany));
  using Z = std::complex<la::Real<T>>;
  const Reference rz = Of<Z>::random(m.rows());
  BOOST_TEST(matches(solve(kept, j * Of<Z>::vector(rz)), rz));
  BOOST_TEST(matches(solve(blockdiag(la::SparseBlocks<T>()), la::Vector<T>()), Reference(0, 1)));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(solve(j, la::Vector<T>(3))); }, "84 rows in all"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_member_takes_the_way_that_suits_it, T, Types) {
  // Dominant ones iterate. The others are too weakly so, singular, or indefinite.
  const std::vector<double> shifts{64, 0.0625, 0, 16, -2.5, 8};
  for (const la::Context& context : contexts_for_loops()) {
    const la::ContextScope inside(context);
    const la::Index n = la::Index{24} * 24;
    const auto js = diffusions(nine_points<T>(24), shifts);
    const la::Vector<T> expected = whole_numbers<T>(js.rows());
    const la::Vector<T> b = blockdiag(js) * expected;
    Reference wanted = host(expected);
    wanted.middleRows(2 * n, n).setConstant(-1);
    la::BlockStatus status;
    const auto check = [&](const auto& solution) {
      la::Vector<T> x(js.rows(), T{-1});
      x = solution;
      BOOST_TEST(status.failed_blocks() == std::vector<la::Index>{2});
      BOOST_TEST(close(host(x), wanted, 1e-9 + 8 * epsilon<T>));
    };
    check(solve(blockdiag(js), b, status));
    check(solve(solver(blockdiag(js), status), b));
    check(solve(solver(blockdiag(js), la::lu(), status), b));
    check(solve(solver(blockdiag(js), la::cg(), la::jacobi(), status), b));
    check(solve(solver(blockdiag(js), la::bicgstab({.max_iterations = 3}), status), b));
    BOOST_TEST(throws<la::SingularError>([&] { eval(solve(blockdiag(js), b)); }, "block 2 of 6"));
  }
}

BOOST_AUTO_TEST_CASE(other_methods_take_the_members_one_by_one) {
  const auto js = diffusions(nine_points<double>(6), {1, 0, 4});
  const la::Vector<double> expected = whole_numbers<double>(js.rows());
  la::BlockStatus status;
  const auto kept = solver(blockdiag(js), la::gmres(), la::ilu0(), status);
  BOOST_TEST(status.failed_blocks() == std::vector<la::Index>{1});
  Reference wanted = host(expected);
  wanted.middleRows(36, 36).setZero();
  BOOST_TEST(close(host(solve(kept, blockdiag(js) * expected)), wanted, 1e-6));
}

BOOST_AUTO_TEST_CASE(a_failed_update_keeps_the_old_set_up_and_graphs_follow_a_good_one) {
  const auto pattern = nine_points<double>(4);
  auto js = diffusions(pattern, {1, 2});
  auto kept = solver(blockdiag(js));
  const la::Vector<double> b = concat(la::Vector<double>(16, 1), la::Vector<double>(16, 2));
  la::Vector<double> x(32);
  const la::Graph graph = la::capture([&] { x = solve(kept, b); });
  BOOST_TEST(throws<la::SingularError>(
      [&] {
        kept.update(blockdiag(diffusions(pattern, {1, 0})));
      },
      "block 1"));
  js.values().fill(test::nan);
  graph.replay();
  BOOST_TEST(close(host(x), Reference::Ones(32, 1), 1e-12));
  kept.update(blockdiag(diffusions(pattern, {0.5, 1})));
  graph.replay();
  BOOST_TEST(close(host(x), 2 * Reference::Ones(32, 1), 1e-12));
}

BOOST_AUTO_TEST_CASE(a_graph_outlasts_values_that_want_other_pivots) {
  la::SparseBlocks js(Of<double>::sparse(Reference::Ones(2, 2)), la::Matrix<double>(1, 4, {1, 0, 0, 1}));
  auto kept = solver(blockdiag(js));
  const la::Vector<double> b{2, 3};
  la::Vector<double> x(2);
  const la::Graph graph = la::capture([&] { x = solve(kept, b); });
  js.values() = 1 - js.values();
  for (int time = 0; time < 3; ++time) {
    kept.update(blockdiag(js));
    graph.replay();
    BOOST_TEST(matches(x, column({3, 2})));
  }
}

BOOST_AUTO_TEST_CASE(with_a_status_nothing_waits_and_a_loop_holds_it_all) {
  for (const la::Context& context : contexts_for_loops()) {
    const la::ContextScope inside(context);
    const auto js = diffusions(nine_points<double>(3), {1, 2, 3, 4, 5});
    const auto eye = la::SparseMatrix<double>::identity(9);
    const la::Vector<double> root = whole_numbers<double>(js.rows());
    const la::Vector<double> b = blockdiag(js) * root + pow(root, 3);
    la::Vector<double> x(js.rows());
    la::Vector<double> step(js.rows());
    la::BlockStatus status;
    auto kept = solver(blockdiag(js + eye), status);
    int calls = 0;
    const auto newton = [&] {
      ++calls;
      kept.update(blockdiag(js + with_values(eye, reshape(3 * pow(x, 2), 5, 9))), status);
      step = solve(kept, blockdiag(js) * x + pow(x, 3) - b);
      x -= step;
      return norm(step) < 1e-12;
    };
    newton();
    const Cost cost = cost_of([&] { newton(); });
    BOOST_TEST(cost.waits + cost.analyses == 0);
    calls = 0;
    const la::Loop loop = la::iterate({100}, newton);
    BOOST_TEST(loop.converged());
    BOOST_TEST(calls < loop.iterations());
    BOOST_TEST(status.ok());
    BOOST_TEST(matches(x, host(root)));
  }
}

BOOST_AUTO_TEST_CASE(pivots_that_suit_few_members_are_chosen_again) {
  const auto pattern = Of<double>::sparse(Reference::Ones(2, 2));
  const la::Vector<double> b{2, 3};
  const auto solved = [&](const std::vector<double>& values) {
    return host(solve(blockdiag(la::SparseBlocks(pattern, la::Matrix<double>(1, 4, values))), b));
  };
  BOOST_TEST(close(solved({1, 0, 0, 1}), column({2, 3}), 0));
  for (const la::Index analyses : {0, 1, 0}) {
    const Cost cost = cost_of([&] { BOOST_TEST(close(solved({0, 1, 1, 0}), column({3, 2}), 0)); });
    BOOST_TEST(cost.analyses == analyses);
  }
}

BOOST_AUTO_TEST_CASE(many_members_and_long_ones) {
  const bool is_quick = device().is_cuda();
  for (const auto& [count, n] : std::vector<std::pair<la::Index, la::Index>>{
           {1'000'000, 1}, {is_quick ? 100'003 : 1003, 5}, {is_quick ? 301 : 3, 4000}, {2, 100'000}}) {
    const la::ContextScope inside(contexts_for_loops().back());
    const auto chain = shifted_chain<double>(n, 0);
    la::SparseBlocks<double> js(chain, count);
    js.values() = hadamard(js.values(), repeat_cols(whole_numbers<double>(count), chain.nnz()));
    const la::Vector<double> expected = whole_numbers<double>(js.rows());
    const la::Vector<double> x = solve(solver(blockdiag(js)), blockdiag(js) * expected);
    BOOST_TEST(max(abs(x - expected)).value() <= 1e-14 * static_cast<double>(n * n));
  }
}

BOOST_AUTO_TEST_SUITE_END()
