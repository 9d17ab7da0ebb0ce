// row_softmax, attention, and their derivatives.
#include "support/differences.hpp"
#include "support/halves.hpp"

namespace {

/// With empty rows and columns, and long ones.
Entries uneven_graph() {
  Entries entries = banded(700, 30);
  entries.rows += 3;
  entries.cols += 2;
  entries.add_run(701, 0, 700);
  for (la::Index row = 0; row < 600; ++row) entries.add(row, 700);
  return entries;
}

template <class T>
la::SparseMatrix<T> row_of(const std::vector<T>& values) {
  const la::Vector<T> own(values);
  return with_values(sparse(la::Matrix<T>(1, own.size()) + 1), own);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(attention_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(softmax_takes_stored_entries_or_whole_rows, T, RealElementTypes) {
  const Reference scores = random_held_by<T>(40, 300, 0.1);
  const Reference weights = scores.array().exp();
  const Reference stored = (scores.array() != 0.0).select(weights, 0.0);
  const auto normalised = [](const Reference& own) -> Reference {
    return own.rowwise().sum().cwiseInverse().asDiagonal() * own;
  };
  for (const la::Layout layout : layouts) {
    la::Matrix<T> d = stored_as<T>(scores, layout);
    BOOST_TEST(close(held(row_softmax(sparse(d))), normalised(stored), storage_error<T>));
    BOOST_TEST(close(held(row_softmax(transpose(d))), normalised(weights.transpose()), storage_error<T>));
    d = row_softmax(d);
    BOOST_TEST(close(held(d), normalised(weights), storage_error<T>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(huge_and_infinite_scores_have_their_limits, T, RealTypes) {
  const auto huge = static_cast<T>(infinity);
  const auto check = [](const std::vector<T>& scores, const Reference& expected) {
    const la::SparseMatrix<T> a = row_of(scores);
    BOOST_TEST(close(host(row_softmax(a)), expected, 0));
    BOOST_TEST(close(host(row_softmax(la::Matrix<T>(a))), expected, 0));
    const la::Matrix<T> ones = la::Matrix<T>(a.cols(), 1) + 1;
    BOOST_TEST(close(host(row_softmax(hadamard(a, la::Matrix<T>{{1}} * transpose(ones))) *
                          la::Matrix<T>::identity(a.cols())),
                     expected, 0));
  };
  check({-3e38F, 3e38F, 3e38F}, known({{0, 0.5, 0.5}}));
  check({-1e30F, -1e30F}, known({{0.5, 0.5}}));
  check({-huge, 0, -huge}, known({{0, 1, 0}}));
  check({-huge, -huge}, known({{0, 0}}));
  check({huge, 5, huge}, known({{0.5, 0, 0.5}}));
  check({1, static_cast<T>(test::nan)}, known({{test::nan, test::nan}}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_mean_of_the_largest_numbers_is_finite_beside_one_of_the_smallest, T,
                              RealTypes) {
  const T huge = std::numeric_limits<T>::max() / 2;
  const T tiny = std::numeric_limits<T>::min();
  // The last length overflows only where its chunks are merged.
  for (const auto& [n, value] :
       std::vector<std::pair<la::Index, T>>{{3, huge}, {1000, huge}, {4000, huge / 512}}) {
    const auto a = sparse(la::Matrix<T>(1, n) + 1);
    const la::Matrix<T> ones = la::Matrix<T>(n, 1) + 1;
    const la::Matrix<T> y = attention(a, la::Matrix<T>(1, 2), la::Matrix<T>(n, 2),
                                      ones * la::Matrix<T>{{value, tiny}}, {.heads = 2});
    BOOST_TEST(close(host(y).col(0) / double{value}, column({1}), 1e-5));
    BOOST_TEST(std::abs(host(y)(0, 1).real() / tiny - 1) < 1e-5);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_divisor_may_be_subnormal, T, RealTypes) {
  const la::SparseMatrix<T> a = row_of<T>({1, 1});
  const T root = std::sqrt(std::numeric_limits<T>::min()) / 16;
  const la::Matrix<T> q{{root}};
  const la::Matrix<T> k{{root}, {0}};
  const la::Matrix<T> v{{1}, {0}};
  const double p = 1 / (1 + std::exp(-1));
  const auto check = [&](const auto& divisor) {
    const auto loss = [&] { return sum(row_softmax(hadamard(a, q * transpose(k)) / divisor) * v); };
    const auto [value, by_q, by_k] = la::value_and_gradient(loss, q, k);
    BOOST_TEST(close(host(loss()), column({p}), 1e-5));
    BOOST_TEST(close(host(value), column({p}), 1e-5));
    BOOST_TEST(close(host(by_q) * double{root}, column({p * (1 - p)}), 1e-5));
    BOOST_TEST(close(host(by_k) * double{root}, column({p * (1 - p), p * (p - 1)}), 1e-5));
  };
  check(root * root);
  check(la::Scalar<T>(root * root));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_weight_near_one_leaves_no_noise_in_the_gradients, T, RealTypes) {
  for (const la::Index n : {5, 900}) {
    const la::SparseMatrix<T> a = row_of(std::vector<T>(n, 1));
    const la::Matrix<T> v = la::random_normal<T>(n, 3, 1);
    const la::Matrix<T> q{{1}};
    la::Matrix<T> k = la::Matrix<T>(n, 1) + 7;
    k.set(n / 2, 0, 8);
    const auto gradients = [&](double scale) {
      return la::value_and_gradient([&] { return sum(attention(a, q, k, v, {.scale = scale})); }, q, k);
    };
    const auto [value, by_q, by_k] = gradients(1e30);
    BOOST_TEST(host(by_q).norm() == 0);
    BOOST_TEST(host(by_k).norm() == 0);
    const double rise = static_cast<double>(n) * host(v).row(n / 2).sum().real() - host(v).sum().real();
    BOOST_TEST(std::abs(host(std::get<1>(gradients(40)))(0, 0).real() / (40 * std::exp(-40) * rise) - 1) <
               1e-3);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_head_and_its_gradients_are_right, T, RealElementTypes) {
  const Pair<float> a(uneven_graph());
  for (const auto& [heads, depth, width] :
       std::vector<std::array<la::Index, 3>>{{1, 64, 64}, {3, 8, 16}, {2, 5, 3}, {1, 136, 1}}) {
    const Reference rq = random_held_by<T>(a.matrix.rows(), heads * depth);
    const Reference rk = random_held_by<T>(a.matrix.cols(), heads * depth);
    const Reference rv = random_held_by<T>(a.matrix.cols(), heads * width);
    const Reference rg = random_held_by<T>(a.matrix.rows(), heads * width);
    const la::Matrix<T> q = stored_as<T>(rq);
    const la::Matrix<T> k = stored_as<T>(rk, heads == 2 ? la::Layout::col_major : la::Layout::row_major);
    const la::Matrix<T> v = stored_as<T>(rv);
    la::Matrix<T> y(0, 0, heads == 3 ? la::Layout::col_major : la::Layout::row_major);
    const auto [value, by_q, by_k, by_v] = la::value_and_gradient(
        [&, heads = heads] {
          return dot(stored_as<T>(rg), y = attention(a.matrix, q, k, v, {.heads = heads}));
        },
        q, k, v);
    const la::Index last = heads - 1;
    const AttentionReference expected(a.reference, rq.rightCols(depth), rk.rightCols(depth),
                                      rv.rightCols(width), 1 / std::sqrt(depth), rg.rightCols(width));
    BOOST_TEST(close(held(y).middleCols(last * width, width), expected.result, storage_error<T>));
    BOOST_TEST(close(held(by_q).rightCols(depth), expected.by_queries, storage_error<T>));
    BOOST_TEST(close(held(by_k).rightCols(depth), expected.by_keys, storage_error<T>));
    BOOST_TEST(close(held(by_v).rightCols(width), expected.by_values, storage_error<T>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_statement_is_one_kernel_that_stores_nothing_for_an_entry, T,
                              RealElementTypes) {
  const la::ContextScope scope(own_kernels());
  Entries band{2000, 2000};
  for (la::Index row = 0; row < band.rows; ++row) band.add_run(row, row % 1800, 200);
  const Pair<float> a(band);
  const Reference rq = random_held_by<T>(2000, 4);
  const Reference rk = random_held_by<T>(2000, 4);
  const la::Matrix<T> q = stored_as<T>(rq);
  const la::Matrix<T> k = stored_as<T>(rk);
  la::Matrix<T> y;
  const auto statement = [&] { y = row_softmax(hadamard(spones(a.matrix), q * transpose(k)) / 8) * k; };
  const auto gradient = [&] { return la::value_and_gradient([&] { return statement(), sum(y); }, q, k); };
  const AttentionReference expected(a.reference, rq, rk, rk, 0.125, Reference::Ones(2000, 4));
  BOOST_TEST(
      close(held(std::get<2>(gradient())), expected.by_keys + expected.by_values, 3 * storage_error<T>));
  const Cost cost = cost_of(statement);
  BOOST_TEST(cost.launches == 1);
  BOOST_TEST(cost.allocations + cost.waits == 0);
  BOOST_TEST(close(held(y), expected.result, storage_error<T>));
  const la::Index before = device().counters.peak_bytes = device().counters.live_bytes.load();
  gradient();
  BOOST_TEST(device().counters.peak_bytes - before < 2 * a.matrix.nnz());

  const la::Graph graph = la::capture(statement);
  y.fill(0);
  graph.replay();
  BOOST_TEST(close(held(y), expected.result, storage_error<T>));
  y = k;
  y = 2 * (row_softmax(0.125 * hadamard(q * transpose(y), spones(a.matrix))) * y) - q;
  BOOST_TEST(close(held(y), 2 * expected.result - rq, storage_error<T>));
}

BOOST_AUTO_TEST_CASE(a_row_may_have_a_million_entries) {
  const la::Index n = 1'000'000;
  const la::SparseMatrix<float> a = row_of(std::vector<float>(n, 1));
  const la::Matrix<float> ramp = reshape(la::linspace<float>(0, 1, n), n, 1);
  const la::Matrix<float> q{{5}};
  const double mean = 1 / (1 - std::exp(-5)) - 0.2;
  const double variance = 0.04 - 1 / (4 * std::pow(std::sinh(2.5), 2));
  const auto [value, by_q] = la::value_and_gradient([&] { return sum(attention(a, q, ramp, ramp)); }, q);
  BOOST_TEST(close(host(value), column({mean}), 1e-5));
  BOOST_TEST(close(host(by_q), column({variance}), 1e-4));
  const la::SparseMatrix<float> weights = row_softmax(with_values(a, 5 * flatten(ramp)));
  BOOST_TEST(close(host(dot(weights.values(), flatten(ramp))), column({mean}), 1e-5));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(derivatives_agree_with_differences, T, RealTypes) {
  Operands<T> f;
  const la::SparseMatrix<T> weights = la::constant(f.b);
  CHECK_DERIVATIVE(row_softmax(f.a));
  CHECK_DERIVATIVE(row_softmax(f.dense));
  CHECK_DERIVATIVE(row_softmax(hadamard(weights, f.dense * transpose(f.dense)) / 8) * f.dense);
  CHECK_DERIVATIVE(row_softmax(f.s * hadamard(f.a, f.dense * f.dense)) * f.dense);
  CHECK_DERIVATIVE(row_softmax(hadamard(f.a, f.dense * f.dense) / f.s) * f.dense);
  CHECK_DERIVATIVE(row_softmax((3 / f.s) * hadamard(weights, f.dense * f.dense)) * f.dense);
  CHECK_DERIVATIVE(attention(f.a, f.dense, transpose(f.dense), f.b * f.dense, {.heads = 2}));
}

BOOST_AUTO_TEST_CASE(misfits_are_named) {
  const auto a = la::SparseMatrix<float>::identity(3);
  const la::Matrix<float> x(3, 4);
  const la::Matrix<float> wide = la::random_uniform<float>(3, 300, 1);
  BOOST_TEST(
      throws<la::ShapeError>([&] { eval(attention(a, x, x, x, {.heads = 3})); }, "3 heads can't share 4"));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(attention(a, x, wide, x)); }, "the keys have 300"));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(attention(a, x, x, transpose(x))); }, "there are 3, 3 and 4"));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(attention(a, x, x, wide)); }, "at most 256"));
  BOOST_TEST(matches(row_softmax(hadamard(a, wide * transpose(wide))) * wide, host(wide)));
  BOOST_TEST(matches(attention(la::SparseMatrix<double>(3, 3), x, x, x + 1), host(x)));
}

BOOST_AUTO_TEST_SUITE_END()
