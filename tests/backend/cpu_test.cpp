// The CPU's kernels, on each instruction set that this machine has and on several numbers of threads.
#include <hwy/targets.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <iomanip>
#include <numbers>
#include <random>
#include <set>

#include "backend/cpu/simd/kernels.hpp"
#include "support/support.hpp"

namespace {

struct OnTheCpu {
  la::ContextScope scope{la::Context::cpu()};
};

/// Calls work() for each instruction set, with a different number of threads each time, and once more alone.
void on_each_machine(const std::function<void()>& work) {
  struct Restore {
    int threads = omp_get_max_threads();
    ~Restore() {
      hwy::SetSupportedTargetsForTest(0);
      omp_set_num_threads(threads);
    }
  } const restore;
  omp_set_num_threads(1);
  work();
  int threads = 1;
  for (auto left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    hwy::SetSupportedTargetsForTest(left);
    omp_set_num_threads(++threads % 4 + 2);
    work();
  }
}

/// Checks that the expression is near `expected`, and has the same bits on each machine.
template <class E>
void check_on_each_machine(const E& expression, const Reference& expected) {
  std::optional<Reference> first;
  on_each_machine([&] {
    const Reference actual = host(expression());
    if (!first)
      BOOST_TEST(
          close(first.emplace(actual), expected, 300 * epsilon<typename decltype(expression())::value_type>));
    BOOST_TEST(std::memcmp(actual.data(), first->data(), actual.size() * sizeof(Number)) == 0);
  });
}

/// A matrix with its entries, from which products are computed plainly.
template <class T>
struct Listed {
  /// length(row) entries in each row, at column(row, k), of which those outside the matrix are left out.
  Listed(la::Index size, const std::function<la::Index(la::Index)>& length,
         const std::function<la::Index(la::Index, la::Index)>& column, bool repeats = false) {
    for (la::Index row = 0; row < size; ++row) {
      for (la::Index k = 0, count = length(row); k < count; ++k) {
        const la::Index col = column(row, k);
        if (col < 0 || col >= size) continue;
        rows.push_back(row);
        cols.push_back(col);
        const auto seed = static_cast<double>(repeats ? k : std::ssize(rows));
        values.push_back(number<T>(std::sin(seed + 1), std::cos(3 * seed)));
      }
    }
    matrix = la::SparseMatrix<T>::from_triplets(size, size, rows, cols, values);
  }

  Reference times(const Reference& right) const {
    Reference result = Reference::Zero(matrix.rows(), right.cols());
    for (la::Index col = 0; col < right.cols(); ++col) {
      const Number* from = &right(0, col);
      Number* to = &result(0, col);
      for (std::size_t k = 0; k < values.size(); ++k) to[rows[k]] += Number(values[k]) * from[cols[k]];
    }
    return result;
  }

