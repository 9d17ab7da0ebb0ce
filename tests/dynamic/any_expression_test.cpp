// The run-time algebra refuses what the typed one does, and its updates share passes.
#include "solve/system/inner_product.hpp"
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

BOOST_AUTO_TEST_CASE_TEMPLATE(several_outputs_take_one_pass, T, Types) {
  for (const la::Index size : {0, 1, 1000, 70'001}) {
    const Reference rx = Of<T>::random(size);
    const Reference rr = Of<T>::random(size);
    const Reference rq = Of<T>::random(size);
    const auto typed_x = Of<T>::vector(rx);
    const auto typed_r = Of<T>::vector(rr);
    const AnyVector x(state_of(typed_x));
    const AnyVector r(state_of(typed_r));
    const AnyVector q(state_of(Of<T>::vector(rq)));
    const la::Scalar<std::complex<double>> length;
    const la::Scalar<std::complex<double>> product;
    const Cost cost = cost_of([&] {
      la::detail::InnerProduct().run(
          {{x, x + 2 * r}, with_norm(r, r - 3 * q, state_of(length)), only_dot(x, r, state_of(product))});
    });
    const Reference new_x = rx + 2.0 * rr;
    const Reference new_r = rr - 3.0 * rq;
    BOOST_TEST(cost.launches == 1);
    BOOST_TEST(matches(typed_x, new_x));
    BOOST_TEST(matches(typed_r, new_r));
    BOOST_TEST(close(host(length), column({new_r.norm()}), 100 * epsilon<T>));
    BOOST_TEST(close(host(product), new_x.adjoint() * new_r, 100 * epsilon<T>));
  }
}

BOOST_AUTO_TEST_CASE(updates_that_depend_on_other_elements_run_in_turn) {
  constexpr la::Index size = 5000;
  const Reference before = Of<double>::random(size);
  auto first = Of<double>::vector(before);
  const la::Vector<double> second(size);
  const AnyVector x(state_of(first));
  const AnyVector y(state_of(second));
  const la::Scalar<std::complex<double>> length;
  const la::detail::InnerProduct inner;
  inner.run({{x, 2 * x}, {y, AnyVector(state_of(first(la::range(size - 1, -1, -1))))}});
  BOOST_TEST(matches(second, Reference(2.0 * before.colwise().reverse())));

  const la::Vector<std::complex<double>> third(2, 3.0);
  const AnyVector z(state_of(third));
  inner.run(
      {only_norm(z, state_of(length)), {z, AnyExpression(la::detail::Kind::scalar, state_of(length)) * z}});
  BOOST_TEST(matches(third, column({3 * std::sqrt(18.0), 3 * std::sqrt(18.0)})));
}

BOOST_AUTO_TEST_SUITE_END()
