// Operators of any shape, their adjoints, refreshed solvers, and Krylov methods on vectors that are split in
// two.
#include <Eigen/LU>
#include <barrier>
#include <thread>

#include "solve/krylov/iteration.hpp"
#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(operators)

BOOST_AUTO_TEST_CASE_TEMPLATE(rectangular_with_an_adjoint, T, Types) {
  const Reference ra = Of<T>::random(7, 4);
  const auto a = Of<T>::sparse(ra);
  const auto g = la::linear_operator<T>(
      7, 4, [&](const auto& x) { return a * x; }, [&](const auto& y, auto& x) { x = adjoint(a) * y; });
  const Reference rx = Of<T>::random(4, 3);
  const Reference ry = Of<T>::random(7, 3);
  for (const la::Layout layout : layouts) {
    const auto x = Of<T>::matrix(rx, layout);
    const auto y = Of<T>::matrix(ry, layout);
    BOOST_TEST(matches(y - 2 * g * x, Reference(ry - 2.0 * ra * rx)));
    BOOST_TEST(matches(conj(g) * x.col(1), Reference(ra.conjugate() * rx.col(1))));
    BOOST_TEST(matches(adjoint(g) * y, Reference(ra.adjoint() * ry)));
    BOOST_TEST(matches(transpose(g) * y.col(2), Reference(ra.transpose() * ry.col(2))));
    BOOST_TEST(matches(transpose(y) * g, Reference(ry.transpose() * ra)));
    BOOST_TEST(throws<la::ShapeError>([&] { eval(g * y); }, "7 x 4"));
  }
  BOOST_TEST(throws<la::ShapeError>([&] { solver(g); }, "must be square"));
  const auto normal = solver(adjoint(g) * g + la::SparseMatrix<T>::identity(4), la::cg());
  const Reference expected = (ra.adjoint() * ra + Reference::Identity(4, 4)).inverse() * rx;
  BOOST_TEST(close(host(solve(normal, Of<T>::matrix(rx))), expected, 1e-4));
}