  std::vector<la::Index> rows;
  std::vector<la::Index> cols;
  std::vector<T> values;
  la::SparseMatrix<T> matrix;
};

/// Five diagonals, with gaps where a grid's lines end.
template <class T>
Listed<T> stencil_of(la::Index size, bool repeats) {
  constexpr la::Index line = 75;
  const auto column = [](la::Index row, la::Index k) {
    const la::Index offset = std::array<la::Index, 5>{-line, -1, 0, 1, line}.at(k);
    return std::abs(offset) == 1 && (row + offset) / line != row / line ? -1 : row + offset;
  };
  return {size, [](la::Index /*row*/) { return 5; }, column, repeats};
}

/// Uneven rows, some of them empty, and one that is long.
template <class T>
Listed<T> uneven_rows(la::Index size, la::Index longest, la::Index reach) {
  return {size, [=](la::Index row) { return row == 700 ? 400 : random_below(longest + 1); },
          [=](la::Index row, la::Index /*k*/) { return row + random_below(2 * reach) - reach; }};
}

/// Values with all their bits in use, so that another order of additions shows.
template <class T>
Reference untidy(la::Index rows, la::Index cols = 1) {
  Reference values = Of<T>::random(rows, cols);
  for (Number& value : std::span(values.data(), values.size()))
    value = Number(la::detail::convert<T>(value / std::numbers::pi));
  return values;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(large_cpu_kernels, OnTheCpu)

BOOST_AUTO_TEST_CASE(each_instruction_set_is_tried) {
  std::set<std::string> names;
  on_each_machine([&] { names.insert(la::detail::simd().name); });
  BOOST_TEST(names.size() >= ((hwy::SupportedTargets() & HWY_AVX2) != 0 ? 2U : 1U));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_and_reductions, T, Types) {
  for (const la::Index size : {1, 31, 513, 25'003}) {
    const Reference u = untidy<T>(size);
    const Reference v = untidy<T>(size);
    const auto x = Of<T>::vector(u);
    const auto y = Of<T>::vector(v);
    const T weight = number<T>(0.75, -0.5);
    const auto backwards = y(la::range(size - 1, -1, -1));
    check_on_each_machine([&] { return hadamard(x, y - weight * x) + conj(backwards); },
                          u.cwiseProduct(v - Number(weight) * u) + v.reverse().conjugate());
    check_on_each_machine([&] { return hadamard(-x, where(real(x) < 0, y, x)); },
                          -u.cwiseProduct(Reference((u.real().array() < 0).select(v, u))));
    check_on_each_machine([&] { return abs(1e-20F * x); }, double{1e-20F} * u.cwiseAbs());
    check_on_each_machine([&] { return dot(x, x + y); }, u.adjoint() * (u + v));
    check_on_each_machine([&] { return sum(hadamard(conj(x), x)); }, u.adjoint() * u);
    check_on_each_machine([&] { return norm(x - y); }, column({(u - v).norm()}));
    check_on_each_machine([&] { return min(real(x)); }, column({u.real().minCoeff()}));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(mixed_layouts, T, Types) {
  const Reference u = untidy<T>(70, 531);
  const auto by_rows = Of<T>::matrix(u);
  const auto by_columns = Of<T>::matrix(u, la::Layout::col_major);
  check_on_each_machine([&] { return by_rows + 2 * conj(by_columns); }, u + 2 * u.conjugate());
  check_on_each_machine([&] { return abs(by_columns) - by_rows; }, u.cwiseAbs() - u);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(formats_give_the_same_bits, T, Types) {
  for (Listed<T> given : {stencil_of<T>(9'001, true), uneven_rows<T>(5'003, 7, 300),
                          uneven_rows<T>(1'500, 60, 700), uneven_rows<T>(70'001, 2, 70'000)}) {
    const Reference u = untidy<T>(given.matrix.rows());
    const auto x = Of<T>::vector(u);
    const Reference in_csr = host(given.matrix * x);
    for (const la::Format format : {la::Format::csr, la::Format::sliced, la::Format::row_table}) {
      given.matrix.set_format(format);
      BOOST_TEST((host(given.matrix * x) == in_csr));
      if (given.matrix.rows() < 10'000)
        check_on_each_machine([&] { return given.matrix * x; }, given.times(u));
    }
    BOOST_TEST(close(in_csr, given.times(u), 100 * epsilon<T>));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(padding_spreads_no_nan, T, RealTypes) {
  for (Listed<T> given : {stencil_of<T>(3'001, false), uneven_rows<T>(3'001, 7, 300)}) {
    Reference u = untidy<T>(3'001);
    for (la::Index row = 0; row < u.rows(); row += 75) u(row) = test::nan;
    for (const la::Format format : {la::Format::csr, la::Format::sliced}) {
      given.matrix.set_format(format);
      on_each_machine([&] { BOOST_TEST(matches(given.matrix * Of<T>::vector(u), given.times(u))); });
    }
  }
}

BOOST_AUTO_TEST_CASE(a_long_row_keeps_its_digits) {
  constexpr la::Index size = 2'000'000;
  const la::SparseMatrix<float> tall = sparse(la::Vector<float>(size, 0.1F));
  la::SparseMatrix<float> wide = transpose(tall);
  BOOST_TEST(matches(col_sums(tall), 0.1 * size));
  for (const la::Format format : {la::Format::csr, la::Format::sliced}) {
    wide.set_format(format);
    BOOST_TEST(matches(row_sums(wide), 0.1 * size));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(nothing_past_a_vector_is_read, T, Types) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  BOOST_TEST_REQUIRE(mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
  for (const la::Index rows : {1, 2, 3, 6, 257}) {
    for (const la::Index cols : {1, 2, 3, 4, 5, 33}) {
      const Reference u = untidy<T>(rows, cols);
      auto x = la::wrap(reinterpret_cast<T*>(static_cast<char*>(pages) + page) - cols, cols);
      x.fill(1);
      for (const la::Layout layout : layouts)
        BOOST_TEST(matches(Of<T>::matrix(u, layout) * x, Reference(u.rowwise().sum())));
    }
  }
  munmap(pages, 2 * page);
}

BOOST_AUTO_TEST_CASE(a_long_chain_is_factored) {
  using Sparse = la::SparseMatrix<double>;
  constexpr la::Index size = 200'000;
  const Sparse shift = Sparse::identity(size + 1)(la::range(1, size + 1), la::range(0, size));
  const Sparse a = 2 * Sparse::identity(size) + shift - 3 * transpose(shift);
  const Reference answer = untidy<double>(size);
  const auto solver = la::solver(a);
  BOOST_TEST(close(host(solve(solver, la::Vector<double>(a * Of<double>::vector(answer)))), answer, 1e-9));
  BOOST_TEST(contains(solver.report().method, "LU"));
}

BOOST_AUTO_TEST_CASE(formats_are_built_where_they_pay) {
  const auto format_after = [](int products, const auto& matrix) {
    using Vector = la::Vector<typename std::remove_cvref_t<decltype(matrix)>::value_type>;
    const Vector x(matrix.cols());
    Vector y;
    for (int k = 0; k < products; ++k) y = matrix * x;
    return matrix.format();
  };
  BOOST_TEST((format_after(50, stencil_of<double>(30'000, true).matrix) == la::Format::row_table));
  BOOST_TEST((format_after(50, stencil_of<double>(30'000, false).matrix) == la::Format::sliced));
  BOOST_TEST((format_after(40, stencil_of<double>(30'000, false).matrix) == la::Format::csr));
  BOOST_TEST((format_after(50, stencil_of<double>(3'000, false).matrix) == la::Format::csr));
  BOOST_TEST((format_after(50, stencil_of<std::complex<double>>(30'000, false).matrix) == la::Format::csr));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(products_with_matrices, T, Types) {
  const Listed<T> given = uneven_rows<T>(801, 7, 300);
  for (const la::Index cols : {3, 32, 95}) {
    const Reference u = untidy<T>(801, cols);
    for (const la::Layout layout : layouts) {
      const auto b = Of<T>::matrix(u, layout);
      check_on_each_machine([&] { return given.matrix * b - b; }, given.times(u) - u);
    }
    const auto b = Of<T>::matrix(u);
    const Reference ones = Reference::Ones(801, 1);
    check_on_each_machine(
        [&] { return la::SparseMatrix<T>(hadamard(given.matrix, b * transpose(b))) * Of<T>::vector(ones); },
        given.times(u).cwiseProduct(u).rowwise().sum());
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sparse_products, T, Types) {
  // Rows of the right operand that are short, middling, and long within a band.
  for (const auto& [size, longest, reach] :
       {std::array<la::Index, 3>{4'000, 4, 500}, {2'000, 14, 2'000}, {900, 60, 100}}) {
    const Listed<T> given = uneven_rows<T>(size, longest, reach);
    const Reference u = untidy<T>(size);
    const auto product = [&] {
      const auto fresh = la::SparseMatrix<T>::from_triplets(size, size, given.rows, given.cols, given.values);
      return la::SparseMatrix<T>(fresh * fresh);
    };
    check_on_each_machine([&] { return product() * Of<T>::vector(u); }, given.times(given.times(u)));
    BOOST_TEST(la::SparseMatrix<T>(product() + transpose(la::SparseMatrix<T>(transpose(product())))).nnz() ==
               product().nnz());
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dense_products_in_parts, T, Types) {
  for (const auto& [rows, depth, cols] :
       {std::array<la::Index, 3>{300, 20, 280}, {3, 20'000, 2}, {1, 50'000, 1}, {9'000, 8, 1}}) {
    const Reference u = untidy<T>(depth, rows);
    const Reference v = untidy<T>(depth, cols);
    const Reference expected = u.adjoint() * v;
    for (const la::Layout layout : layouts) {
      const auto a = Of<T>::matrix(u, layout);
      const auto b = Of<T>::matrix(v);
      const auto added = [&] {
        auto c = Of<T>::matrix(Reference::Ones(rows, cols), layout);
        return c = adjoint(a) * b + 2 * c;
      };
      check_on_each_machine(added, expected.array() + 2);
    }
  }
}

using DoubleTypes = std::tuple<double, std::complex<double>>;

BOOST_AUTO_TEST_CASE_TEMPLATE(threads_change_no_bit_of_a_solve, T, DoubleTypes) {
  using Sparse = la::SparseMatrix<T>;
  const auto laplacian = [](la::Index side, int dimensions) {
    const Sparse identity = Sparse::identity(side);
    const Sparse shift = Sparse::identity(side + 1)(la::range(1, side + 1), la::range(0, side));
    const Sparse line = 2 * identity - shift - transpose(shift);
    Sparse all = line;
    for (int k = 1; k < dimensions; ++k) all = kron(all, identity) + kron(Sparse::identity(all.rows()), line);
    return all;
  };
  const auto check = [](const Sparse& given, const la::Method& method) {
    const Reference answer = untidy<T>(given.rows());
    std::optional<Reference> first;
    const int before = omp_get_max_threads();
    for (const int threads : {1, 2, 5}) {
      omp_set_num_threads(threads);
      const Sparse a = prune(given);  // A new pattern keeps no analysis.
      const Reference x = host(solve(solver(a, method), la::Vector<T>(a * Of<T>::vector(answer))));
      if (!first) first = x;
      BOOST_TEST((x == *first));
      BOOST_TEST(close(x, answer, 1e-5));
    }
    omp_set_num_threads(before);
  };
  check(laplacian(200, 2), la::Method());
  for (const la::Method& method : {la::cholesky(), la::ldlt(), la::lu()}) check(laplacian(20, 3), method);
  const Reference dense = Of<T>::random(300, 300);
  for (const la::Method& method : {la::cholesky(), la::lu()})
    check(Of<T>::sparse(dense + dense.adjoint() + 4096 * Reference::Identity(300, 300)), method);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(threads_change_no_bit_of_dense_eigenvalues, T, DoubleTypes) {
  const auto matrix = Of<T>::matrix(Of<T>::random(120, 120));
  std::optional<Reference> first;
  on_each_machine([&] {
    const Reference values = host(eig(matrix).values);
    if (!first) first = values;
    BOOST_TEST((values == *first));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_are_within_four_units, T, RealTypes) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0,
                        -T{0},
                        1,
                        -1,
                        Limits::infinity(),
                        -Limits::infinity(),
                        Limits::quiet_NaN(),
                        Limits::max(),
                        Limits::min(),
                        Limits::denorm_min()};
  std::mt19937 generator(5);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int k = 0; k < 1500; ++k) {
    const double near_one = 1 + std::ldexp(unit(generator), -k % 50);
    for (const double value :
         {unit(generator), 800 * unit(generator), std::ldexp(unit(generator), k % 250 - 125), near_one,
          -near_one, std::numbers::pi / 2 * k, std::numbers::pi / 2 * std::round(24'000 * unit(generator))})
      values.push_back(static_cast<T>(value));
  }
  const la::Vector<T> x(values);
  const auto check = [&](const char* name, const auto& expression, long double (*exact)(long double)) {
    on_each_machine([&] {
      const std::vector<T> actual = Of<T>::values(host(expression));
      for (std::size_t k = 0; k < values.size(); ++k) {
        const long double wanted = exact(values[k]);
        const auto rounded = static_cast<T>(wanted);
        const T last_place = std::nextafter(std::abs(rounded), Limits::infinity()) - std::abs(rounded);
        const bool is_right = std::isnan(rounded) ? std::isnan(actual[k])
                                                  : std::signbit(actual[k]) == std::signbit(rounded) &&
                                                        (actual[k] == rounded ||
                                                         std::abs(actual[k] - wanted) <= 4 * last_place);
        if (is_right) continue;
        BOOST_ERROR(std::setprecision(17) << name << '(' << values[k] << ") is " << actual[k] << ", not "
                                          << rounded << ", with " << la::detail::simd().name);
        break;
      }
      BOOST_TEST(actual.size() == values.size());
    });
  };
  check("exp", exp(x), expl);
  check("expm1", expm1(x), expm1l);
  check("log", log(x), logl);
  check("log1p", log1p(x), log1pl);
  check("tanh", tanh(x), tanhl);
  check("sin", sin(x), sinl);
  check("cos", cos(x), cosl);
  check("asin", asin(x), asinl);
  check("acos", acos(x), acosl);
  check("atan", atan(x), atanl);
}

BOOST_AUTO_TEST_SUITE_END()
