// One kernel for a formula from a .cpp file, and fewer kernels for the statements of a capture.
#include "dynamic/statements.hpp"
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(fusion, OwnKernels)

namespace {

/// A replay is one launch on a GPU, so there the kernels are counted as they are captured: first as they were
/// written, and then fused.
la::Index kernels_of(const std::function<void()>& statements) {
  std::optional<la::Graph> graph;
  la::Index written = 0;
  const la::Index captured =
      cost_of([&] { graph = la::capture([&] { written = cost_of(statements).launches; }); }).launches;
  return device().is_cuda() ? captured - written : cost_of([&] { graph->replay(); }).launches;
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(a_formula_is_one_kernel, T, Types) {
  for (const la::Index n : {1, 1023, 5000}) {
    const Reference rx = Of<T>::random(n), ry = Of<T>::random(n), rz = Of<T>::random(n);
    const auto x = Of<T>::vector(rx), y = Of<T>::vector(ry), z = Of<T>::vector(rz);
    la::Vector<T> w(n);
    const auto check = [&](const auto& formula, const Reference& expected) {
      BOOST_TEST(cost_of([&] { w = formula; }).launches == 1);
      // A single element may cancel, so it is judged on the operands' scale.
      BOOST_TEST(close(host(w).array() + 10.0, expected.array() + 10.0, 30 * epsilon<T>));
    };
    const Reference roots = ry.array().abs().sqrt().template cast<Number>();
    check(where(real(x) > 0, exp(-x), sqrt(abs(y))) + tanh(z),
          (rx.real().array() > 0).select((-rx).array().exp(), roots.array()) + rz.array().tanh());
    check((x - y) + (z - conj(x)), (rx - ry) + (rz - rx.conjugate()));
    check(x + 2 * y - z + hadamard(x, y) - 3 * x + y / 4, -2 * rx + 2.25 * ry - rz + rx.cwiseProduct(ry));
    check(divide(x, exp(y)) - divide(exp(z), 2 + exp(x / 4)),
          rx.array() / ry.array().exp() - rz.array().exp() / (2 + (rx / 4).array().exp()));
    check(where(real(x) > 0, y, -z), (rx.real().array() > 0).select(ry, -rz));
    check(where(x, 2 * y, z), (rx.array() != Number(0)).select(2 * ry, rz));
    BOOST_TEST(
        matches(dot(y, exp(x) + y), ry.conjugate().cwiseProduct(Reference(rx.array().exp()) + ry).sum()));
    BOOST_TEST(matches(dot(abs(y), 1 + abs(x)), (ry.array().abs() * (1 + rx.array().abs())).sum()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_formula_finishes_a_product_in_every_format, T, Types) {
  Pair<la::Real<T>> a(stencil(40));
  a.matrix = a.matrix + transpose(a.matrix);
  a.reference = sum_of(a.reference, 1, a.reference.transpose());
  const Reference rx = Of<T>::random(1600), rc = Of<T>::random(1600);
  const auto x = Of<T>::vector(rx), c = Of<T>::vector(rc);
  const Reference inner = rx - 0.25 * (rc - times(a.reference, rx));
  la::Vector<T> y(1600);
  la::Vector<la::Real<T>> sizes(1600);
  for (const la::Format format :
       {la::Format::csr, la::Format::sliced, la::Format::row_table, la::Format::one_triangle}) {
    a.matrix.set_format(format);
    BOOST_TEST(cost_of([&] { y = exp(x - 0.25 * (c - a.matrix * x)); }).launches == 1);
    BOOST_TEST(matches(y, inner.array().exp()));
    BOOST_TEST(cost_of([&] { sizes = clamp(abs(x - 0.25 * (c - a.matrix * x)), 0.25, 0.75); }).launches == 1);
    BOOST_TEST(matches(sizes, inner.array().abs().max(0.25).min(0.75).template cast<Number>()));
  }
  BOOST_TEST(contains(explain(y, exp(c - a.matrix * x)), "exp(subtract(v1, A1*v2))"));
}

BOOST_AUTO_TEST_CASE(each_part_of_a_formula_rounds_in_its_own_type) {
  const la::Vector<float> big{1e8F}, one{1};
  const la::Vector<double> wide{1e-9};
  BOOST_TEST(eval(abs((big + one) - big) + wide)(0) == 1e-9);
  BOOST_TEST(eval(abs(la::cast<float>(wide + 1)) - 1 + wide)(0) == 1e-9);
  BOOST_TEST(la::Vector<double>(one / 3 + one)(0) == static_cast<double>(1.0F / 3 + 1));
}

BOOST_AUTO_TEST_CASE(a_formula_beyond_the_limits_is_cut) {
  using la::detail::AnyExpression;
  using la::detail::Op;
  const Reference rx = Of<double>::random(300);
  const auto x = Of<double>::vector(rx);
  const AnyExpression leaf(la::detail::Kind::vector, state_of(x));
  for (const bool nests_right : {false, true}) {
    AnyExpression formula = leaf;
    Eigen::ArrayXd expected = rx.real();
    for (int k = 0; k < 60; ++k) {
      const AnyExpression other(Op::tanh, {leaf + k});
      formula = nests_right ? AnyExpression(Op::where, {abs(leaf), other - formula, -1.0 * leaf})
                            : abs(formula) - other;
      const Eigen::ArrayXd term = (rx.real().array() + k).tanh();
      expected = nests_right ? Eigen::ArrayXd((rx.real().array() != 0).select(term - expected, 0))
                             : Eigen::ArrayXd(expected.abs() - term);
    }
    la::Vector<double> y(300);
    BOOST_TEST(cost_of([&] { assign_to(state_of(y), formula); }).launches < 40);
    BOOST_TEST(matches(y, expected.cast<Number>()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_captured_cg_takes_three_kernels, T, Types) {
  constexpr la::Index n = 3000;
  const la::SparseMatrix<T> shift =
      la::SparseMatrix<T>::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const la::SparseMatrix<T> a = 4 * la::SparseMatrix<T>::identity(n) - number<T>(1, 0.5) * shift -
                                number<T>(1, -0.5) * transpose(shift);
  const Reference solution = Of<T>::random(n);
  const la::Vector<T> b = a * Of<T>::vector(solution);
  la::Vector<T> x(n), r = b, p = b, q = b;
  la::Scalar<T> rho = dot(r, r);
  const auto iterate = [&] {
    q = a * p;
    const la::Scalar<T> alpha = rho / dot(p, q);
    x += alpha * p;
    r -= alpha * q;
    const la::Scalar<T> before = std::exchange(rho, dot(r, r));
    p = r + rho / before * p;
  };
  const la::Graph graph = la::capture(iterate);
  for (int k = 0; k < 12; ++k) graph.replay();
  BOOST_TEST(close(host(x), solution, 1e-5));
  BOOST_TEST(kernels_of(iterate) == 3);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(random_statements_in_a_capture_mean_what_they_say, T, Types) {
  constexpr la::Index n = 1500;
  Pair<T> a(banded(n, 20));
  a.matrix = a.matrix / 8;
  a.reference /= 8;
  for (int trial = 0; trial < 60; ++trial) {
    // The vectors are parts of one array. The last is shifted against the first two.
    constexpr std::array<la::Index, 4> starts{0, n, 2 * n, n / 2};
    Reference expected = Of<T>::random(3 * n);
    auto all = Of<T>::vector(expected);
    std::array<Number, 3> numbers{0.5, -0.25, 1};
    std::array<la::Scalar<T>, 3> scalars{0.5, -0.25, 1};
    std::vector<std::array<la::Index, 6>> steps(trial == 0 ? 150 : 12);
    for (auto& step : steps)
      step = {random_below(8), random_below(4), random_below(4),
              random_below(3), random_below(3), random_below(3)};
    const la::Graph graph = la::capture([&] {
      for (const auto& [kind, to, from, s, t, u] : steps) {
        auto y = all(la::range(starts.at(to), starts.at(to) + n));
        const auto x = all(la::range(starts.at(from), starts.at(from) + n));
        if (kind < 2) y = 0.5 * y + scalars.at(s) * x;
        if (kind == 2) y = a.matrix * x;
        if (kind == 3) scalars.at(s) = dot(x, y) / (8 * n);
        if (kind == 4) scalars.at(s) = scalars.at(t) * scalars.at(u);
        if (kind == 5) scalars.at(s) = scalars.at(t);
        if (kind == 6) scalars.at(s) = norm(x) / n;
        if (kind == 7) y = x / 2 - y / 4;
      }
    });
    for (int replay = 0; replay < 2; ++replay) {
      graph.replay();
      for (const auto& [kind, to, from, s, t, u] : steps) {
        auto y = expected.middleRows(starts.at(to), n);
        const Reference x = expected.middleRows(starts.at(from), n);
        if (kind < 2) y = 0.5 * y + numbers.at(s) * x;
        if (kind == 2) y = times(a.reference, x);
        if (kind == 3) numbers.at(s) = x.conjugate().cwiseProduct(y).sum() / (8.0 * n);
        if (kind == 4) numbers.at(s) = numbers.at(t) * numbers.at(u);
        if (kind == 5) numbers.at(s) = numbers.at(t);
        if (kind == 6) numbers.at(s) = x.norm() / n;
        if (kind == 7) y = x / 2 - y / 4;
      }
      const double size = 1 + expected.cwiseAbs().maxCoeff();
      BOOST_TEST((host(all) - expected).cwiseAbs().maxCoeff() < 1000 * epsilon<T> * size, "trial " << trial);
      for (int k = 0; k < 3; ++k)
        BOOST_TEST(std::abs(Number(scalars.at(k).value()) - numbers.at(k)) < 1000 * epsilon<T> * size * size);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
