#include "support/support.hpp"

struct ShortChain {
  using Vector = la::Vector<double>;

  bool refuses(const std::function<la::Scalar<double>()>& function, const std::string& words) const {
    return throws<la::Error>([&] { la::value_and_gradient(function, x); }, words);
  }

  Vector x{1, 2, 3};
  la::SparseMatrix<double> a = la::SparseMatrix<double>::from_diagonals(3, 3, {-1, 0, 1}, {-1.0, 4.0, -1.0});
};

BOOST_FIXTURE_TEST_SUITE(derivative_promises, ShortChain)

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
  BOOST_TEST(refuses([&] { return sum(la::rigid_body_modes(x * transpose(x))); }, "constant()"));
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

BOOST_AUTO_TEST_CASE(a_set_up_from_before_the_function_is_no_silent_constant) {
  const Vector b{1, 0, 2};
  auto kept = solver(a + diagonal_matrix(x));
  const auto flow = expm(a + diagonal_matrix(x));
  const la::Blocks<double> blocks(1, 3, std::vector<double>{4, 1, 0, 1, 4, 1, 0, 1, 4});
  const auto factors = solver(blockdiag(blocks));
  const auto applying = [&](const auto& v) { return solve(kept, v); };
  const auto wrapped = la::linear_operator<double>(3, 3, applying, applying);
  BOOST_TEST(refuses([&] { return dot(x, solve(kept, b)); }, "before the callback"));
  BOOST_TEST(refuses([&] { return dot(x, solve(transpose(kept), b)); }, "before the callback"));
  BOOST_TEST(refuses([&] { return dot(x, flow * b); }, "before the callback"));
  BOOST_TEST(refuses([&] { return dot(x, wrapped * b); }, "before the callback"));
  BOOST_TEST(refuses([&] { return sum(x) + log_determinant(kept); }, "before the callback"));
  BOOST_TEST(throws<la::Error>(
      [&] { la::value_and_gradient([&] { return dot(blockdiag(blocks) * b, solve(factors, b)); }, blocks); },
      "before the callback"));

  const auto fixed = solver(la::constant(a + diagonal_matrix(x)));
  const auto by_x = [&](auto function) { return host(std::get<1>(la::value_and_gradient(function, x))); };
  BOOST_TEST(close(by_x([&] { return dot(x, solve(fixed, b)); }), host(Vector(solve(kept, b))), 1e-12));
  const auto updated = [&] {
    kept.update(a + diagonal_matrix(x));
    return dot(b, solve(kept, b));
  };
  const Vector u = solve(kept, b);
  BOOST_TEST(close(by_x(updated), host(Vector(-hadamard(u, u))), 1e-9));
}

