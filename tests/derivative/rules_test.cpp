#include "dynamic/statements.hpp"
#include "support/differences.hpp"

BOOST_AUTO_TEST_SUITE(derivative_rules)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_every_function, T, Types) {
  using la::detail::AnyExpression;
  using la::detail::Kind;
  using la::detail::Op;
  Operands<T> f;
  for (const la::detail::FunctionTraits& function : la::detail::function_traits) {
    // A rounding passes its gradient on, which differences can't see.
    if (function.op == Op::functor || function.op == Op::round_to_half ||
        function.op == Op::round_to_bfloat16 ||
        (la::detail::ComplexLike<T> && function.operands == la::detail::OperandTypes::ordered))
      continue;
    // The later operands are arrays, Scalars and numbers in turn.
    for (const int variant : {0, 1, 2}) {
      if (variant > 0 && function.arity == 1) break;
      BOOST_TEST_INFO(function.name << " " << variant);
      BOOST_TEST(f.agree([&] {
        const la::Vector<T> third = 0.15 + f.y;
        const la::Vector<T> mask = real(f.x) > 0.5;
        const AnyExpression second = variant == 0   ? AnyExpression(Kind::vector, state_of(f.y))
                                     : variant == 1 ? AnyExpression(Kind::scalar, state_of(f.s))
                                                    : 0.47;
        std::vector<AnyExpression> operands{
            {Kind::vector, function.op == Op::where ? state_of(mask) : state_of(f.x)},
            second,
            {Kind::vector, state_of(third)}};
        operands.erase(operands.begin() + function.arity, operands.end());
        la::Vector<T> result;
        assign_to(state_of(result),
                  {function.op, operands, {}, la::detail::widened(la::detail::dtype_of<T>)});
        return f(result + 2 * f.x);
      }));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_sums_and_products, T, Types) {
  Operands<T> f;
  CHECK_DERIVATIVE(f.y - f.s * (adjoint(f.a) * f.x));
  CHECK_DERIVATIVE(f.s * f.a * f.b - conj(f.b) / f.s);
  CHECK_DERIVATIVE(f.a * f.dense + f.dense * f.b + f.a + f.s);
  CHECK_DERIVATIVE(f.dense * f.dense + f.x * adjoint(f.y));
  CHECK_DERIVATIVE(hadamard(f.a, f.dense * adjoint(f.dense)) + hadamard(f.a, f.b));
  CHECK_DERIVATIVE(hadamard(f.a, f.b * f.b) + sin(f.a) + pow(f.b, 3) + abs(f.b));
  CHECK_DERIVATIVE(diagonal_matrix(f.x) * real(f.a) * diagonal_matrix(f.y) - repeat_rows(f.x, 6));
  CHECK_DERIVATIVE(kron(f.a, f.dense));
  CHECK_DERIVATIVE(kron(f.dense, f.x));
  CHECK_DERIVATIVE(kron(f.x, f.y));
  CHECK_DERIVATIVE(f.s * hadamard(f.blocks, exp(f.blocks)));
  CHECK_DERIVATIVE(hadamard(f.members, f.members) * f.b + f.s * transpose(f.members) -
                   hadamard(f.members, f.b));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_structure, T, Types) {
  Operands<T> f;
  const la::Indices list{4, 1, 1, 5};
  const la::Assembler<T> assemble(3, 4, {0, 2, 2, 1, 0, 2}, {1, 3, 3, 0, 1, 2});
  CHECK_DERIVATIVE(concat(f.x(list), f.y(la::range(4, 0, -2)), cumsum(f.x), row_sums(f.a),
                          diagonal(f.dense, 1), diagonal(f.b(list, la::all), -1)));
  CHECK_DERIVATIVE((f.a * f.dense)(list, la::range(1, 5)));
  CHECK_DERIVATIVE(f.dense(la::range(0, 1), la::all) *
                   (f.dense(la::all, la::range(0, 1)) * f.dense(la::range(2, 3), la::all) / f.s));
  CHECK_DERIVATIVE(f.a(list, la::range(1, 5)) + transpose(f.dense(la::range(0, 4), list)));
  CHECK_DERIVATIVE(
      la::block_matrix<2, 2>(tril(f.a), 0, triu(f.dense, 1), diagonal_matrix(f.x(la::range(0, 4)), -2)));
  CHECK_DERIVATIVE(
      blockdiag(reshape(f.a, 4, 9), f.x, reshape(f.dense, 12, 3), prune(f.b, 0.3), sparse(f.dense)));
  CHECK_DERIVATIVE(assemble(hadamard(f.x, f.y)));
  CHECK_DERIVATIVE(with_values(f.a, exp(f.a.values())));
  CHECK_DERIVATIVE(diagonal_blocks(f.a + f.dense, 4));
  CHECK_DERIVATIVE(la::SparseMatrix<T>::from_triplets(6, 6, {0, 2, 2, 1, 0, 2}, {1, 3, 3, 0, 1, 2}, f.x) +
                   la::SparseMatrix<T>::from_diagonals(6, 6, {-1, 0, 2, 3, 4, 5}, f.dense));
  CHECK_DERIVATIVE(f.members[1] * f.x + concat(f.blocks[0].col(1), f.blocks[1].row(0)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_reductions, T, Types) {
  Operands<T> f;
  CHECK_SCALAR_DERIVATIVE(sum(f.a * f.b) + mean(f.dense) + sum(f.blocks) + sum(f.members) + trace(f.a));
  CHECK_SCALAR_DERIVATIVE(dot(f.x, f.a * f.y) + dot(f.a, f.b) + dot(f.dense, f.dense));
  CHECK_SCALAR_DERIVATIVE(norm(f.x) + norm(f.a) + norm(f.blocks) + norm(f.members) +
                          norm(f.y, la::Norm::one) + norm(f.b, la::Norm::inf));
  CHECK_SCALAR_DERIVATIVE(max(real(f.x)) + min(real(f.dense)) + max(abs(f.a)) + min(real(f.b)));
  CHECK_DERIVATIVE(row_norms(f.a) + col_norms(f.dense) + row_max(real(f.b)) + col_min(real(f.dense)) +
                   sort(real(f.x)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_code_that_overwrites, T, Types) {
  Operands<T> f;
  const la::Indices list{4, 1, 1, 5};
  BOOST_TEST(f.agree([&] {
    la::Vector<T> u = f.x;
    la::Vector<T> v = f.y;
    la::Matrix<T> history(6, 3);
    for (la::Index step = 0; step < 3; ++step) {
      u += 0.1 * sin(hadamard(u, f.a * v));
      u(la::range(0, 2)) = hadamard(u(la::range(1, 3)), v(la::range(0, 2)));
      v.set(step, 0.5);
      v(list) = hadamard(v(list), u(la::range(0, 4)));
      u(list) += f.s;
      history.col(step) = u;
      swap(u, v);
    }
    la::iterate({3}, [&] { u = tanh(0.3 * (f.dense * u)); });
    return f(history) + f(u);
  }));
  BOOST_TEST(f.agree([&] {
    la::SparseMatrix<T> k = f.a;
    const la::Vector<T> before = k * f.x;
    k(la::range(0, 4), la::range(2, 6)) += f.dense(list, list);
    k(la::Indices{3, 0}, la::all) = f.b(la::range(0, 2), la::all);
    k.set(5, 0, 2);
    k.set_diagonal(f.y);
    k.update_values([&](la::VectorView<T> values) { values *= f.s; });
    return f(k) + f(before);
  }));
  BOOST_TEST(f.agree([&] {
    la::Vector<la::Real<T>> u = real(f.x);
    u(list).max_with(real(f.y(la::range(0, 4))));
    return f(u);
  }));
}

BOOST_AUTO_TEST_SUITE_END()
