// No hidden cost, and no stale cache: counted launches, waits and allocations, and captured graphs.
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(costs_and_capture, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(statements_are_one_kernel, T, Types) {
  Pair<T> pair(stencil(20, 2));
  la::SparseMatrix<T>& a = pair.matrix;
  const la::Vector<T> x(a.rows(), 1);
  const la::Vector<T> b(a.rows(), 2);
  la::Vector<T> y(a.rows());
  const la::Scalar<T> w = 0.5;
  const std::vector<std::function<void()>> statements{
      [&] { y = b - a * x; },
      [&] { y = w * a * x + 3 * y; },
      [&] { y = adjoint(a) * x - y * w; },
      [&] { y = x + w * hadamard(b, b - a * x); },
      [&] { y += w * x - b; },
      [&] { dot(x, a * x); },
      [&] { norm(b - a * x); },
  };
  for (const la::Format format : formats) {
    a.set_format(format);
    for (std::size_t k = 0; k < statements.size(); ++k) {
      BOOST_TEST_CONTEXT("statement " << k) {
        statements[k]();
        const Cost cost = cost_of(statements[k]);
        BOOST_TEST(cost.launches == 1);
        BOOST_TEST(cost.waits == 0);
        BOOST_TEST(cost.analyses == 0);
        BOOST_TEST(cost.driver_bytes == 0);
        BOOST_TEST(cost.allocations == (k < 5 ? 0 : 1));  // A reduction makes its Scalar.
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_replays_an_iteration, T, Types) {
  const Reference ra = Of<T>::random(50, 50, 0.2);
  const Reference rd = Of<T>::random(50, 50);
  Reference rx = Of<T>::random(50);
  const auto a = Of<T>::sparse(ra);
  const auto d = Of<T>::matrix(rd);
  la::Vector<T> x = Of<T>::vector(rx);
  la::Scalar<la::Real<T>> size = 1;
  eval(d * x);
  const la::Graph graph = la::capture([&] {
    const la::Vector<T> local = a * (a * x) + size * (d * x);
    size = norm(local);
    x = local / size;
  });
  BOOST_TEST(matches(x, rx));
  double expected_size = 1;
  for (int i = 0; i < 3; ++i) {
    const Cost cost = cost_of([&] { graph.replay(); });
    BOOST_TEST(cost.waits + cost.allocations == 0);
    rx = ra * ra * rx + expected_size * rd * rx;
    rx /= expected_size = rx.norm();
  }
  BOOST_TEST(matches(x, rx));
  BOOST_TEST(matches(size, expected_size));
}

BOOST_AUTO_TEST_CASE(a_graph_keeps_its_buffers_and_sees_new_scalars) {
  la::Vector<double> y(2);
  la::Scalar<double> weight = 1;
  const la::Graph graph = [&] {
    auto a = Of<double>::sparse(known({{1, 2}, {0, 3}}));
    a.set_format(la::Format::sliced);
    const la::Vector<double> x{1, 1};
    return la::capture([&] { y += weight * a * x; });
  }();
  const std::vector<la::Vector<double>> litter(20, la::Vector<double>(2, test::nan));
  graph.replay();
  weight = sum(y);
  graph.replay();
  BOOST_TEST(matches(y, column({21, 21})));
}

BOOST_AUTO_TEST_CASE(caches_follow_values_through_graphs) {
  for (const la::Format format : formats) {
    auto a = Of<double>::sparse(known({{1, 2}, {0, 3}}));
    const la::Vector<double> x{1, 1};
    la::Vector<double> y(2);
    const la::Graph doubling = la::capture([&] { a *= 2; });
    a.set_format(format);
    const auto both = [&] { y = a * x + transpose(a) * x; };
    both();
    const la::Graph product = la::capture(both);
    const la::Graph product_then_doubling = la::capture([&] {
      both();
      a.update_values([](la::VectorView<double> values) { values *= 2; });
    });
    const la::Graph doubling_then_product = la::capture([&] {
      a *= 2;
      both();
    });
    const auto scaled_by = [&](double factor) { return matches(y, column({4 * factor, 8 * factor})); };

    doubling.replay();
    both();
    BOOST_TEST(scaled_by(2));
    a *= 2;
    product.replay();
    BOOST_TEST(scaled_by(4));
    product_then_doubling.replay();
    product_then_doubling.replay();
    BOOST_TEST(scaled_by(8));
    doubling_then_product.replay();
    BOOST_TEST(scaled_by(32));
  }
}

BOOST_AUTO_TEST_CASE(a_capture_refuses_to_wait_or_build) {
  const Pair<double> pair(stencil(300));
  const la::SparseMatrix<double>& a = pair.matrix;
  const la::Vector<double> x(a.rows(), 1);
  la::Vector<double> y(a.rows());
  const la::Blocks<double> blocks(a.rows(), 1);
  const auto refused = [](const std::function<void()>& statement, const char* words) {
    return throws<la::DeviceError>([&] { la::capture(statement); }, words);
  };
  BOOST_TEST(refused([&] { norm(x).value(); }, "wait"));
  BOOST_TEST(refused([&] { eval(a * a); }, "pattern"));
  BOOST_TEST(refused([&] { y = transpose(a) * x; }, "first use"));
  BOOST_TEST(refused([&] { a.optimize(); }, "layout"));
  BOOST_TEST(refused([&] { y = solve(blockdiag(blocks), x); }, "BlockStatus"));
  BOOST_TEST(refused([] { la::capture([] {}); }, "already"));

  la::capture([&] {
    for (int i = 0; i < 40; ++i) y = a * x;
  }).replay();
  BOOST_TEST((a.format() == la::Format::csr));
  BOOST_TEST(matches(y, times(pair.reference, Reference::Ones(a.rows(), 1))));
}

BOOST_AUTO_TEST_SUITE_END()