BOOST_AUTO_TEST_CASE(a_fit_that_keeps_its_guess_is_refused) {
  const auto fitted = [&](const la::Matrix<double>& points) {
    return [&, fit = solver(sparse(points), la::lsmr())]() mutable {
      Vector guess = x;
      fit.improve(guess, Vector{1, 2, 0, 3});
      return dot(guess, x);
    };
  };
  BOOST_TEST(refuses(fitted({{1, 1, 0}, {2, 2, 1}, {0, 0, 1}, {1, 1, 5}}), "its guess"));
  const la::Matrix<double> regular{{1, 0, 0}, {2, 1, 1}, {0, 3, 1}, {1, 1, 5}};
  BOOST_TEST(close(host(std::get<1>(la::value_and_gradient(fitted(regular), x))),
                   host(Vector(least_squares(regular, Vector{1, 2, 0, 3}))), 1e-6));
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

BOOST_AUTO_TEST_CASE(an_absolute_tolerance_does_not_swallow_a_small_gradient) {
  const la::Solver<double> kept = solver(a, la::cg({.atol = 1e-12}));
  const auto [value, by_x] = la::value_and_gradient([&] { return 1e-20 * sum(solve(kept, x)); }, x);
  BOOST_TEST(close(host(by_x), column({5e-20 / 14, 6e-20 / 14, 5e-20 / 14}), 1e-10));
}

BOOST_AUTO_TEST_CASE(a_solver_of_a_product_reads_its_factors_as_it_does_outside) {
  const auto squares = [&] {
    return solver(diagonal_matrix(x) * diagonal_matrix(x), la::cg({.rtol = 1e-14}));
  };
  const auto [value, by_x] = la::value_and_gradient(
      [&] {
        la::Scalar<double> total = sum(solve(squares(), Vector(3, 1)));
        x *= 2;
        return total;
      },
      x);
  BOOST_TEST(close(host(by_x), column({-2, -2.0 / 8, -2.0 / 27}), 1e-10));
  BOOST_TEST(refuses(
      [&] {
        const la::Solver<double> kept = squares();
        x *= 2;
        return sum(solve(kept, x));
      },
      "after its set-up"));
}

BOOST_AUTO_TEST_CASE(a_branch_that_is_not_taken_has_no_say) {
  const auto [value, by_x] =
      la::value_and_gradient([&] { return sum(where(x > 2, hadamard(x, sqrt(x - 2)), x)); }, x);
  BOOST_TEST(matches(by_x, column({1, 1, 2.5})));
}

BOOST_AUTO_TEST_CASE(a_failed_block_keeps_the_destination_and_its_gradient) {
  const la::Blocks<double> blocks = diagonal_blocks(diagonal_matrix(Vector{2, 0, 4}), 1);
  la::BlockStatus status;
  const auto [value, by_x] = la::value_and_gradient(
      [&] {
        Vector u = 5 * x;
        u = solve(blockdiag(blocks), x, status);
        return sum(u);
      },
      x);
  BOOST_TEST(value.value() == 11.25);
  BOOST_TEST(matches(by_x, column({0.5, 5, 0.25})));
}

BOOST_AUTO_TEST_CASE(a_preconditioner_needs_no_adjoint) {
  const auto halving = la::linear_operator<double>(3, [](const auto& v) { return v / 2; });
  const auto [value, by_x] = la::value_and_gradient(
      [&] {
        return sum(solve(solver(a, la::gmres(), halving), x)) +
               sum(solve(solver(triu(a) + diagonal_matrix(x), la::gmres(), halving), Vector(3)));
      },
      x);
  BOOST_TEST(close(host(by_x), column({5.0 / 14, 6.0 / 14, 5.0 / 14}), 1e-7));
}

BOOST_AUTO_TEST_CASE(a_fit_has_the_same_gradient_in_any_units) {
  const la::Matrix<double> points{{1, 0, 2}, {1, 1, 0}, {1, 2, 1}, {1, 3, 5}, {1, 4, 1}};
  const auto gradient_in = [&](const Vector& units) {
    return host(std::get<1>(la::value_and_gradient(
        [&] {
          return dot(units, least_squares(points * diagonal_matrix(units), Vector{1, 2, 0, 3, 7}));
        },
        points)));
  };
  BOOST_TEST(close(gradient_in({1e-10, 1, 1e10}), gradient_in({1, 1, 1}), 1e-9));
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

BOOST_AUTO_TEST_CASE(a_huge_thin_product_is_not_formed_for_a_part_or_a_chain) {
  const la::Index n = 1 << 19;
  const la::Matrix<double> thin = la::Matrix<double>(n, 2) + 1;
  // With every element t, these are 6 n t^2 and 8 n t^4.
  const auto [rows, by_rows] =
      la::value_and_gradient([&] { return sum((thin * transpose(thin))(la::range(0, 3), la::all)); }, thin);
  BOOST_TEST(rows == 6 * n);
  BOOST_TEST(sum(by_rows) == 12 * n);
  const auto [chain, by_chain] = la::value_and_gradient(
      [&] { return sum(transpose(thin) * (thin * transpose(thin) / n) * thin); }, thin);
  BOOST_TEST(chain == 8 * n);
  BOOST_TEST(sum(by_chain) == 32 * n);
}

BOOST_AUTO_TEST_CASE(a_large_solve_forms_nothing_dense) {
  constexpr la::Index n = 200'000;
  const auto chain = la::SparseMatrix<double>::from_diagonals(n, n, {-1, 0, 1}, {-1.0, 4.0, -1.0});
  const Vector b = chain * Vector(n, 1);
  const auto [value, by_chain] = la::value_and_gradient([&] { return dot(b, solve(chain, b)); }, chain);
  BOOST_TEST(by_chain.nnz() == chain.nnz());
  BOOST_TEST(max(abs(by_chain.values() + 1)).value() < 1e-5);
}

BOOST_AUTO_TEST_SUITE_END()
