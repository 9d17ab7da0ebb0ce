#include "support/differences.hpp"

BOOST_AUTO_TEST_SUITE(derivatives_of_solves)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_systems_and_blocks, T, Types) {
  Operands<T> f;
  CHECK_DERIVATIVE(solve(f.a + f.s * f.b, f.x) + solve(f.dense, f.y));
  CHECK_DERIVATIVE(la::Matrix<T>(solve(adjoint(f.a), f.dense)));
  CHECK_DERIVATIVE(solve(f.s * adjoint(blockdiag(f.blocks)), f.x));
  CHECK_DERIVATIVE(solve(transpose(blockdiag(f.members)), concat(f.x, f.y, f.x)));
  CHECK_SCALAR_DERIVATIVE(la::cast<la::Real<T>>(log_determinant(f.a) + log_determinant(f.dense)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_kept_solvers_that_are_updated, T, Types) {
  Operands<T> f;
  BOOST_TEST(f.agree([&] {
    la::SparseMatrix<T> k = f.a;
    la::Solver<T> whole = solver(k, la::lu());
    auto by_blocks = solver(blockdiag(f.blocks));
    auto by_members = solver(blockdiag(f.members));
    la::BlockStatus status;
    la::Vector<T> u = f.x;
    for (int step = 0; step < 2; ++step) {
      u = solve(whole, u) + solve(adjoint(whole), f.y) + solve(k, u) + solve(transpose(by_blocks), u);
      u += (f.s * inverse(whole) * f.b + inverse(by_blocks)) * u;
      u += solve(by_members, concat(u, u, u))(la::range(3, 9));
      k = k + 0.1 * diagonal_matrix(u);
      whole.update(k);
      by_blocks.update(blockdiag(1.5 * f.blocks), status);
      by_members.update(blockdiag(1.5 * f.members), status);
    }
    la::Vector<T> guess = f.y;
    solver(adjoint(f.a) * f.a, la::cg({.rtol = 10 * epsilon<T>})).improve(guess, u);
    return f(guess);
  }));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_least_squares, T, Types) {
  Operands<T> f;
  CHECK_DERIVATIVE(least_squares(f.a(la::all, la::range(0, 4)), f.x));
  CHECK_DERIVATIVE(least_squares(f.dense(la::range(0, 4), la::all), f.x(la::range(0, 4))));
  CHECK_DERIVATIVE(least_squares(f.a(la::range(0, 4), la::all), f.x(la::range(0, 4)), {.damp = 0.7}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_exponentials, T, Types) {
  Operands<T> f;
  CHECK_DERIVATIVE(expm(-f.s * f.a) * f.x);
}

BOOST_AUTO_TEST_CASE(of_a_stiff_exponential_and_one_that_turns) {
  for (const Number unit : {Number(-1e4, 0), Number(0, 100)}) {
    const la::Vector<Number> rates{0.0, 1e-4 * unit, 0.3 * unit, unit};
    const la::SparseMatrix<Number> a =
        sparse(la::Matrix<Number>(4, 4) + 1.0) * Number(1e-300) + diagonal_matrix(rates);
    const la::Vector<Number> x(4, 1.0);
    const auto [value, by_a] = la::value_and_gradient([&] { return real(sum(expm(a) * x)); }, a);
    const Reference d = host(rates);
    const Reference divided_differences = Reference::NullaryExpr(4, 4, [&](Eigen::Index i, Eigen::Index j) {
      return std::conj(i == j ? std::exp(d(i)) : (std::exp(d(i)) - std::exp(d(j))) / (d(i) - d(j)));
    });
    BOOST_TEST(close(host(by_a), divided_differences, 1e-9));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_eigenpairs_and_singular_triplets, T, Types) {
  Operands<T> f;
  const la::EigenOptions precise{.rtol = 100 * epsilon<T>};
  // Neither measure depends on the vectors' phases.
  const auto of_pairs = [&](const auto& found) {
    return f(found.values) + f(found.vectors * diagonal_matrix(found.values) * adjoint(found.vectors));
  };
  const auto of_triplets = [&](const auto& found) {
    return f(found.values) + f(found.left * adjoint(found.right));
  };
  BOOST_TEST(f.agree([&] { return of_pairs(eigsh(f.b + adjoint(f.b), 2, precise)); }));
  BOOST_TEST(f.agree([&] { return of_pairs(eigsh(f.b + adjoint(f.b), f.a + adjoint(f.a), 2, precise)); }));
  BOOST_TEST(f.agree([&] { return of_triplets(svds(f.b(la::all, la::range(0, 4)), 2, precise)); }));
  BOOST_TEST(f.agree([&] { return of_pairs(eigh(f.dense + adjoint(f.dense))) + of_triplets(svd(f.dense)); }));
}

BOOST_AUTO_TEST_CASE(of_buckling_modes_and_of_modes_beside_a_penalty) {
  Operands<double> f;
  const auto of_pairs = [&](const auto& found) { return f(found.values) + f(found.vectors); };
  const la::Vector<double> penalty{0, 0, 1e30, 0, 0, 0};
  BOOST_TEST(f.agree([&] {
    return of_pairs(
        eigsh(f.a + transpose(f.a), f.b + transpose(f.b), 4, {.which = la::Which::nearest, .rtol = 1e-13}));
  }));
  BOOST_TEST(f.agree([&] {
    return of_pairs(eigsh(f.a + transpose(f.a) + diagonal_matrix(penalty), 2,
                          {.which = la::Which::smallest, .rtol = 1e-13}));
  }));
}

BOOST_AUTO_TEST_SUITE_END()
