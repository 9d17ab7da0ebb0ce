// A repeated statement only binds and launches, and a kept plan is never used where it would be wrong.
#include <thread>

#include "support/heap.hpp"
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(plan_cache, OwnKernels)

namespace {

const la::detail::PlanCache& plans() { return la::detail::current_state().plans; }

la::Index plans_made_by(const std::function<void()>& work) {
  const la::Index before = plans().plans_made();
  work();
  return plans().plans_made() - before;
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(a_repeated_statement_does_not_allocate, T, Types) {
  Pair<T> pair(stencil(40));
  la::SparseMatrix<T>& a = pair.matrix;
  const Reference rx = Of<T>::random(a.rows());
  const Reference rb = Of<T>::random(a.rows());
  const auto x = Of<T>::vector(rx);
  const auto b = Of<T>::vector(rb);
  const la::Matrix<T> d(a.rows(), 4);
  la::Matrix<T> e = d;
  la::Vector<T> r(a.rows());
  const la::Scalar<T> w = 0.5;
  double alpha = 1;
  const std::vector<std::function<void()>> statements{[&] { r = (alpha += 1) * (a * x) + 0.5 * r; },
                                                      [&] { r += w * x; },
                                                      [&] { r = adjoint(a) * x + a * b; },
                                                      [&] { r = tanh(x); },
                                                      [&] { e = a * d - e; },
                                                      [&] { r = b - a * x; }};
  BOOST_TEST(heap_allocations_in([&] { eval(x + b); }) > 0);
  for (const la::Format format : formats) {
    a.set_format(format);
    for (std::size_t k = 0; k < statements.size(); ++k) {
      for (int warm_up = 0; warm_up < 4; ++warm_up) statements[k]();
      BOOST_TEST(heap_allocations_in(statements[k]) == 0, "statement " << k);
    }
    BOOST_TEST(matches(r, Reference(rb - times(pair.reference, rx))));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(one_plan_serves_other_coefficients_and_operands, T, Types) {
  const Reference ra = Of<T>::random(9, 9, 0.5);
  const auto a = Of<T>::sparse(ra);
  la::Vector<T> y(9);
  BOOST_TEST(plans_made_by([&] {
               for (const double alpha : {2.0, 1.0, -1.0, 0.25, -3.0}) {
                 const Reference rx = Of<T>::random(9);
                 const auto x = Of<T>::vector(rx);
                 const T beta = number<T>(1 / alpha, alpha - 1);
                 y = alpha * a * x + conj(beta * x) / alpha;
                 BOOST_TEST(matches(y, Reference(alpha * ra * rx + (Number(beta) * rx).conjugate() / alpha)));
               }
             }) == 1);
}

BOOST_AUTO_TEST_CASE(a_zero_coefficient_is_not_taken_for_another) {
  const la::Vector<double> x{1, 2};
  la::Vector<double> y(2);
  for (const double beta : {3.0, 0.0, 3.0, 0.0}) {
    y.fill(test::nan);
    y = x + beta * y;
    BOOST_TEST(matches(y, beta == 0 ? column({1, 2}) : column({test::nan, test::nan})));
  }
  // A product of coefficients may underflow once, and not the next time.
  for (const double small : {1e-200, 2.0}) y = small * (small * x);
  BOOST_TEST(matches(y, column({4, 8})));
}

BOOST_AUTO_TEST_CASE(overlap_is_part_of_the_key) {
  const Reference ra = Of<double>::random(600, 600, 0.02);
  const auto a = Of<double>::sparse(ra);
  for (const la::Index shift : {600, 0, 2, 600}) {
    const Reference before = Of<double>::random(1200);
    auto whole = Of<double>::vector(before);
    auto out = whole(la::range(shift, shift + 600));
    out = a * whole(la::range(0, 600));
    BOOST_TEST(matches(out, Reference(ra * before.topRows(600))));
  }
}

BOOST_AUTO_TEST_CASE(a_plan_follows_the_format_and_the_pattern) {
  Pair<double> pair(stencil(30));
  la::SparseMatrix<double>& a = pair.matrix;
  const Reference rx = Of<double>::random(a.rows());
  const auto x = Of<double>::vector(rx);
  la::Vector<double> y(a.rows());
  const auto each_format = [&] {
    for (const la::Format format : formats) {
      a.set_format(format);
      y = a * x;
      BOOST_TEST(matches(y, times(pair.reference, rx)));
    }
  };
  BOOST_TEST(plans_made_by(each_format) == std::ssize(formats));
  each_format();  // CSR again, now that the pattern has been analysed.
  BOOST_TEST(plans_made_by(each_format) == 0);

  // The same shapes and entry counts, first with one pattern and then with two.
  const Reference ru = known({{1, 2}, {0, 3}});
  const auto u = Of<double>::sparse(ru);
  la::SparseMatrix<double> c = u;
  for (const la::SparseMatrix<double>& v : {u, Of<double>::sparse(ru.transpose()), u}) {
    for (int repeat = 0; repeat < 3; ++repeat) c = u + v;
    BOOST_TEST(plans_made_by([&] { c = u + v; }) == 0);
    BOOST_TEST(matches(c, Reference(ru + host(v))));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_small_reused_matrix_gets_the_short_row_kernel, T, Types) {
  for (const auto& [cols, density, is_short] : {std::tuple{300, 0.0, true},
                                                {300, 0.01, true},
                                                {300, 0.2, true},
                                                {450, 1.0, true},
                                                {600, 1.0, false}}) {
    const Reference ra = Of<T>::random(131, cols, density);
    const Reference rx = Of<T>::random(cols);
    const Reference rb = Of<T>::random(131);
    const auto a = Of<T>::sparse(ra);
    const auto x = Of<T>::vector(rx);
    const auto b = Of<T>::vector(rb);
    la::Vector<T> r;
    la::Vector<T> back;
    for (int use = 0; use < 20; ++use) {
      r = b - a * x;
      back = adjoint(a) * b;
    }
    BOOST_TEST(static_cast<bool>(contains(explain(r, b - a * x), "They are short")) == is_short);
    BOOST_TEST(matches(r, Reference(rb - ra * rx)));
    BOOST_TEST(matches(back, Reference(ra.adjoint() * rb)));
    BOOST_TEST(matches(norm(b - a * x), (rb - ra * rx).norm()));
  }
}

BOOST_AUTO_TEST_CASE(the_cache_is_bounded_and_holds_no_operand) {
  const la::Index live = device().counters.live_bytes;
  for (la::Index size = 1; size < 2 * la::Index{la::detail::PlanCache::most_keys}; ++size) {
    const la::Vector<double> x(size, 1);
    eval(x + x);
  }
  BOOST_TEST(plans().key_count() == la::detail::PlanCache::most_keys);
  BOOST_TEST(device().counters.live_bytes == live);
}

BOOST_AUTO_TEST_CASE(threads_share_plans_but_not_operands) {
  const la::Context context = la::Context::current();
  std::array<int, 4> wrong{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(wrong.size());
    for (std::size_t number = 0; number < wrong.size(); ++number) {
      threads.emplace_back([&, number] {
        const la::ContextScope own(context);
        // More sizes than the cache has room for, so that plans are dropped while others use them.
        for (la::Index k = 0; k < 1200; ++k) {
          const auto value = static_cast<double>(number + 1);
          const la::Vector<double> x(1 + k % 600, value);
          wrong.at(number) +=
              sum(value * x + x) == (value + 1) * value * static_cast<double>(x.size()) ? 0 : 1;
        }
      });
    }
  }
  BOOST_TEST(wrong == (std::array<int, 4>{}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_remembered_pass_follows_every_change, T, Types) {
  const OwnKernels own;
  auto a = Of<T>::sparse(known({{1, 2}, {0, 3}}));
  la::Vector<T> x{1, 1};
  la::Vector<T> y(2);
  double weight = 1;
  const auto gives = [&](double first, double second) {
    for (int round = 0; round < 20; ++round) y = weight * a * x;
    return matches(y, column({first, second}));
  };
  BOOST_TEST(gives(3, 3));
  weight = 2;
  BOOST_TEST(gives(6, 6));
  a *= 2;
  x.set(0, 0);
  BOOST_TEST(gives(8, 12));
  x = la::Vector<T>{1, 0};
  BOOST_TEST(gives(4, 0));
  a = Of<T>::sparse(known({{1, 0}, {2, 3}}));
  BOOST_TEST(gives(2, 4));
  y = la::Vector<T>(5);
  BOOST_TEST(gives(2, 4));
  const la::Graph graph = la::capture([&] { y = weight * a * x; });
  y = 0 * y;
  graph.replay();
  BOOST_TEST(matches(y, column({2, 4})));
  a.set_format(la::Format::sliced);
  BOOST_TEST(gives(2, 4));
}

BOOST_AUTO_TEST_SUITE_END()
