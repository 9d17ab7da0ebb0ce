// The run-time algebra refuses what the typed one does, and is a graph with shapes and reductions.
#include "dynamic/statements.hpp"
#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(run_time_algebra, OwnKernels)

using la::detail::AnyExpression;
using la::detail::AnyVector;
using la::detail::Op;

BOOST_AUTO_TEST_CASE(misuse_is_an_error_with_the_compilers_sentence) {
  const AnyVector x(state_of(la::Vector<std::complex<double>>(2)));
  const AnyExpression a = state_of(la::SparseMatrix<double>::identity(2));
  BOOST_TEST(throws<la::Error>([&] { x* x; }, "Two vectors have no matrix product"));
  BOOST_TEST(throws<la::Error>([&] { x + a; }, "A vector and a matrix"));
  BOOST_TEST(throws<la::detail::FillInError>([&] { AnyExpression(Op::exp, {a}); }, "would fill in"));
  BOOST_TEST(throws<la::Error>([&] { AnyExpression(Op::maximum, {x, x}); }, "no order"));
  BOOST_TEST(throws<la::Error>([&] { AnyExpression(Op::pow, {x}); }, "takes other operands"));
  BOOST_TEST(throws<la::Error>([&] { formed(a * x); }, "Vectors and matrices don't assign"));
}

BOOST_AUTO_TEST_CASE(a_node_knows_its_shape) {
  const AnyExpression a = state_of(la::SparseMatrix<double>(2, 3));
  const AnyVector x(state_of(la::Vector<double>(3)));
  BOOST_TEST((a * x).rows() == 2);
  BOOST_TEST(transpose(a).cols() == 2);
  BOOST_TEST(throws<la::ShapeError>([&] { a* x + x; }, "a vector of size 2 and a vector of size 3"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_are_nodes, T, Types) {
  for (const la::Index size : {1, 1000, 70'001}) {
    const Reference rx = Of<T>::random(size);
    const Reference ry = Of<T>::random(size);
    const la::Vector<T> result(size);
    const AnyVector x(state_of(Of<T>::vector(rx)));
    const AnyVector y(state_of(Of<T>::vector(ry)));
    AnyVector{state_of(result)} = y - dot(x, y) / dot(x, x) * x + x / norm(x);
    BOOST_TEST(matches(result, Reference(ry - rx * (rx.adjoint() * ry) / rx.squaredNorm() + rx / rx.norm())));
  }
}

BOOST_AUTO_TEST_CASE(a_graph_whose_paths_double_takes_linear_time) {
  const la::Vector<double> start{1, 2};
  const AnyExpression a = state_of(la::SparseMatrix<double>(la::SparseMatrix<double>::identity(2)));
  AnyExpression elementwise = AnyVector(state_of(start));
  AnyExpression with_products = elementwise;
  AnyExpression matrix = a;
  AnyExpression power = a;
  for (int level = 0; level < 200; ++level) {
    elementwise = elementwise + elementwise;
    with_products = with_products + a * with_products;
    matrix = matrix + matrix;
    power = power * power;
  }
  for (const AnyExpression& doubled : {elementwise, with_products, matrix * AnyVector(state_of(start)),
                                       0x1p200 * (power * AnyVector(state_of(start)))}) {
    const la::Vector<double> result;
    assign_to(state_of(result), doubled);
    BOOST_TEST(matches(result, column({0x1p200, 0x1p201})));
  }
}

BOOST_AUTO_TEST_SUITE_END()
