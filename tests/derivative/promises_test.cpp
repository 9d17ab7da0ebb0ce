#include "support/support.hpp"

namespace {

struct Chain {
  using Vector = la::Vector<double>;

  bool refuses(const std::function<la::Scalar<double>()>& function, const std::string& words) const {
    return throws<la::Error>([&] { la::value_and_gradient(function, x); }, words);
  }

  Vector x{1, 2, 3};
  la::SparseMatrix<double> a = la::SparseMatrix<double>::from_diagonals(3, 3, {-1, 0, 1}, {-1.0, 4.0, -1.0});
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(derivative_promises, Chain)

BOOST_AUTO_TEST_CASE(there_is_no_silent_zero) {
  const auto forwards = la::linear_operator<double>(3, [&](const auto& v) { return a * v; });
  const auto scaling = [&](const auto& v) { return hadamard(x, v); };
  const auto reading = la::linear_operator<double>(3, 3, scaling, scaling);
  const Vector outside = 2 * x;
  BOOST_TEST(refuses([&] { return sum(outside); }, "never read operand 1"));
  BOOST_TEST(refuses([&] { return sum(x) * x(0); }, "read on the host"));
  BOOST_TEST(refuses([&] { return sum(x) * sum(x).value(); }, "read on the host"));
  BOOST_TEST(refuses([&] { return sum(la::wrap(x.data(), 3)); }, "address"));
  BOOST_TEST(refuses([&] { return sum(forwards * x); }, "adjoint"));
  BOOST_TEST(refuses([&] { return sum(reading * outside); }, "its own function"));
  BOOST_TEST(refuses([&] { return sum(solve(reading, outside)); }, "its own function"));
  BOOST_TEST(refuses([&] { return sum(product(a, x, la::min_plus)); }, "semiring"));
  BOOST_TEST(refuses([&] { return sum(preconditioner(a + diagonal_matrix(x), la::jacobi()) * outside); },
                     "preconditioner"));
  BOOST_TEST(refuses([&] { return la::Scalar<double>(solver(a + diagonal_matrix(x)).log_determinant()); },
                     "log_determinant(S)"));
  BOOST_TEST(refuses([&] { return sum(qr(x * transpose(x)).r); }, "qr()"));
  BOOST_TEST(refuses(
      [&] {
        return sum(eigsh(kron(la::SparseMatrix<double>::identity(2), a + diagonal_matrix(x)), 1).vectors);
      },
      "repeated"));
  BOOST_TEST(refuses(
      [&] {
        la::capture([] {});
        return sum(x);
      },
      "graph"));
  const la::ContextScope on_host(la::Context::cpu());
  const Vector own{1, 2};
  BOOST_TEST(throws<la::Error>(
      [&] { la::value_and_gradient([&] { return sum(elementwise([](double v) { return v; }, own)); }, own); },
      "functor"));
}

BOOST_AUTO_TEST_CASE(an_operator_that_changes_is_refused) {
  double factor = 2;
  const auto scaling = [&](const auto& v) { return factor * v; };
  const auto scaled = la::linear_operator<double>(3, 3, scaling, scaling);
  BOOST_TEST(
      matches(std::get<1>(la::value_and_gradient([&] { return sum(scaled * x); }, x)), column({2, 2, 2})));
  BOOST_TEST(refuses(
      [&] {
        la::Scalar<double> total = sum(scaled * x);
        factor = 3;
        return total;
      },
      "has changed"));
}

BOOST_AUTO_TEST_CASE(changing_operands_and_solvers_leaves_the_gradient_right) {
  la::Solver<double> kept = solver(a, la::lu());
  Vector weights{1, 1, 1};
  const Reference expected = column({5.0 / 14, 6.0 / 14, 5.0 / 14}) + 2 * host(x);
  const auto [value, by_x] = la::value_and_gradient(
      [&] {
        la::Scalar<double> total = dot(weights, solve(kept, x)) + dot(x, x);
        kept.update(5 * a);
        weights *= 7;
        x *= 3;
        return total;
      },
      x);
  BOOST_TEST(matches(by_x, expected));
  BOOST_TEST(matches(solve(kept, 5 * (a * x)), host(x)));
}

BOOST_AUTO_TEST_CASE(wrapped_memory_may_be_reused) {
  Vector memory{5, 6, 7};
  double* address = memory.data();
  const auto [value, by_x] = la::value_and_gradient(
      [&] {
        la::wrap(address, 2) = hadamard(x(la::range(0, 2)), la::wrap(address + 1, 2));
        la::Scalar<double> total = sum(la::wrap(address, 3));
        memory.fill(0);
        return total;
      },
      x);
  BOOST_TEST(matches(by_x, column({6, 7, 0})));
}

BOOST_AUTO_TEST_CASE(tests_printing_and_constants_need_no_derivative) {
  std::ostringstream log;
  const auto [root, by_x] = la::value_and_gradient(
      [&] {
        Vector u = x;
        while (norm(hadamard(u, u) - x) > 1e-13) u = (u + divide(x, u)) / 2;
        log << u << sum(u);
        return dot(u, la::constant(x)) * la::constant(max(x)).value();
      },
      x);
  BOOST_TEST(matches(by_x, host(1.5 * sqrt(x))));
}

BOOST_AUTO_TEST_CASE(a_large_solve_forms_nothing_dense) {
  constexpr la::Index n = 200'000;
  const auto chain = la::SparseMatrix<double>::from_diagonals(n, n, {-1, 0, 1}, {-1.0, 4.0, -1.0});
  const Vector b = chain * Vector(n, 1);
  const auto [value, by_chain] = la::value_and_gradient([&] { return dot(b, solve(chain, b)); }, chain);
  BOOST_TEST(by_chain.nnz() == chain.nnz());
  BOOST_TEST(max(abs(by_chain.values() + 1)).value() < 1e-8);
}

BOOST_AUTO_TEST_SUITE_END()
