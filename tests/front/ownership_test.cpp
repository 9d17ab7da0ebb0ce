// Copies, moves, swaps and use after a move. The sanitize preset makes these tests much stricter.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(ownership)

namespace {

// NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move,performance-move-const-arg,performance-unnecessary-copy-initialization)

/// `read` gives `expected` for whatever holds an object from `make`. For a moved-from one it may give
/// anything, or throw.
template <bool Assigns = true, class Make, class Read>
void check_survives(Make make, Read read, Number expected) {
  using Object = decltype(make());
  BOOST_TEST_CONTEXT(boost::core::demangle(typeid(Object).name())) {
    const auto is_whole = [&](Object& object) { return Number(read(object)) == expected; };
    const auto touch = [&](Object& object) {
      try {
        read(object);
        Object copy = object;
        read(copy);
      } catch (const la::Error& error) {
        BOOST_TEST(std::string(error.what()).size() > 10);
      }
    };
    auto original = std::make_unique<Object>(make());
    Object copy = *original;
    Object moved = std::move(*original);
    touch(*original);
    original.reset();
    BOOST_TEST((is_whole(copy) && is_whole(moved)));
    if constexpr (Assigns && std::is_copy_assignable_v<Object>) {
      std::swap(copy, moved);
      std::swap(copy, copy);
      BOOST_TEST((is_whole(copy) && is_whole(moved)));
      Object target = make();
      target = std::move(moved);
      touch(moved);
      BOOST_TEST(is_whole(target));
      moved = copy;
      BOOST_TEST(is_whole(moved));
    }
  }
}

// NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move,performance-move-const-arg,performance-unnecessary-copy-initialization)

const auto total = [](const auto& array) { return host(array).sum(); };

}  // namespace

BOOST_AUTO_TEST_CASE(containers_views_and_expressions) {
  using T = double;
  const auto vector = [] { return la::Vector<T>{1, 2, 3}; };
  const auto matrix = [] { return la::Matrix<T>{{1, 2}, {3, 0}}; };
  const auto sparse_matrix = [&] { return la::SparseMatrix<T>(sparse(matrix())); };
  const auto blocks = [] { return la::Blocks<T>(1, 2, {1, 2, 3, 0}); };
  check_survives(vector, total, 6);
  check_survives(matrix, total, 6);
  check_survives(sparse_matrix, total, 6);
  check_survives(blocks, total, 6);
  check_survives([] { return la::Scalar<T>(6); }, total, 6);

  check_survives(
      [&] {
        la::Vector<T> x = vector();
        return x(la::range(0, 3));
      },
      total, 6);
  check_survives(
      [&] {
        la::Matrix<T> d = matrix();
        return d(la::all, la::all);
      },
      total, 6);
  la::Blocks<T> kept = blocks();
  check_survives([&] { return la::wrap_blocks(kept.data(), 1, 2); }, total, 6);
  check_survives<false>(
      [&] {
        la::Vector<T> x = vector();
        return x({2, 1, 0});
      },
      total, 6);

  check_survives([&] { return vector() + vector(); }, total, 12);
  check_survives([&] { return 2 * sparse_matrix() * matrix(); }, total, 36);
  check_survives<false>([&] { return sparse_matrix()({1}, la::all); }, total, 3);
  check_survives([&] { return blockdiag(blocks()); }, total, 6);
  check_survives([&] { return solve(blockdiag(blocks()), la::Vector<T>{3, 3}); }, total, 2);
  check_survives([&] { return solve(sparse_matrix(), la::Vector<T>{3, 3}); }, total, 2);
  check_survives([&] { return la::Assembler<T>(1, 1, {0, 0, 0}, {0, 0, 0})(vector()); }, total, 6);
}

