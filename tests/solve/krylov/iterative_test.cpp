#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(iterative_solves)

BOOST_AUTO_TEST_CASE_TEMPLATE(every_method_with_every_preconditioner, T, Types) {
  const System<T> definite(dominant<T>(70, true));
  const System<T> general(dominant<T>(70, false));
  const std::vector<la::Method> methods{la::cg(), la::minres(), la::bicgstab(), la::gmres(),
                                        la::gmres({.restart = 3})};
  const std::vector<la::Preconditioner> preconditioners{
      {}, la::jacobi(), la::block_jacobi(8), la::ilu0(), la::ic0()};
  for (std::size_t m = 0; m < methods.size(); ++m) {
    for (std::size_t p = 0; p < preconditioners.size(); ++p) {
      BOOST_TEST_CONTEXT("method " << m << ", preconditioner " << p) {
        const System<T>& system = m < 2 || p == 4 ? definite : general;
        const auto prepared = solver(system.a, methods[m], preconditioners[p]);
        // The third solve replays graphs.
        for (int round = 0; round < 3; ++round)
          BOOST_TEST(system.is_solved_by(host(solve(prepared, system.b))));
        const la::SolveReport report = prepared.report();
        BOOST_TEST((report.converged() && report.iterations > 0 && report.iterations < 70));
        BOOST_TEST(std::ssize(report.history) == report.iterations + 1);
        BOOST_TEST(std::abs(report.history.back() - report.residual) <
                   0.01 * report.residual + 10 * epsilon<T>);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(indefinite_matrices, T, Types) {
  const System<T> system(dominant<T>(70, true, true));
  BOOST_TEST(system.is_solved_by(host(solve(solver(system.a, la::minres()), system.b))));
  BOOST_TEST(throws<la::ConvergenceError>([&] { eval(solve(solver(system.a, la::cg()), system.b)); },
                                          "CG broke down"));
  BOOST_TEST(
      throws<la::SingularError>([&] { solver(system.a, la::cg(), la::ic0()); }, "row 0 isn't positive"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(expressions_and_operators, T, Types) {
  const System<T> system(dominant<T>(40, false), 3);
  const la::SparseMatrix<T>& a = system.a;
  const auto normal = solver(adjoint(a) * a, la::cg({.rtol = 10 * epsilon<T>}));
  BOOST_TEST(contains(explain(system.b, solve(normal, system.b)), "an expression that isn't formed"));
  BOOST_TEST(system.is_solved_by(host(solve(normal, adjoint(a) * system.b))));

  const auto returns = la::linear_operator<T>(40, [&](const auto& x) { return a * x; });
  const auto writes = la::linear_operator<T>(40, [&](const auto& x, auto& y) { y = divide(x, diagonal(a)); });
  BOOST_TEST(system.is_solved_by(host(solve(returns, system.b))));
  BOOST_TEST(system.is_solved_by(host(solve(solver(2 * returns - a, la::bicgstab(), writes), system.b))));
  BOOST_TEST(system.is_solved_by(host(solve(solver(a, la::gmres(), inverse(solver(tril(a)))), system.b))));
  BOOST_TEST(system.is_solved_by(
      host(solve(solver(a, la::gmres(), diagonal_matrix(divide(1, diagonal(a)))), system.b))));

  const auto prepared = solver(a, la::gmres(), inverse(solver(blockdiag(diagonal_blocks(a, 4)))));
  for (const la::Layout layout : layouts) {
    const auto b = Of<T>::matrix(system.rb, layout);
    BOOST_TEST(system.is_solved_by(host(solve(prepared, b))));
    BOOST_TEST(system.is_solved_by(
        host(2 * inverse(prepared) * a * inverse(prepared) * b - conj(conj(inverse(prepared)) * conj(b)))));
    la::Matrix<T> x(40, 3, layout);
    BOOST_TEST(prepared.improve(x, b).size() == 3);
    BOOST_TEST(system.is_solved_by(host(x)));
  }
  BOOST_TEST(throws<la::Error>([&] { eval(inverse(prepared) * a); }, "has no entries"));
  BOOST_TEST(throws<la::Error>([&] { eval(transpose(returns) * system.b); }, "has no transpose"));
  BOOST_TEST(
      throws<la::Error>([&] { solver(returns, la::cg(), la::jacobi()); }, "needs the matrix's entries"));
}

BOOST_AUTO_TEST_CASE(a_real_solver_takes_complex_sides) {
  const System<std::complex<double>> system(dominant<double>(30, true));
  BOOST_TEST(system.is_solved_by(host(solve(solver(real(system.a), la::cg()), system.b))));
  BOOST_TEST(system.is_solved_by(host(solve(cast<float>(real(system.a)), system.b))));
}

BOOST_AUTO_TEST_CASE(guesses_updates_and_callbacks) {
  la::SparseMatrix<double> a = laplacian(30);
  const la::Vector<double> ones(900, 1);
  const la::Vector<double> b = a * ones;
  auto prepared = solver(a, la::cg({.rtol = 1e-10}));
  la::Vector<double> x = solve(prepared, b);
  BOOST_TEST(prepared.improve(x, b).iterations == 0);
  a *= 2;
  prepared.update(a);
  BOOST_TEST(throws<la::ShapeError>([&] { prepared.update(a(la::all, la::range(0, 9))); }, "must be square"));
  BOOST_TEST(prepared.improve(x, b).converged());
  BOOST_TEST(norm(x - 0.5).value() < 1e-6);
  BOOST_TEST(norm(solve(prepared, 0 * b)).value() == 0);

  std::vector<double> seen;
  const auto watch = [&](la::Progress now) {
    seen.push_back(now.residual);
    return now.iteration < 7;
  };
  x = 0 * x;
  const la::SolveReport report = solver(a, la::minres({.callback = watch})).improve(x, b);
  BOOST_TEST((report.outcome == la::Outcome::stopped && report.iterations == 7));
  BOOST_TEST((seen == std::vector<double>(report.history.begin() + 1, report.history.end())));
  BOOST_TEST(matches(norm(b - a * x) / norm(b), report.residual));
}

BOOST_AUTO_TEST_CASE(failures_are_reported) {
  const la::SparseMatrix<double> a = laplacian(30);
  la::Vector<double> x(900, 1);
  try {
    x = solve(solver(a, la::cg({.max_iterations = 13})), x);
    BOOST_ERROR("nothing was thrown");
  } catch (const la::ConvergenceError& error) {
    BOOST_TEST(contains(error.what(), "after 13 iterations"));
    BOOST_TEST(contains(error.what(), "ilu0()"));
    BOOST_TEST(error.residual() > 1e-3);
  }
  BOOST_TEST(matches(sum(x), 900));
  BOOST_TEST(throws<la::ConvergenceError>([&] { x = solve(solver(a, la::cg({.rtol = 1e-30})), x); },
                                          "stopped gaining"));
  BOOST_TEST(throws<la::Error>([&] { x = solve(a, x * test::nan); }, "right-hand side has a NaN"));
  BOOST_TEST(throws<la::ShapeError>([&] { x = solve(a, x(la::range(0, 3))); }, "as many rows"));
  BOOST_TEST(throws<la::Error>([&] { solver(a, la::gmres({.restart = 0})); }, "restart at least 1"));
  BOOST_TEST(throws<la::Error>([&] { solver(a, la::lu(), la::jacobi()); }, "take a preconditioner"));
  BOOST_TEST(throws<la::DeviceError>([&] { la::capture([&] { x = solve(a, x); }); }, "capture"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(convergence_is_true_and_breakdown_is_loud, T, Types) {
  const la::Vector<T> ones{1, 1};
  for (const la::Method& method : {la::cg(), la::minres(), la::bicgstab(), la::gmres()}) {
    la::Vector<T> x(2);
    const bool converged =
        solver(la::SparseMatrix<T>::identity(2), method, diagonal_matrix(la::Vector<T>{1, number<T>(1e-12)}))
            .improve(x, ones)
            .converged();
    BOOST_TEST(converged ==
               static_cast<bool>(close(host(x), column({1, 1}), sizeof(la::Real<T>) == 4 ? 2e-5 : 2e-8)));
  }
  const auto turn = Of<T>::sparse(known({{0, 1}, {-1, 0}}));
  la::Vector<T> x(2);
  BOOST_TEST(
      (solver(turn, la::bicgstab()).improve(x, la::Vector<T>{1, 0}).outcome == la::Outcome::breakdown));
  BOOST_TEST(matches(x, column({0, 0})));
  BOOST_TEST(matches(solve(solver(turn, la::gmres()), la::Vector<T>{1, 0}), column({0, 1})));
  BOOST_TEST(throws<la::SingularError>([&] { solver(turn, la::gmres(), la::jacobi()); }, "row 0 is 0"));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(gpu_iterations, OwnKernels, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(small_cg_is_one_kernel_and_large_cg_a_loop) {
  for (const la::Index side : {100, 600}) {
    const la::SparseMatrix<double> a = laplacian(side);
    const la::Vector<double> b = a * la::Vector<double>(a.rows(), 1);
    const auto prepared = solver(a, la::cg(), la::jacobi());
    la::Vector<double> x = solve(prepared, b);
    const Cost cost = cost_of([&] { x = solve(prepared, b); });
    BOOST_TEST(norm(x - 1, la::Norm::inf).value() < 1e-5);
    BOOST_TEST(prepared.report().iterations > side);
    BOOST_TEST(cost.launches + cost.waits < 50 + (side == 100 ? 0 : prepared.report().iterations / 4));
    BOOST_TEST(
        contains(explain(x, solve(prepared, b)), side == 100 ? "as one kernel" : "as a loop on the device"));
  }
}

// More iterations than one launch, and the device's history, can hold.
BOOST_AUTO_TEST_CASE(a_very_long_solve) {
  constexpr la::Index size = 20'000;
  la::Vector<double> b(size);
  b.set(0, size + 1);
  const auto prepared = solver(line_laplacian(size), la::cg());
  BOOST_TEST(std::abs(eval(solve(prepared, b))(size - 1) - 1) < 1e-4);
  BOOST_TEST(std::abs(prepared.report().history.at(18'000) * 18'001 - 1) < 1e-6);
}

BOOST_AUTO_TEST_SUITE_END()
