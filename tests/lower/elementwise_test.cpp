#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(elementwise_functions)

namespace {

Reference each(const Reference& values, Number (*function)(Number)) { return values.unaryExpr(function); }

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_of_any_type, T, Types) {
  const Reference rx = Of<T>::random(37, 5).array() + 2;
  const Reference ry = Of<T>::random(37, 5);
  const auto x = Of<T>::matrix(rx);
  const auto y = Of<T>::matrix(ry, la::Layout::col_major);
  BOOST_TEST(matches(hadamard(x, y), Reference(rx.cwiseProduct(ry))));
  BOOST_TEST(matches(divide(y, x), Reference(ry.cwiseQuotient(rx))));
  BOOST_TEST(matches(divide(1, x), each(rx, [](Number v) { return 1.0 / v; })));
  BOOST_TEST(matches(1 - conj(x), each(rx, [](Number v) { return 1.0 - std::conj(v); })));
  BOOST_TEST(matches(real(x) + 2 * imag(conj(x)),
                     each(rx, [](Number v) { return Number(v.real() - 2 * v.imag()); })));
  BOOST_TEST(matches(abs(y), each(ry, [](Number v) { return Number(std::abs(v)); })));
  BOOST_TEST(matches(sqrt(x), each(rx, [](Number v) { return std::sqrt(v); })));
  BOOST_TEST(matches(exp(-y), each(ry, [](Number v) { return std::exp(-v); })));
  BOOST_TEST(matches(log(x), each(rx, [](Number v) { return std::log(v); })));
  BOOST_TEST(matches(tanh(transpose(y)), each(ry.transpose(), [](Number v) { return std::tanh(v); })));
  BOOST_TEST(matches(pow(x, 1.5), each(rx, [](Number v) { return std::pow(v, 1.5); })));
  BOOST_TEST(matches(pow(la::Vector<T>{0, 0, -2}, la::Vector<T>{0, 2, 2}), column({1, 0, 4})));
  BOOST_TEST(matches(where(abs(y) > 0.5, y, la::Scalar<T>(7)),
                     each(ry, [](Number v) { return std::abs(v) > 0.5 ? v : 7; })));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(mixed_layouts, T, Types) {
  const OwnKernels own;
  for (const auto& [rows, cols] : {std::pair{9, 70}, {67, 33}, {100, 17}, {16, 300}, {270, 16}, {130, 129}}) {
    const Reference rp = Of<T>::random(rows, cols);
    const Reference rq = Of<T>::random(rows, cols);
    const auto p = Of<T>::matrix(rp);
    const auto q = Of<T>::matrix(rq, la::Layout::col_major);
    for (const la::Layout layout : layouts)
      BOOST_TEST(matches(la::Matrix<T>(p - 2 * q, layout), Reference(rp - 2.0 * rq)));
    auto twice = p;
    twice = 1 + conj(q(la::range(rows - 1, -1, -1), la::all)) - twice;
    BOOST_TEST(matches(twice, Reference((rq.conjugate().colwise().reverse() - rp).array() + 1.0)));
    BOOST_TEST(matches(norm(p + q), Reference(rp + rq).norm()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(ordered_functions, T, RealTypes) {
  const la::Vector<T> x{-2, 0, 1, 3, number<T>(test::nan)};
  const la::Vector<T> y{1, 0, 2, -1, 0};
  BOOST_TEST(matches(maximum(x, y), column({1, 0, 2, 3, test::nan})));
  BOOST_TEST(matches(minimum(0.5, x), column({-2, 0, 0.5, 0.5, test::nan})));
  BOOST_TEST(matches(clamp(x, y, 2), column({1, 0, 2, 2, test::nan})));
  BOOST_TEST(matches(x < y, column({1, 0, 1, 0, 0})));
  BOOST_TEST(matches(x <= y, column({1, 1, 1, 0, 0})));
  BOOST_TEST(matches(x > 0, column({0, 0, 1, 1, 0})));
  BOOST_TEST(matches(x >= 0, column({0, 1, 1, 1, 0})));
  BOOST_TEST(matches(x == y, column({0, 1, 0, 0, 0})));
  BOOST_TEST(matches(where(x != x, 9, x), column({-2, 0, 1, 3, 9})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_operands_visit_stored_entries, T, Types) {
  const Reference ra = Of<T>::random(20, 20, 0.3);
  const Reference rb = Of<T>::random(20, 20, 0.3);
  const Reference rd = Of<T>::random(20, 20).array() + 3;
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const auto d = Of<T>::matrix(rd);
  BOOST_TEST(matches(hadamard(a, adjoint(b)), Reference(ra.cwiseProduct(rb.adjoint()))));
  BOOST_TEST(eval(hadamard(a, b)).nnz() == (ra.cwiseProduct(rb).array() != 0.0).count());
  BOOST_TEST(matches(hadamard(transpose(d), a), Reference(ra.cwiseProduct(rd.transpose()))));
  BOOST_TEST(matches(divide(a, d), Reference(ra.cwiseQuotient(rd))));
  BOOST_TEST(matches(abs(a * b), Reference(Reference(ra * rb).cwiseAbs())));
  BOOST_TEST(matches(tanh(adjoint(a)), each(ra.adjoint(), [](Number v) { return std::tanh(v); })));
  BOOST_TEST(matches(pow(a, 2), Reference(ra.cwiseProduct(ra))));
  BOOST_TEST(matches(maximum(real(a), real(b)), Reference(ra.real().cwiseMax(rb.real()))));
  BOOST_TEST(matches(clamp(real(a), -0.25, 0.5), Reference(ra.real().cwiseMax(-0.25).cwiseMin(0.5))));
  BOOST_TEST(throws<la::Error>([&] { eval(maximum(real(a), 1)); }, "fill in"));
  BOOST_TEST(throws<la::Error>([&] { eval(pow(a, -1)); }, "fill in"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_functor_in_a_cpp_file_needs_the_cpu, T, Types) {
  const auto shifted_product = [](T u, T v) { return u * v + T{1}; };
  if (la::Context::current().is_cuda()) {
    la::Vector<T> x{1, 2};
    BOOST_TEST(throws<la::DeviceError>([&] { x = elementwise(shifted_product, x, x); }, ".cu file"));
    BOOST_TEST(matches(x, column({1, 2})));
  }
  const la::ContextScope scope(la::Context::cpu());
  const auto a = Of<T>::sparse(known({{1, 0}, {2, 3}}));
  const la::Vector<T> x{1, 2};
  BOOST_TEST(matches(elementwise(shifted_product, x + x, 2 * a * x), column({5, 65})));
  BOOST_TEST(matches(elementwise(shifted_product, a, 10), known({{11, 0}, {21, 31}})));
  BOOST_TEST(matches(sum(elementwise([](T v) { return v == T{2}; }, x)), 1));
}

BOOST_AUTO_TEST_SUITE_END()
