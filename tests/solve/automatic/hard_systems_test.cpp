// Small systems of kinds that are known to give wrong answers, and large ones that are known to hang or
// crash.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "solve/direct/factorisation.hpp"
#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(hard_systems)

namespace {

using Sparse = la::SparseMatrix<double>;

template <class T>
constexpr double enough_digits = sizeof(la::Real<T>) == 4 ? 2e-3 : 1e-6;

/// Tridiagonal: -1, `diagonal`, -1.
Sparse line(la::Index size, double diagonal) {
  return line_laplacian(size) + (diagonal - 2) * Sparse::identity(size);
}

/// Ones in row and column 0, from `first` on.
Sparse hub(la::Index size, la::Index first, double corner) {
  std::vector<la::Index> others(static_cast<std::size_t>(size - first));
  std::iota(others.begin(), others.end(), first);
  const Sparse row = Sparse::from_triplets(size, size, std::vector<la::Index>(others.size()), others,
                                           std::vector<double>(others.size(), 1));
  return row + transpose(row) + Sparse::from_triplets(size, size, {0}, {0}, {corner});
}

boost::test_tools::assertion_result finds_steps(const Sparse& a, const la::Method& method = {},
                                                const la::Preconditioner& m = {}) {
  const la::Vector<double> x = steps<double>(a.rows());
  return each_close(host(solve(solver(a, method, m), a * x)), host(x), 1e-5);
}

boost::test_tools::assertion_result can_limit_memory(boost::unit_test::test_unit_id /*test*/) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#else
  return true;
#endif
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(substitution_checks_its_range, T, Types) {
  const double tiny = sizeof(la::Real<T>) == 4 ? 1e-30 : 1e-200;
  const auto steep = Of<T>::sparse(known({{tiny, 0}, {1, tiny}}));
  const auto plain = Of<T>::sparse(known({{2, 0}, {1, 4}}));
  la::Vector<T> x{1, 1};
  BOOST_TEST(throws<la::SingularError>([&] { x = solve(steep, x); }, "beyond the range"));
  BOOST_TEST(throws<la::SingularError>([&] { x = solve(solver(transpose(steep)), x); }, "beyond the range"));
  BOOST_TEST(throws<la::Error>(
      [&] {
        x = solve(plain, la::Vector<T>{number<T>(test::nan), 1});
      },
      "has a NaN"));
  BOOST_TEST(matches(x, column({1, 1})));
}

BOOST_AUTO_TEST_CASE(a_captured_overflow_shows_at_the_next_wait) {
  const auto steep = solver(Of<double>::sparse(known({{1e-200, 0}, {1, 1e-200}})));
  la::Vector<double> b{0, 1e-200};
  la::Vector<double> x = solve(steep, b);
  const la::Graph graph = la::capture([&] { x = solve(steep, b); });
  const auto replay_and_wait = [&] {
    graph.replay();
    la::synchronize();
  };
  b.set(0, 1);
  BOOST_TEST(throws<la::SingularError>(replay_and_wait, "in a graph"));
  b.set(0, 0);
  replay_and_wait();
  BOOST_TEST(matches(x, column({0, 1})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(blocks_at_extreme_scales, T, Types) {
  const bool is_single = sizeof(la::Real<T>) == 4;
  const Reference block = known({{number<T>(2, 1), 1}, {1, number<T>(3, -1)}});
  for (const double scale : is_single ? std::array{1e20, 1e-22, 1e-30} : std::array{1e160, 1e-162, 1e-170})
    BOOST_TEST(matches(
        solve(blockdiag(Of<T>::blocks({scale * block})), Of<T>::vector(scale * block * column({1, 2}))),
        column({1, 2})));
  BOOST_TEST(
      matches(solve(blockdiag(Of<T>::blocks({known({{2, 1e20}, {1, 1}})})), Of<T>::vector(column({1e20, 2}))),
              column({1, 1})));
}

// A GPU gives these to cuBLAS.
BOOST_AUTO_TEST_CASE_TEMPLATE(many_large_blocks_at_extreme_scales, T, ComplexTypes) {
  const Reference block = dominant<T>(130, false);
  const double extreme = sizeof(la::Real<T>) == 4 ? 1e25 : 1e170;
  std::vector<Reference> blocks(40, block);
  blocks[1] *= extreme;
  blocks[2] *= 1 / extreme;
  const auto l = blockdiag(Of<T>::blocks(blocks));
  const la::Vector<T> x = steps<T>(40 * block.rows());
  BOOST_TEST(matches(solve(l, l * x), host(x)));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(singular_once_rounded, T, Types) {
  const auto a = Of<T>::sparse(known({{.1, .2, .3}, {.4, .5, .6}, {.7, .8, .9}}));
  BOOST_TEST(throws<la::SingularError>(
      [&] {
        eval(solve(a, Of<T>::vector(column({.6, 1.5, 2.4}))));
      },
      "singular"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_penalty_hides_nothing, T, Types) {
  const auto unsymmetric =
      Of<T>::sparse(known({{1e30, 0, 0, 0}, {0, 2, 5, 0}, {0, -1, 2, 5}, {0, 0, -1, 2}}));
  BOOST_TEST(throws<la::Error>([&] { solver(unsymmetric, la::cholesky()); }, "isn't symmetric"));
  BOOST_TEST(matches(solve(unsymmetric, Of<T>::vector(column({1e30, 19, 24, 5}))), column({1, 2, 3, 4})));

  const la::SparseMatrix<T> ends =
      cast<T>(line(10, 2) + Sparse::from_triplets(10, 10, {0, 9}, {0, 9}, {1e30, 1e30}));
  const la::Vector<T> b = Of<T>::vector(column({1e30, 0, 0, 0, 0, 0, 0, 0, 0, 1e31}));
  BOOST_TEST(each_close(host(solve(solver(ends, la::cg(), la::jacobi()), b)),
                        column({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), enough_digits<T>));

  la::Vector<double> penalties(400);
  penalties(la::range(0, 20)) += 1e30;
  const la::SparseMatrix<T> grid = cast<T>(laplacian(20) + diagonal_matrix(penalties));
  const la::Vector<T> x = steps<T>(400);
  BOOST_TEST(each_close(host(solve(solver(grid, la::cg(), la::jacobi()), grid * x)), host(x),
                        10 * enough_digits<T>));
}

BOOST_AUTO_TEST_CASE(refinement_reaches_small_rows) {
  const double e = 1e-14;
  const auto a = Of<double>::sparse(known({{3, 2, 1}, {2, 2 * e, 2 * e}, {1, 2 * e, -e}}));
  BOOST_TEST(each_close(host(solve(solver(a, la::lu()), la::Vector<double>{3 + 3 * e, 6 * e, 2 * e})),
                        column({e, 1, 1}), 1e-8));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(incomplete_factors_exist_where_they_should, T, Types) {
  const auto saddle = Of<T>::sparse(known({{4, 0, 1}, {0, 4, 1}, {1, 1, 0}}));
  BOOST_TEST(each_close(host(solve(solver(saddle, la::gmres(), la::ilu0()), la::Vector<T>{7, 11, 3})),
                        column({1, 2, 3}), enough_digits<T>));
  const auto kershaw = Of<T>::sparse(known({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}}));
  BOOST_TEST(each_close(host(solve(solver(kershaw, la::cg(), la::ic0()), la::Vector<T>{7, -2, -3, 8})),
                        column({1, 2, 3, 4}), enough_digits<T>));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_scale_of_the_matrix_does_not_matter, T, Types) {
  const double extreme = sizeof(la::Real<T>) == 4 ? 1e30 : 1e170;
  const la::Vector<T> x = steps<T>(50);
  for (const double scale : {extreme, 1 / extreme}) {
    const la::SparseMatrix<T> a = cast<T>(scale * line(50, 4));
    for (const la::Method& method :
         {la::Method(), la::cg(), la::minres(), la::bicgstab(), la::gmres(), la::cholesky()})
      BOOST_TEST(each_close(host(solve(solver(a, method), a * x)), host(x), enough_digits<T>));
    for (const la::Method& method : {la::cg(), la::minres(), la::bicgstab(), la::gmres()}) {
      for (const la::Preconditioner& m : {la::jacobi(), la::block_jacobi(4), la::ic0()})
        BOOST_TEST(each_close(host(solve(solver(a, method, m), a * x)), host(x), enough_digits<T>));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_zero_diagonal_is_no_obstacle, T, Types) {
  for (const double d : {0.0, 1e-20}) {
    const auto a = Of<T>::sparse(known({{d, 2, 0, 0}, {2, d, 1, 0}, {0, 1, d, 3}, {0, 0, 3, d}}));
    BOOST_TEST(matches(solve(a, la::Vector<T>{4, 5, 14, 9}), column({1, 2, 3, 4})));
  }
}

BOOST_AUTO_TEST_CASE(scaling_on_both_sides) {
  std::vector<double> scales(100);
  for (int i = 0; i < 100; ++i) scales[i] = std::pow(10.0, 7 * i % 41 - 20);
  const la::Vector<double> d(scales);
  const Sparse a = diagonal_matrix(d) * line(100, 4) * diagonal_matrix(d);
  const la::Vector<double> x = divide(steps<double>(100), d);
  BOOST_TEST(each_close(host(solve(solver(a), a * x)), host(x), 1e-6));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(single_precision_solvers_serve_double_statements, T, Types) {
  using Narrow = std::conditional_t<std::is_same_v<T, la::Real<T>>, float, std::complex<float>>;
  const auto small = solver(Of<Narrow>::sparse(known({{2, 1}, {1, 3}})));
  BOOST_TEST(each_close(host(inverse(small) * la::Vector<T>{4, 7}), column({1, 2}), 1e-5));
  const la::SparseMatrix<T> a = cast<T>(laplacian(10));
  const la::Vector<T> x = steps<T>(100);
  const auto rough = solver(cast<Narrow>(a), la::cholesky());
  BOOST_TEST(each_close(host(solve(solver(a, la::cg(), inverse(rough)), a * x)), host(x), enough_digits<T>));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(large_hard_systems)

using namespace hard_systems;

BOOST_AUTO_TEST_CASE(a_hub_does_not_overflow_the_ordering) {
  constexpr la::Index size = 400'000;
  BOOST_TEST(finds_steps(4 * Sparse::identity(size) + hub(size, size - 6000, 5996), la::cholesky()));
}

BOOST_AUTO_TEST_CASE(huge_fill_is_refused) {
  constexpr la::Index size = 200'003;
  std::vector<la::Index> rows;
  std::vector<la::Index> cols;
  for (la::Index i = 0; i < size; ++i) {
    for (const la::Index factor : {2, 3, 7}) {
      rows.push_back(i);
      cols.push_back((factor * i + 1) % size);
    }
  }
  const Sparse links = Sparse::from_triplets(size, size, rows, cols, std::vector<double>(rows.size(), 1));
  const Sparse a = 20 * Sparse::identity(size) - links - transpose(links);
  const char* words = la::detail::has_gpu_factoriser() ? "on the GPU; iterate instead"
                                                       : "on the host; iterate instead. NVIDIA's cuDSS";
  BOOST_TEST(throws<la::OutOfMemory>([&] { solver(a, la::cholesky()); }, words));
  BOOST_TEST(finds_steps(a));
}

BOOST_AUTO_TEST_CASE(lu_survives_running_out_of_memory, *boost::unit_test::precondition(can_limit_memory)) {
  const la::ContextScope scope(la::Context::cpu());
  const Sparse a = kron(laplacian(40), Sparse::identity(40)) + kron(Sparse::identity(1600), line(40, 2));
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit before{};
  BOOST_TEST_REQUIRE(getrlimit(RLIMIT_AS, &before) == 0);
  const rlimit tight{pages * sysconf(_SC_PAGESIZE) + (rlim_t{300} << 20), before.rlim_max};
  BOOST_TEST_REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
  BOOST_TEST(throws<la::OutOfMemory>([&] { solver(a, la::lu()); }, "solve"));
  BOOST_TEST_REQUIRE(setrlimit(RLIMIT_AS, &before) == 0);
}

BOOST_AUTO_TEST_CASE(incomplete_lu_of_an_arrow) {
  constexpr la::Index size = 300'000;
  BOOST_TEST(finds_steps(line(size, 4) + hub(size, 1, static_cast<double>(size)), la::gmres(), la::ilu0()));
}

BOOST_AUTO_TEST_CASE(shuffled_rows) {
  constexpr la::Index size = 100'000;
  std::vector<la::Index> order(size);
  for (la::Index i = 0; i < size; ++i) order[i] = 7919 * i % size;
  BOOST_TEST(finds_steps(line(size, 4)(order, la::all)));
}

BOOST_AUTO_TEST_CASE(row_sums_of_a_very_wide_matrix) {
  constexpr la::Index cols = 2'000'000'000;
  BOOST_TEST(matches(
      row_sums(Sparse::from_triplets(1, cols, {0, 0}, std::vector<la::Index>{0, cols - 1}, {1, 2})), 3));
}

BOOST_AUTO_TEST_SUITE_END()
