// A statement on the same patterns does no symbolic work twice, and what is kept for that is bounded.
#include "storage/sparse.hpp"
#include "storage/symbolic.hpp"
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(pattern_reuse, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(new_values_skip_symbolic_work, T, Types) {
  Reference ra = Of<T>::random(40, 40, 0.1);
  const Reference rb = Of<T>::random(40, 40, 0.1);
  auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const std::vector<la::Index> list{5, 1, 30, 1};
  const la::Indices chosen(list);
  la::SparseMatrix<T> c;
  const std::vector<std::pair<std::function<void()>, std::function<Reference()>>> statements{
      {[&] { c = 2 * a * b; }, [&] { return 2.0 * ra * rb; }},
      {[&] { c = transpose(b) * a * b - a; }, [&] { return rb.transpose() * ra * rb - ra; }},
      {[&] { c = a + 3 * b; }, [&] { return ra + 3.0 * rb; }},
      {[&] { c = adjoint(a); }, [&] { return ra.adjoint(); }},
      {[&] { c = hadamard(a, b); }, [&] { return ra.cwiseProduct(rb); }},
      {[&] { c = a(chosen, chosen); }, [&] { return ra(list, list); }},
      {[&] { c = tril(a) + diagonal_matrix(diagonal(b)); },
       [&]() -> Reference {
         return Reference(ra.triangularView<Eigen::Lower>()) + Reference(rb.diagonal().asDiagonal());
       }}};
  for (const auto& [statement, expected] : statements) {
    statement();
    const void* storage = state_of(c)->values->data;
    const la::Graph graph = la::capture(statement);
    a *= 2;
    ra *= 2.0;
    const Cost cost = cost_of(statement);
    BOOST_TEST(cost.waits + cost.analyses == 0);
    BOOST_TEST(matches(c, expected()));
    a /= 4;
    ra /= 4.0;
    la::detail::forget_symbolic(device());
    graph.replay();
    BOOST_TEST(matches(c, expected()));
    BOOST_TEST(state_of(c)->values->data == storage);
  }
}

BOOST_AUTO_TEST_CASE(a_known_pattern_is_one_kernel_in_place) {
  const Pair<double> a(stencil(10));
  const Pair<double> b(banded(100, 30));
  la::SparseMatrix<double> c;
  for (const std::function<void()>& statement : std::vector<std::function<void()>>{
           [&] { c = 2 * a.matrix * a.matrix; }, [&] { c = a.matrix - b.matrix; }, [&] { c += a.matrix; },
           [&] { c = a.matrix(la::range(9, 50), la::all); }, [&] { c = a.matrix + 2 * a.matrix; }}) {
    statement();
    const Cost cost = cost_of(statement);
    BOOST_TEST(cost.launches == 1);
    BOOST_TEST(cost.allocations <= (device().is_cuda() ? 0 : 1));  // CPU threads take marks for a product.
  }
  BOOST_TEST(contains(explain(c, a.matrix * a.matrix), "kept from an earlier statement"));
}

BOOST_AUTO_TEST_CASE(host_lists_are_told_by_their_contents) {
  const Reference ra = Of<double>::random(9, 9);
  const auto a = Of<double>::sparse(ra);
  eval(a({8, 1, 2}, la::all));
  BOOST_TEST(cost_of([&] { eval(a({8, 1, 2}, la::all)); }).analyses == 0);
  BOOST_TEST(matches(a({8, 2, 1}, la::all), Reference(ra({8, 2, 1}, Eigen::seqN(0, 9)))));
}

BOOST_AUTO_TEST_CASE(what_is_kept_is_bounded_and_dies_with_its_matrices) {
  const std::atomic<la::Index>& live = device().counters.live_bytes;
  const la::Index empty = live;
  {
    const Pair<double> a(stencil(10));
    const Pair<double> b(banded(100, 30));
    eval(a.matrix * b.matrix + hadamard(b.matrix, a.matrix + b.matrix));
    const auto slice_from = [&](la::Index first) {
      for (la::Index k = first; k < first + la::detail::most_symbolic_results; ++k)
        eval(a.matrix(la::range(0, 1, 2 + k), la::all));
      return live.load();
    };
    const la::Index full = slice_from(0);
    BOOST_TEST(slice_from(1000) == full);

    device().hooks.memory_limit = full;
    BOOST_TEST(la::Vector<double>(100).size() == 100);
    BOOST_TEST(live < full);
    device().hooks.memory_limit = std::numeric_limits<la::Index>::max();
    eval(a.matrix * b.matrix + b.matrix);
  }
  BOOST_TEST(live == empty);
}

BOOST_AUTO_TEST_SUITE_END()
