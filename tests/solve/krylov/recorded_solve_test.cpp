// A kept iterative solver inside a graph or a user's loop.
#include <Eigen/LU>
#include <numbers>
#include <thread>

#include "support/loops.hpp"
#include "support/meshes.hpp"
#include "support/systems.hpp"

BOOST_FIXTURE_TEST_SUITE(recorded_solves, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(every_method_can_be_captured, T, Types) {
  constexpr la::Index n = 400;
  const std::vector<std::pair<la::Method, la::Preconditioner>> choices{
      {la::cg(), {}},
      {la::cg(), la::amg()},
      {la::minres(), la::jacobi()},
      {la::bicgstab(), la::block_jacobi(4)},
      {la::gmres({.restart = 6}), {}},
      {la::fgmres({.restart = 3}), la::chebyshev(3)}};
  const la::ContextScope inside(contexts_for_loops().back());
  const auto a = shifted_chain<T>(n, 0.25);
  for (const auto& [method, kind] : choices) {
    auto prepared = solver(a, method, kind);
    la::Vector<T> b(n), x(n, 1);
    const la::Graph graph = la::capture([&] { x = solve(prepared, b); });
    graph.replay();
    BOOST_TEST(norm(x).value() == 0);
    for (const double scale : {1.0, 4.0}) {
      const Reference solution = Of<T>::random(n);
      prepared.update(scale * a);
      b = scale * (a * Of<T>::vector(solution));
      graph.replay();
      BOOST_TEST(close(host(x), solution, epsilon<T> > 1e-10 ? 1e-3 : 1e-6));
      BOOST_TEST(cost_of([&] { graph.replay(); }).waits == 0);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_first_solve_has_the_bits_of_the_next) {
  for (const la::Context& context : contexts_for_loops()) {
    const la::ContextScope inside(context);
    const auto a = shifted_chain<double>(20'000, 1);
    const la::Vector<double> b = sin(la::linspace<double>(1, 999, 20'000));
    for (const la::Method& method :
         {la::cg(), la::minres(), la::bicgstab(), la::gmres(), la::lsmr({.max_iterations = 500})}) {
      const auto prepared = solver(a, method);
      const Reference first = host(solve(prepared, b));
      BOOST_TEST(close(host(solve(prepared, b)), first, 0));
    }
  }
}

BOOST_AUTO_TEST_CASE(incomplete_factors_are_captured_again_after_an_update) {
  const auto a = laplacian(12);
  const Reference solution = Of<double>::random(144);
  const la::Vector<double> b = a * Of<double>::vector(solution);
  la::Vector<double> x(144);
  auto prepared = solver(a, la::cg(), la::ic0());
  const la::Graph graph = la::capture([&] { x = solve(prepared, b); });
  graph.replay();
  BOOST_TEST(close(host(x), solution, 1e-6));
  prepared.update(2 * a);
  BOOST_TEST(throws<la::Error>([&] { graph.replay(); }, "capture again"));
}

BOOST_AUTO_TEST_CASE(a_load_that_comes_late_still_gets_a_second_try) {
  la::Vector<double> penalties(144);
  penalties(la::range(0, 12)).fill(1e30);
  const la::SparseMatrix<double> a = laplacian(12) + diagonal_matrix(penalties);
  const Reference solution = Of<double>::random(144);
  const la::Vector<double> b = a * Of<double>::vector(solution);
  const auto prepared = solver(a, la::gmres());
  la::Vector<double> x(144);
  la::iterate({6}, [&](const la::Scalar<double>& k) { x = solve(prepared, where(k > 3, b, 0)); });
  BOOST_TEST(close(host(x), solution, 1e-6));
}

BOOST_AUTO_TEST_CASE(implicit_steps_in_a_loop_dont_wait) {
  constexpr la::Index n = 500;
  for (const la::Context& context : contexts_for_loops()) {
    const la::ContextScope inside(context);
    const auto prepared = solver(shifted_chain<double>(n, 1), la::cg({.rtol = 1e-12}), la::jacobi());
    // An eigenvector.
    const double angle = std::numbers::pi / (n + 1);
    const la::Vector<double> mode = sin(angle * la::linspace<double>(1, n, n));
    const auto waits_for = [&](la::Index steps) {
      la::Vector<double> u = mode;
      const Cost cost = cost_of([&] { la::iterate({steps}, [&] { u = solve(prepared, u); }); });
      BOOST_TEST(close(host(u), std::pow(3 - 2 * std::cos(angle), -steps) * host(mode), 1e-9));
      return cost.waits;
    };
    waits_for(3);
    BOOST_TEST(waits_for(25) == waits_for(5));
  }
}

BOOST_AUTO_TEST_CASE(penalties_and_weak_links_hide_nothing) {
  constexpr la::Index n = 60;
  using Sparse = la::SparseMatrix<double>;
  const Sparse edges =
      Sparse::identity(n)(la::range(1, n), la::all) - Sparse::identity(n)(la::range(0, n - 1), la::all);
  for (const double weak : {1.0, 1e-7}) {
    la::Vector<double> conductances(n - 1, 1), held(n), b(n), x(n);
    conductances.set(40, weak);
    held.set(0, 1e30);
    b.set(0, 3e30);
    const auto prepared =
        solver(Sparse(transpose(edges) * diagonal_matrix(conductances) * edges + diagonal_matrix(held)),
               la::cg(), la::jacobi());
    la::capture([&] { x = solve(prepared, b); }).replay();
    BOOST_TEST(close(host(x), Reference::Constant(n, 1, 3), 1e-5));
  }
}

BOOST_AUTO_TEST_CASE(a_restarted_method_is_right_or_says_so) {
  for (const double weight : {1.0, 1e-4, 1e-10, 1e-12}) {
    const auto [a, b] = grid_with_seam(16, 7, weight);
    for (const la::Index restart : {5, 30}) {
      const auto prepared = solver(a, la::gmres({.max_iterations = 20'000, .restart = restart}));
      la::Vector<double> x(256);
      la::capture([&, &right = b] { x = solve(prepared, right); }).replay();
      if (weight < 1 && throws<la::ConvergenceError>(la::synchronize, "tolerance")) continue;
      BOOST_TEST(close(host(x), Reference::Ones(256, 1), 1e-3));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_loop_solves_what_a_plain_solve_does) {
  auto [grid, held] = grid_with_seam(12, 0, 1);
  const Mesh a = grid + 1e30 * diagonal_matrix(held);
  const la::Vector<double> b = 1e30 * held;
  for (const la::Method& method : {la::gmres(), la::gmres({.restart = 5}), la::bicgstab(), la::cg()}) {
    const auto prepared = solver(a, method);
    la::Vector<double> total(144);
    la::iterate({6}, [&] { total += solve(prepared, b); });
    BOOST_TEST(close(host(total), Reference::Constant(144, 1, 6), 1e-5));
  }
}

BOOST_AUTO_TEST_CASE(beside_a_stiff_tie_a_loop_refuses_or_is_as_good_as_dense_lu) {
  const std::vector<la::Index> rows{3, 3, 90, 90}, cols{3, 90, 3, 90};
  for (const float stiffness : {1e2F, 1e4F, 1e6F, 1e7F, 1e9F}) {
    using Single = la::SparseMatrix<float>;
    const Single a = Single(la::cast<float>(laplacian(12))) +
                     stiffness * Single::from_triplets(144, 144, rows, cols, {1, -1, -1, 1});
    const la::Vector<float> b = steps<float>(144);
    const Reference exact = host(a).lu().solve(host(b));
    const Eigen::VectorXf dense = host(a).real().cast<float>().lu().solve(host(b).real().cast<float>());
    const auto prepared = solver(a, la::cg(), la::ic0());
    la::Vector<float> x(144);
    try {
      la::iterate({2}, [&] { x = solve(prepared, b); });
      BOOST_TEST((host(x) - exact).norm() <=
                 10 * (dense.cast<double>() - exact.real()).norm() + 1e-3 * exact.norm());
    } catch (const la::ConvergenceError&) {
      BOOST_TEST(stiffness > 1e3F);
    }
  }
}

BOOST_AUTO_TEST_CASE(threads_take_turns_in_a_solver_and_in_a_preconditioner) {
  const auto a = laplacian(40);
  const auto cycle = preconditioner(a, la::amg());
  const auto shared = solver(a, la::cg(), cycle);
  const Reference solution = Of<double>::random(1600);
  const la::Vector<double> b = a * Of<double>::vector(solution);
  std::vector<la::Vector<double>> totals(4, la::Vector<double>(1600));
  {
    std::vector<std::jthread> threads(totals.size());
    for (std::size_t k = 0; k < totals.size(); ++k) {
      threads[k] = std::jthread([&, k, context = la::Context::current()] {
        const la::ContextScope inside(context);
        const auto prepared = k < 2 ? shared : solver(a, la::cg(), cycle);
        la::iterate({20}, [&] { totals[k] += solve(prepared, (k + 1.0) * b); });
      });
    }
  }
  for (std::size_t k = 0; k < totals.size(); ++k)
    BOOST_TEST(close(host(totals[k]), 20 * (k + 1.0) * solution, 1e-6));
}

BOOST_AUTO_TEST_CASE(a_solver_sees_the_coefficient_of_its_right_side) {
  const auto a = laplacian(12);
  const la::Vector<double> v = Of<double>::vector(Of<double>::random(144));
  const auto prepared = solver(a, la::cg({.rtol = 0, .atol = 1e-4}));
  const la::Vector<double> x = solve(prepared, 1e6 * v), y = solve(prepared, 1e6 * a * v);
  BOOST_TEST(close(host(x), host(a).lu().solve(1e6 * host(v)), 1e-9));
  BOOST_TEST(close(host(y), 1e6 * host(v), 1e-9));
  BOOST_TEST(throws<la::Error>([&] { la::Vector<double>{solve(prepared, test::nan * v)}; }, "NaN"));
}

BOOST_AUTO_TEST_CASE(a_failure_is_thrown_by_the_next_wait) {
  const auto a = shifted_chain<double>(200, 1e-3);
  la::Vector<double> b(200, 1), x(200);
  const auto hurried = solver(a, la::cg({.max_iterations = 3}));
  la::capture([&] { x = solve(hurried, b); }).replay();
  BOOST_TEST(throws<la::ConvergenceError>(la::synchronize, "CG didn't reach its tolerance"));
  const auto patient = solver(a, la::gmres());
  const la::Graph graph = la::capture([&] { x = solve(patient, b); });
  b.set(3, test::nan);
  graph.replay();
  BOOST_TEST(throws<la::ConvergenceError>(la::synchronize, "right-hand side wasn't finite"));
  BOOST_TEST(throws<la::DeviceError>(
      [&, automatic = solver(a)] { la::capture([&] { x = solve(automatic, b); }); }, "may wait"));
}

BOOST_AUTO_TEST_SUITE_END()