BOOST_AUTO_TEST_CASE(solvers_selectors_and_contexts) {
  using T = double;
  const auto a = Of<T>::sparse(known({{2, 0}, {0, 4}}));
  const la::Blocks<T> blocks(2, 1, {2, 4});
  const la::Vector<T> b{2, 8};
  const auto solution = [&](const auto& prepared) { return total(solve(prepared, b)); };
  const auto product = [&](const auto& op) { return total(op * b); };
  check_survives([&] { return solver(a); }, solution, 3);
  check_survives([&] { return solver(blockdiag(blocks)); }, solution, 3);
  check_survives([&] { return inverse(solver(a)); }, product, 3);
  check_survives([&] { return inverse(solver(blockdiag(blocks))); }, product, 3);
  check_survives([&] { return la::linear_operator<T>(2, [a](const auto& x) { return a * x; }); }, product,
                 36);
  check_survives([] { return la::lu(); },
                 [&](const la::Method& method) { return solution(solver(a, method)); }, 3);
  check_survives(
      [] { return la::jacobi(); },
      [&](const la::Preconditioner& m) { return std::round(solution(solver(a, la::cg(), m)).real()); }, 3);
  check_survives([] { return la::BlockStatus(); },
                 [&](la::BlockStatus& status) {
                   const bool was_ok = status.ok() && status.failed_blocks().empty();
                   return was_ok ? total(solve(blockdiag(blocks), b, status)) : 0.0;
                 },
                 3);

  const auto selected = [&](const auto& rows) { return total(b(rows)); };
  check_survives([] { return la::Indices{1, 1}; }, selected, 16);
  check_survives([] { return la::Selector{1, 1}; }, selected, 16);
  check_survives(
      [] {
        return la::Assembler<T>(1, 1, {0, 0}, {0, 0});
      },
      [&](const auto& assemble) { return total(assemble(b)); }, 10);

  check_survives([] { return la::Context::cpu(); },
                 [](const la::Context& context) {
                   const la::ContextScope scope(context);
                   context.synchronize();
                   return context.name().empty() ? 0.0 : total(la::Vector<T>{1, 2});
                 },
                 3);
  la::Vector<T> y(2);
  check_survives([&] { return la::capture([&] { y = 2 * b; }); },
                 [&](const la::Graph& graph) {
                   y = 0 * y;
                   graph.replay();
                   return total(y);
                 },
                 20);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(swapped_views_lose_nothing, T, Types) {
  la::Vector<T> x{1, 2, 3, 4};
  auto front = x(la::range(0, 2));
  auto back = x(la::range(2, 4));
  std::swap(front, back);
  BOOST_TEST(matches(concat(front, back), column({3, 4, 1, 2})));
  auto first = x({0});
  auto last = x({3});
  BOOST_TEST(throws<la::Error>([&] { std::swap(first, last); }, "moved from"));
  BOOST_TEST(matches(x, column({1, 2, 3, 4})));
  la::Matrix<T> d{{1, 2}, {3, 4}};
  d.row(0) = d.row(1);
  BOOST_TEST(matches(d, known({{3, 4}, {3, 4}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(no_result_keeps_wrapped_index_arrays, T, Types) {
  const la::ContextScope scope(la::Context::cpu());
  std::vector<int> offsets{0, 1, 2};
  std::vector<int> columns{0, 1};
  std::vector<T> values{2, 3};
  const auto wrapped = [&] { return la::wrap_csr(2, 2, 2, offsets.data(), columns.data(), values.data()); };
  check_survives(wrapped, total, 5);
  std::vector<la::SparseMatrix<T>> results;
  std::vector<la::Solver<T>> solvers;
  {
    const auto view = wrapped();
    results = {view,      1 * view,   transpose(view),        2 * view - view,
               abs(view), tril(view), view(la::all, la::all), la::SparseMatrix<T>(2, 2) + view};
    solvers = {solver(view), solver(view, la::cg(), la::ic0())};
  }
  columns = {1, 0};
  offsets = {0, 0, 2};
  for (const la::SparseMatrix<T>& a : results) BOOST_TEST(matches(a * la::Vector<T>{1, 10}, column({2, 30})));
  for (const la::Solver<T>& prepared : solvers)
    BOOST_TEST(matches(solve(prepared, la::Vector<T>{2, 30}), column({1, 10})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_follows_its_solver_or_refuses, T, Types) {
  const auto l = Of<T>::sparse(known({{2, 0}, {1, 4}}));
  const la::Vector<T> b{2, 9};
  auto prepared = solver(l);
  la::Vector<T> x = solve(prepared, b);
  const la::Graph graph = la::capture([&] { x = solve(prepared, b); });
  prepared.update(2 * l);
  graph.replay();
  BOOST_TEST(matches(x, column({0.5, 1})));
  prepared.update(transpose(l));
  BOOST_TEST(throws<la::Error>([&] { graph.replay(); }, "capture again"));

  auto blocks = solver(blockdiag(la::Blocks<T>(2, 1, {2, 9})));
  x = solve(blocks, b);
  const la::Graph of_blocks = la::capture([&] { x = solve(blocks, b); });
  blocks.update(blockdiag(la::Blocks<T>(2, 1, {1, 3})));
  of_blocks.replay();
  BOOST_TEST(matches(x, column({2, 3})));
  blocks.update(blockdiag(la::Blocks<T>(1, 2, {2, 0, 1, 4})));
  BOOST_TEST(throws<la::Error>([&] { of_blocks.replay(); }, "capture again"));
}

BOOST_AUTO_TEST_CASE(factors_may_die_during_a_capture) {
  const auto a = la::SparseMatrix<double>::from_diagonals(20'000, 20'000, {-150, -1, 0, 1, 150},
                                                          {-1.0, -1.0, 5.0, -1.0, -1.0});
  std::optional factors = solver(a, la::lu());
  la::Vector<double> x{1, 2};
  const la::Graph doubling = la::capture([&] {
    factors.reset();
    x *= 2;
  });
  doubling.replay();
  BOOST_TEST(matches(x, column({2, 4})));
}

BOOST_AUTO_TEST_SUITE_END()
