// Half and BFloat16 as types to store in.
#include "support/halves.hpp"

#include <bit>
#include <filesystem>

BOOST_AUTO_TEST_SUITE(half_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(every_number_and_every_tie_converts_as_in_eigen, H, HalfTypes) {
  std::vector<H> all;
  std::vector<float> floats;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    all.push_back(std::bit_cast<H>(static_cast<std::uint16_t>(bits)));
    const auto exact = [](unsigned own) {
      return static_cast<float>(Eigen::numext::bit_cast<EigenHalf<H>>(static_cast<std::uint16_t>(own)));
    };
    const float tie = exact(bits) / 2 + exact(bits + 1) / 2;
    floats.insert(floats.end(), {exact(bits), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
  }
  floats.insert(floats.end(), {65519.9F, 65520, 3.4e38F, 1e-45F});
  const auto differ = [](float a, float b) {
    return std::isnan(a) ? !std::isnan(b) : std::bit_cast<int>(a) != std::bit_cast<int>(b);
  };
  const std::vector<float> widened = la::Vector<float>(la::Vector<H>(all)).to_host();
  const std::vector<H> rounded = la::Vector<H>(la::Vector<float>(floats)).to_host();
  int wrong = 0;
  for (std::size_t k = 0; k < all.size(); ++k)
    wrong += differ(all[k], floats[4 * k]) || differ(widened[k], floats[4 * k]) ? 1 : 0;
  for (std::size_t k = 0; k < floats.size(); ++k) {
    const auto expected = static_cast<float>(EigenHalf<H>(floats[k]));
    wrong += differ(H(floats[k]), expected) || differ(rounded[k], expected) ? 1 : 0;
  }
  BOOST_TEST(wrong == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_limits_are_eigens, H, HalfTypes) {
  using Own = std::numeric_limits<H>;
  using Eigens = std::numeric_limits<EigenHalf<H>>;
  BOOST_TEST(float{Own::min()} == static_cast<float>(Eigens::min()));
  BOOST_TEST(float{Own::max()} == static_cast<float>(Eigens::max()));
  BOOST_TEST(float{Own::lowest()} == static_cast<float>(Eigens::lowest()));
  BOOST_TEST(float{Own::denorm_min()} == static_cast<float>(Eigens::denorm_min()));
  BOOST_TEST(float{Own::epsilon()} == std::ldexp(1.0F, 1 - Eigens::digits));
  BOOST_TEST(std::isinf(Own::infinity()));
  BOOST_TEST(std::isnan(Own::quiet_NaN()));
}

BOOST_AUTO_TEST_CASE(a_double_is_rounded_once) {
  const double above_a_tie = 1 + 0x1p-11 + 0x1p-40;
  BOOST_TEST(float{la::Half(above_a_tie)} == 1 + 0x1p-10F);
  BOOST_TEST(eval(la::cast<la::Half>(la::Vector<double>{above_a_tie}))(0) == 1 + 0x1p-10F);
  BOOST_TEST(float{la::Half(1e300)} == HUGE_VALF);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_statement_computes_in_float_and_rounds_once, H, HalfTypes) {
  const la::Vector<H> large{2048, 60000, 1};
  const la::Vector<H> one(3, 1);
  static_assert(std::same_as<decltype(eval(2 * large + one / norm(one))), la::Vector<H>>);
  static_assert(std::same_as<decltype(eval(large + la::Vector<float>())), la::Vector<float>>);
  static_assert(
      std::same_as<decltype(eval(la::Vector<la::Half>() + la::Vector<la::BFloat16>())), la::Vector<float>>);
  la::Vector<H> y(3);
  BOOST_TEST(cost_of([&] { y = (large + one) - large; }).launches == 1);
  BOOST_TEST(close(held(y), column({1, 1, 1}), 0));
  BOOST_TEST(close(held(sqrt(hadamard(large, large))), held(large), 0));
  BOOST_TEST(close(held(la::cast<H>(large + one) - large), column({0, 0, 1}), 0));
  BOOST_TEST(
      matches(la::Vector<double>{1e-9, 1e-9, 1e-9} + one, Reference(Reference::Constant(3, 1, 1 + 1e-9))));
  BOOST_TEST(matches(one * Number(0, 1), Reference(Reference::Constant(3, 1, Number(0, 1)))));
  y(la::range(1, 3)) = y(la::range(0, 2)) + large(la::range(1, 3)) / 60000;
  BOOST_TEST(close(held(y), rounded_to<H>(column({1, 1 + large(1) / 60000, 1 + 1.0 / 60000})), 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(formulas_take_any_layout, H, HalfTypes) {
  const Reference a = random_held_by<H>(37, 50);
  const Reference b = random_held_by<H>(50, 37);
  for (const la::Layout layout : layouts) {
    const la::Matrix<H> x = stored_as<H>(a, layout);
    const la::Matrix<H> y = stored_as<H>(b);
    const Reference expected = a.array().exp() * b.transpose().array() + 0.5;
    BOOST_TEST(close(held(hadamard(exp(x), transpose(y)) + 0.5), expected, storage_error<H>));
    BOOST_TEST(
        close(held(x - repeat_rows(y.col(3), 37)), a.rowwise() - b.col(3).transpose(), storage_error<H>));
    BOOST_TEST(close(held(reshape(x, 50, 37)), a.reshaped<Eigen::RowMajor>(50, 37), 0));
    if (device().is_cuda()) continue;  // A functor needs a .cu file there.
    BOOST_TEST(close(held(la::elementwise([](float own) { return own * own; }, x)), a.cwiseAbs2(),
                     storage_error<H>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_go_beyond_the_range_and_the_digits, H, HalfTypes) {
  la::Vector<H> x(300'000, 2);
  x.set(7, -3);
  BOOST_TEST(matches(sum(x), 599'995));
  BOOST_TEST(matches(dot(x, x), 1'200'005));
  BOOST_TEST(matches(dot(x, la::Vector<float>(x.size(), 1)), 599'995));
  BOOST_TEST(matches(norm(x), std::sqrt(1'200'005)));
  BOOST_TEST(matches(mean(x), 599'995 / 3e5));
  BOOST_TEST(matches(min(x), -3));
  BOOST_TEST(argmin(x) == 7);
  BOOST_TEST(count(x > 0) == 299'999);
  const la::Matrix<H> rows = reshape(x, 2, 150'000);
  BOOST_TEST(close(held(row_means(rows)), column({2, 2}), storage_error<H>));
  BOOST_TEST(close(held(row_min(rows)), column({-3, 2}), 0));
  BOOST_TEST(close(held(cumsum(x(la::range(0, 4096)))).bottomRows(1), rounded_to<H>(column({8187})), 0));
  BOOST_TEST(close(held(unique(x)), column({-3, 2}), 0));
  BOOST_TEST(argsort(x).to_host().front() == 7);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(selections_read_and_write, H, HalfTypes) {
  la::Matrix<H> d{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  BOOST_TEST(close(held(d({2, 0}, {1, 1})), known({{8, 8}, {2, 2}}), 0));
  BOOST_TEST(matches(la::Matrix<float>(d({2, 0}, la::all)), known({{7, 8, 9}, {1, 2, 3}})));
  d = d({2, 1, 0}, la::all);
  d({1}, la::all) = 0.5;
  BOOST_TEST(close(held(d), known({{7, 8, 9}, {0.5, 0.5, 0.5}, {1, 2, 3}}), 0));
  la::Vector<H> counts(2);
  counts(std::vector<la::Index>(4096, 1)) += 1;
  counts(counts == 0) = la::Vector<float>{0.1F};
  BOOST_TEST(close(held(counts), rounded_to<H>(column({0.1, 4096})), 0));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_matrices_and_blocks_hold_them, H, HalfTypes) {
  using Sparse = la::SparseMatrix<H>;
  Sparse a = Sparse::from_triplets(2, 3, {0, 1, 0, 1}, {2, 0, 2, 1}, {1, 3, 0.5, 4});
  BOOST_TEST(close(held(a), known({{0, 0, 1.5}, {3, 4, 0}}), 0));
  a.set(0, 0, 2);
  a({1}, {1, 2}) += la::Matrix<H>{{1, 7}};
  a.optimize();
  const Reference expected = known({{2, 0, 1.5}, {3, 5, 7}});
  BOOST_TEST(a(1, 2) == 7);
  BOOST_TEST(close(held(transpose(a)), expected.transpose(), 0));
  BOOST_TEST(close(held(a * transpose(a) - Sparse::identity(2)),
                   expected * expected.transpose() - Reference::Identity(2, 2), 0));
  BOOST_TEST(close(held(a({1}, la::all) * la::Vector<H>(3, 1)), column({15}), 0));
  BOOST_TEST(matches(la::SparseMatrix<double>(a), expected));
  a = a / 3;
  BOOST_TEST(close(held(Sparse(a)), rounded_to<H>(expected / 3), 0));
  a.set_diagonal(1);
  BOOST_TEST(matches(trace(a), 2));
  BOOST_TEST(throws<la::Error>([&] { a.set_format(la::Format::sliced); }, "only the CSR format"));

  const la::Blocks<H> blocks(1, 2, {2, 1, 0, 4}, la::Layout::col_major);
  BOOST_TEST(close(held(blockdiag(la::Blocks<H>(blocks + blocks))), known({{4, 0}, {2, 8}}), 0));
  BOOST_TEST(matches(solve(blockdiag(blocks), la::Vector<H>{2, 5}), column({1, 1})));
  const la::SparseBlocks<H> members(Sparse::identity(2), la::Matrix<H>{{1, 2}, {4, 8}});
  BOOST_TEST(matches(solve(blockdiag(la::SparseBlocks<H>(2 * members)), la::Vector<H>(4, 1)),
                     column({0.5, 0.25, 0.125, 0.0625})));
  std::ostringstream text;
  text << la::Vector<H>{1.5, -2};
  BOOST_TEST(text.str() == "[1.5, -2]");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(generators_lists_and_assemblers_give_them, H, HalfTypes) {
  static_assert(std::same_as<decltype(eval(la::linspace<H>(0, 1, 3))), la::Vector<H>>);
  BOOST_TEST(close(held(la::linspace<H>(-1, 2, 4)), column({-1, 0, 1, 2}), 0));
  BOOST_TEST(
      close(held(la::random_normal<H>(9, 7, 1)), held(la::Matrix<H>(la::random_normal<float>(9, 7, 1))), 0));
  BOOST_TEST(close(held(la::cast<H>(la::Indices{3, 1, 200})), column({3, 1, 200}), 0));
  const std::vector<int> zeros(4096);
  const la::Assembler<H> assemble(1, 1, zeros, zeros);
  static_assert(std::same_as<decltype(eval(assemble(la::Vector<H>()))), la::SparseMatrix<H>>);
  BOOST_TEST(close(held(assemble(std::vector<H>(4096, H(1.0F)))), column({4096}), 0));
  BOOST_TEST(close(held(assemble(la::Vector<float>(4096) + 0.5)), column({2048}), 0));
  const la::Vector<H> uniform = la::random_uniform<H>(100'000, 1);
  BOOST_TEST(host(max(uniform))(0, 0).real() < 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_add_up_in_float, H, HalfTypes) {
  const Pair<float> given(power_law(1200));
  const la::SparseMatrix<H> a = given.matrix;
  const SparseReference reference = reference_of(la::SparseMatrix<float>(a));
  for (const la::Index width : {1, 3, 24, 72, 264}) {
    const Reference b = random_held_by<H>(a.cols(), width);
    const Reference c = random_held_by<H>(a.rows(), width);
    const la::Matrix<H> x = stored_as<H>(b, width == 24 ? la::Layout::col_major : la::Layout::row_major);
    const la::Matrix<H> y = stored_as<H>(c);
    BOOST_TEST(close(held(-2 * a * x), -2 * times(reference, b), storage_error<H>));
    BOOST_TEST(close(held(transpose(a) * y), adjoint_times(reference, c), storage_error<H>));
    BOOST_TEST(close(held(tanh(a * x / 8) + y), (times(reference, b) / 8).array().tanh() + c.array(),
                     storage_error<H>));
    BOOST_TEST(matches(given.matrix * x, times(given.reference, b)));
    BOOST_TEST(close(held(transpose(y) * y), c.transpose() * c, storage_error<H>));
    const la::SparseMatrix<H> sampled = hadamard(a, y * transpose(x));
    const la::SparseMatrix<double> wide =
        hadamard(a, Of<double>::matrix(c) * transpose(Of<double>::matrix(b)));
    BOOST_TEST(close(held(sampled.values()), host(wide.values()), storage_error<H>));
  }
}

BOOST_AUTO_TEST_CASE(a_gpu_multiplies_without_widening_the_dense_operand) {
  const la::ContextScope gpu(planned_as_h100());
  const la::SparseMatrix<float> a = Pair<float>(stencil(8)).matrix;
  la::Matrix<la::BFloat16> x(a.rows(), 16);
  la::Matrix<la::BFloat16> y = a * x;
  const Cost cost = cost_of([&] { y = a * x; });
  BOOST_TEST(cost.launches == 1);
  BOOST_TEST(contains(explain(y, a * x), "SpMM in half precision"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(solvers_work_in_float, H, HalfTypes) {
  const la::SparseMatrix<H> a = la::SparseMatrix<H>::from_diagonals(3, 3, {-1, 0, 1}, {-1, 3, -1});
  const la::Vector<H> b{1, 0, 0};
  const Reference expected = column({8.0 / 21, 3.0 / 21, 1.0 / 21});
  BOOST_TEST(matches(solve(a, b), expected));
  BOOST_TEST(close(host(solve(solver(a, la::cg(), la::jacobi()), b)), expected, 1e-5));
  BOOST_TEST(close(host(least_squares(a, b)), expected, 1e-5));
  BOOST_TEST(close(host(eigsh(a, 1).values), column({3 + std::sqrt(2)}), 1e-5));
  BOOST_TEST(
      close(host(svd(la::Matrix<H>(a)).values), column({3 + std::sqrt(2), 3, 3 - std::sqrt(2)}), 1e-5));
  BOOST_TEST(close(host(expm(0 * a) * b), column({1, 0, 0}), 1e-6));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(loops_round_after_each_statement, H, HalfTypes) {
  la::Vector<H> x(100);
  la::Vector<float> total(100);
  const la::Loop done = la::iterate({.max_iterations = 3000}, [&] {
    x += 1;
    total += 2 * x - x - x + 1;
  });
  BOOST_TEST(done.iterations() == 3000);
  BOOST_TEST(x(99) == (std::same_as<H, la::Half> ? 2048 : 256));
  BOOST_TEST(total(0) == 3000);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(files_keep_every_value, H, HalfTypes) {
  const Reference values = random_held_by<H>(5, 7, 0.5);
  const auto folder = std::filesystem::temp_directory_path() / ("lacuna-halves-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  for (const char* name : {"d.npy", "d.mtx"}) {
    write(folder / name, stored_as<H>(values, la::Layout::col_major));
    BOOST_TEST(close(held(la::read_dense<H>(folder / name)), values, 0));
  }
  BOOST_TEST(std::filesystem::file_size(folder / "d.npy") == 128 + 35 * (std::same_as<H, la::Half> ? 2 : 4));
  BOOST_TEST(close(host(la::read_dense<double>(folder / "d.npy")), values, 0));
  write(folder / "a.npz", sparse(stored_as<H>(values)));
  BOOST_TEST(close(held(la::read_sparse<H>(folder / "a.npz")), values, 0));
  write(folder / "d.npy", la::Vector<double>{1, 1e39});
  BOOST_TEST(throws<la::ParseError>([&] { la::read_vector<H>(folder / "d.npy"); }, "beyond the range of"));
  std::filesystem::remove_all(folder);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gradients_have_the_operands_types, H, HalfTypes) {
  const Reference ra = random_held_by<H>(9, 7, 0.5);
  const Reference rx = random_held_by<H>(7, 3);
  const Reference rg = random_held_by<H>(9, 3);
  const la::SparseMatrix<H> a = sparse(stored_as<H>(ra));
  const la::Matrix<H> x = stored_as<H>(rx);
  const auto [value, by_a, by_x] =
      la::value_and_gradient([&] { return dot(stored_as<H>(rg), la::Matrix<H>(la::cast<H>(a * x))); }, a, x);
  static_assert(std::same_as<std::remove_const_t<decltype(by_x)>, la::Matrix<H>>);
  BOOST_TEST(close(held(by_x), ra.transpose() * rg, storage_error<H>));
  BOOST_TEST(close(held(by_a), (ra.array() != 0.0).select(rg * rx.transpose(), 0.0), storage_error<H>));
  const auto [other, slopes] = la::value_and_gradient([&] { return sum(exp(x({0, 0, 2}, la::all))); }, x);
  BOOST_TEST(close(held(slopes.row(0)), 2 * rx.row(0).transpose().array().exp(), storage_error<H>));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_gradients_of_many_uses_add_up_in_float, H, HalfTypes) {
  const la::Vector<H> x{1, 2};
  const auto [value, slopes] = la::value_and_gradient(
      [&] {
        la::Scalar<float> total = sum(4096 * x);
        for (int use = 0; use < 64; ++use) total += sum(x);
        for (int use = 0; use < 2; ++use) total += sum(2048 * x);
        return total;
      },
      x);
  BOOST_TEST(close(held(slopes), column({8256, 8256}), 0));
}

BOOST_AUTO_TEST_SUITE_END()
