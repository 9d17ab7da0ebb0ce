// explain() for reductions, blocks and graphs, and the lines in a capture's errors.
#include "support/loops.hpp"

BOOST_FIXTURE_TEST_SUITE(explanations, OwnKernels)

BOOST_AUTO_TEST_CASE(a_reduction_and_a_scalar_destination) {
  const auto a = shifted_chain<double>(20, 1);
  const la::Vector<double> p(20, 1);
  const la::Scalar<double> rho(3), alpha(7);
  BOOST_TEST(contains(explain(dot(p, a * p)), "s1 = dot(v1, A1*v1)"));
  const std::string text = explain(alpha, rho / sqrt(norm(p - a * p)));
  BOOST_TEST(contains(text, "= norm(-A1*v1 + v1)"));
  BOOST_TEST(contains(text, "result = divide(v1, sqrt(v2))"));
  BOOST_TEST(alpha.value() == 7);
}

BOOST_AUTO_TEST_CASE(a_block_is_listed_as_it_would_be_fused_and_changes_nothing) {
  const auto a = shifted_chain<double>(20, 1);
  la::Vector<double> x(20), r(20, 1), p = r, q, other(3, 5);
  la::Scalar<double> rho = dot(r, r);
  const int line = __LINE__ + 2;
  const auto iteration = [&] {
    q = transpose(a) * p;
    const la::Scalar<double> alpha = rho / dot(p, q);
    x += alpha * p;
    r -= alpha * q;
  };
  const std::string text = la::explain([&] {
    iteration();
    other = x;
  });
  BOOST_TEST(contains(text, ", 2 steps"));
  BOOST_TEST(contains(text, "s1 = dot(v1, v2)"));
  BOOST_TEST(contains(text, "v4 = v4 - s3*v2"));
  BOOST_TEST(contains(text, place(line, "[explain_test.cpp") + ", " + std::to_string(line + 1) + "]"));
  BOOST_TEST(q.size() == 0);
  BOOST_TEST(matches(other, column({5, 5, 5})));
  BOOST_TEST(norm(x).value() == 0);
  iteration();
  BOOST_TEST(contains(explain(la::capture(iteration)), "v4 = v4 - s3*v2"));
  BOOST_TEST(throws<la::Error>([] { explain(la::Graph()); }, "explain: this graph is empty"));

  const la::ContextScope inside(contexts_for_loops().back());
  la::Vector<double> y(20);
  BOOST_TEST(contains(la::explain([&] { la::iterate({9}, [&] { y += 1; }); }), "loop as one kernel"));
}

BOOST_AUTO_TEST_CASE(waits_are_marked) {
  const auto a = shifted_chain<double>(20, 1);
  la::Vector<double> x(20, 1);
  BOOST_TEST(contains(explain(x, solve(a, x)), "[waits]"));
  BOOST_TEST(explain(x, a * x).find("[waits]") == std::string::npos);
  const std::string text = la::explain([&] {
    x = solve(a, x);
    while (norm(x).value() < 1) x *= 2;
  });
  BOOST_TEST(contains(text, "It has to wait to choose and check a method."));
  BOOST_TEST(contains(text, "It has to read a value on the host."));
  BOOST_TEST(contains(text, "the rest isn't shown"));
  BOOST_TEST(contains(la::explain([&] { const la::SparseMatrix<double> square = a * a; }),
                      "It has to build a sparsity pattern."));
}

BOOST_AUTO_TEST_CASE(moves_and_swaps_are_undone) {
  auto a = shifted_chain<double>(3, 1), b = shifted_chain<double>(5, 1), c = shifted_chain<double>(3, 2);
  la::Vector<double> x(3, 1), y(5, 2), empty;
  const Reference old_a = host(a), old_b = host(b), old_c = host(c);
  const std::function<void()> blocks[] = {
      [&] { swap(a, b); }, [&] { swap(a, c); },     [&] { a = std::move(b); }, [&] { a = std::move(c); },
      [&] { swap(x, y); }, [&] { swap(x, empty); }, [&] { x = std::move(y); }, [&] { empty = std::move(x); }};
  for (const auto& block : blocks) {
    la::explain(block);
    BOOST_TEST((host(a) == old_a && host(b) == old_b && host(c) == old_c));
    BOOST_TEST((x.to_host() == std::vector<double>(3, 1) && y.to_host() == std::vector<double>(5, 2) &&
                empty.size() == 0));
  }
  BOOST_TEST(contains(la::explain([&] { la::iterate({5}, [&] { x.to_host(); }); }), "[waits]"));
}

BOOST_AUTO_TEST_CASE(block_operators_are_opened) {
  const auto a = shifted_chain<double>(20, 1);
  const la::Vector<double> x(40);
  const std::string text =
      explain(x, blockdiag(preconditioner(a, la::jacobi()), inverse(solver(a, la::cg()))) * x);
  BOOST_TEST(contains(text, "At row 0 and column 0, 20 x 20: the diagonal"));
  BOOST_TEST(contains(text, "At row 20 and column 20, 20 x 20: CG"));
}

BOOST_AUTO_TEST_CASE(a_statement_that_cant_be_captured_is_named_by_its_line) {
  const auto a = shifted_chain<double>(20, 1);
  la::SparseMatrix<double> c;
  la::Vector<double> x(20, 1);
  const auto names = [](const std::function<void()>& statements, int line) {
    return throws<la::DeviceError>([&] { la::capture(statements); },
                                   "the statement at " + place(line, __FILE__) + " has to");
  };
  // clang-format off
  BOOST_TEST(names([&] { c = a * a; }, __LINE__));
  BOOST_TEST(names([&] { x -= solve(a, x); }, __LINE__));
  BOOST_TEST(names([&] { x(la::range(0, 20)) = transpose(a) * x; }, __LINE__));
  BOOST_TEST(names([&] { const la::Vector<double> y = solve(a, x); }, __LINE__));
  BOOST_TEST(names([&] { sum(solve(a, x)); }, __LINE__));
  BOOST_TEST(names([&] { sum(x).value(); }, __LINE__));
  BOOST_TEST(names([&] { x.to_host(); }, __LINE__));
  // clang-format on
}

BOOST_AUTO_TEST_SUITE_END()