BOOST_AUTO_TEST_CASE(a_real_operator_takes_complex_blocks_and_empty_shapes) {
  using Complex = std::complex<double>;
  const Reference ra = Of<double>::random(3, 5);
  const Reference rx = Of<Complex>::random(5, 2);
  const auto a = Of<double>::matrix(ra);
  const auto g = la::linear_operator<double>(
      3, 5, [&](const auto& x) { return a * x; }, [&](const auto& y) { return transpose(a) * y; });
  BOOST_TEST(matches(adjoint(g) * (g * Of<Complex>::matrix(rx)), Reference(ra.transpose() * ra * rx)));
  const auto zero = [](const auto& /*x*/, auto& y) { y = 0 * y; };
  const auto none = la::linear_operator<double>(2, 0, zero, zero);
  BOOST_TEST(matches(none * la::Vector<double>(), column({0, 0})));
  BOOST_TEST(eval(transpose(none) * la::Vector<double>(2)).size() == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(block_factors_take_a_block_at_once, T, Types) {
  const std::vector<Reference> blocks{dominant<T>(3, false), dominant<T>(3, false)};
  const auto factors = solver(blockdiag(Of<T>::blocks(blocks)));
  const Reference rb = Of<T>::random(6, 5);
  const auto b = Of<T>::matrix(rb);
  la::Matrix<T> x;
  BOOST_TEST(cost_of([&] { x = inverse(factors) * b; }).launches <= 3);
  BOOST_TEST(matches(x, Reference(joined(blocks).inverse() * rb)));
  BOOST_TEST(matches(adjoint(inverse(factors)) * b, Reference(joined(blocks).adjoint().inverse() * rb)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(new_values_refresh_a_solver, T, Types) {
  const Reference ra = dominant<T>(30, true);
  const Reference rb = Of<T>::random(30);
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::vector(rb);
  la::SparseMatrix<T> shifted = a;
  shifted += la::SparseMatrix<T>::identity(30);
  const Reference expected = (ra + Reference::Identity(30, 30)).inverse() * rb;
  for (la::Solver<T> s : {solver(a, la::cg(), la::jacobi()), solver(a, la::gmres(), la::block_jacobi(4)),
                          solver(a, la::bicgstab(), la::ilu0()), solver(a, la::lu())}) {
    for (int repeat = 0; repeat < 2; ++repeat) eval(solve(s, b));
    s.update(shifted);
    BOOST_TEST(close(host(solve(s, b)), expected, 1e-4));
    BOOST_TEST(throws<la::SingularError>([&] { s.update(0 * shifted); }, ""));
    BOOST_TEST(close(host(solve(s, b)), expected, 1e-4));
  }
}

BOOST_AUTO_TEST_CASE(a_captured_substitution_sees_new_values) {
  const auto l = Of<double>::sparse(known({{2, 0}, {1, 4}}));
  const la::Vector<double> b{2, 9};
  la::Vector<double> x(2);
  auto s = solver(l);
  const la::Graph graph = la::capture([&] { x = solve(s, b); });
  s.update(2 * l);
  graph.replay();
  BOOST_TEST(matches(x, column({0.5, 1})));
}

namespace {

/// Two threads that stand for two processes, each with half of every vector.
class Halves {
 public:
  /// Gives each both contributions.
  std::array<Reference, 2> exchange(int rank, const Reference& own) {
    given_.at(rank) = own;
    barrier_.arrive_and_wait();
    std::array<Reference, 2> both = given_;
    barrier_.arrive_and_wait();
    return both;
  }

 private:
  std::array<Reference, 2> given_;
  std::barrier<> barrier_{2};
};

class SplitProduct final : public la::detail::InnerProduct {
 public:
  SplitProduct(Halves& halves, int rank) : halves_(halves), rank_(rank) {}

  bool is_local() const override { return false; }
  la::Index total_size(la::Index own_size) const override { return 2 * own_size; }

 private:
  void combine(std::span<const Part> parts) const override {
    for (const Part& part : parts) {
      const la::Scalar<Number> own;
      assign_to(state_of(own), {la::detail::Kind::scalar, part.value});
      const auto [a, b] = halves_.exchange(rank_, host(own));
      fill_dense(part.value,
                 part.op == la::detail::ReduceOp::norm ? std::hypot(a(0).real(), b(0).real()) : a(0) + b(0));
    }
  }

  Halves& halves_;
  int rank_;
};

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(krylov_methods_run_on_split_vectors, T, Types) {
  constexpr la::Index half = 20;
  const Reference ra = dominant<T>(2 * half, true);
  const Reference rb = Of<T>::random(2 * half);
  const std::array contexts{own_kernels(), own_kernels()};
  for (const la::Method& method : {la::cg(), la::minres(), la::bicgstab(), la::gmres()}) {
    Halves halves;
    Reference solution(2 * half, 1);
    std::array<la::SolveReport, 2> reports;
    const auto solve_half = [&](int rank) {
      const la::ContextScope scope(contexts.at(rank));
      const auto rows = la::linear_operator<T>(half, [&](const auto& x) {
        const auto [top, bottom] = halves.exchange(rank, host(x));
        return Of<T>::vector(ra.block(rank * half, 0, half, half) * top +
                             ra.block(rank * half, half, half, half) * bottom);
      });
      const la::Vector<T> x(half);
      la::detail::AnyVector guess(state_of(x));
      reports.at(rank) =
          la::detail::iterative_strategy(state_of(method), {guess.dtype(), rows.payload, nullptr,
                                                            std::make_shared<SplitProduct>(halves, rank)})
              ->improve(guess,
                        la::detail::AnyVector(state_of(Of<T>::vector(rb.middleRows(rank * half, half)))));
      solution.middleRows(rank * half, half) = host(x);
    };
    std::thread other(solve_half, 1);
    solve_half(0);
    other.join();
    BOOST_TEST(reports[0].converged());
    BOOST_TEST(reports[0].history == reports[1].history);
    BOOST_TEST(close(solution, ra.inverse() * rb, 1e-4));
  }
}

BOOST_AUTO_TEST_SUITE_END()
