// Evaluates Lacuna's five kinds of expression, checks each against plain loops on the host, and shows its
// plan.
#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numeric>

namespace la = lacuna;
using la::Index;

namespace {

/// Convection and diffusion on a square grid.
la::SparseMatrix<double> pde_matrix(Index side) {
  la::Triplets<double> entries;
  for (Index row = 0; row < side * side; ++row) {
    const auto couple = [&](bool exists, Index col, double value) {
      if (!exists) return;
      entries.rows.push_back(row);
      entries.cols.push_back(col);
      entries.values.push_back(value);
    };
    couple(true, row, 4);
    couple(row % side > 0, row - 1, -1.25);
    couple(row % side < side - 1, row + 1, -0.75);
    couple(row >= side, row - side, -1);
    couple(row < side * (side - 1), row + side, -1);
  }
  return la::SparseMatrix<double>::from_triplets(side * side, side * side, entries.rows, entries.cols,
                                                 entries.values);
}

template <class T>
std::vector<T> wave(Index size, double step) {
  std::vector<T> values(size);
  for (Index i = 0; i < size; ++i)
    values[i] = static_cast<la::Real<T>>(std::sin(step * static_cast<double>(i + 1)));
  return values;
}

/// Calls visit(row, col, value) for each entry.
template <class T, class Visit>
void each_entry(const la::SparseMatrix<T>& matrix, Visit visit) {
  const la::Triplets<T> entries = matrix.to_coo();
  for (std::size_t k = 0; k < entries.values.size(); ++k)
    visit(entries.rows[k], entries.cols[k], entries.values[k]);
}

class Demo {
 public:
  bool passed() const { return passed_; }

  /// Runs `result = expression` once, to be checked, and then repeatedly, to be timed.
  template <class Result, class E, class Check>
  void show(const char* statement, Result& result, const E& expression, Check relative_error) {
    std::cout << '\n' << statement << '\n' << explain(result, expression);
    result = expression;
    const double error = relative_error();
    passed_ = passed_ && error < 1e-10;

    constexpr int repeats = 5;
    la::synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) result = expression;
    la::synchronize();
    const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << "  " << std::lround(elapsed.count() / repeats) << " us; relative error "
              << std::setprecision(2) << error << (error < 1e-10 ? ": ok\n" : ": WRONG\n");
  }

 private:
  bool passed_ = true;
};

template <class T>
double distance(const std::vector<T>& actual, const std::vector<T>& expected) {
  if (actual.size() != expected.size()) return HUGE_VAL;
  double difference = 0;
  double size = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    difference = std::hypot(difference, std::abs(actual[i] - expected[i]));
    size = std::hypot(size, std::abs(expected[i]));
  }
  return difference / size;
}

template <class T>
void show_products(Demo& demo, const la::SparseMatrix<T>& A) {
  const std::vector<T> host_x = wave<T>(A.cols(), 0.7);
  std::vector<T> expected = wave<T>(A.rows(), 0.3);
  const la::Vector<T> x(host_x);
  const la::Vector<T> b(expected);
  each_entry(A, [&](Index i, Index j, T value) { expected[i] -= value * host_x[j]; });
  la::Vector<T> r(A.rows());
  demo.show("r = b - A*x", r, b - A * x, [&] { return distance(r.to_host(), expected); });

  constexpr Index width = 8;
  const std::vector<T> host_b = wave<T>(A.cols() * width, 0.9);
  expected = wave<T>(A.rows() * width, 0.2);
  const la::Matrix<T> B(A.cols(), width, host_b);
  la::Matrix<T> C(A.rows(), width, expected);
  for (T& value : expected) value *= 0.5;
  each_entry(A, [&](Index i, Index j, T value) {
    for (Index k = 0; k < width; ++k) expected[i * width + k] += 2.0 * value * host_b[j * width + k];
  });
  demo.show("C = 2*A*B + 0.5*C", C, 2 * A * B + 0.5 * C, [&] { return distance(C.to_host(), expected); });
}

template <class T>
void show_sum_and_slice(Demo& demo, const la::SparseMatrix<T>& whole) {
  // A corner, so that the dense matrices stay small.
  const Index m = std::min<Index>(whole.rows(), 2000);
  const Index n = std::min<Index>(whole.cols(), 2000);
  const la::SparseMatrix<T> A = whole(la::range(0, m), la::range(0, n));
  std::vector<T> expected = wave<T>(m * n, 0.1);
  const la::Matrix<T> D(m, n, expected);
  each_entry(whole, [&](Index i, Index j, T value) {
    if (i < m && j < n) expected[i * n + j] += value;
  });
  la::Matrix<T> E(m, n);
  demo.show("E = A + D, on at most 2000 rows and columns", E, A + D,
            [&] { return distance(E.to_host(), expected); });

  std::vector<Index> backwards(whole.rows());
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  la::SparseMatrix<T> S;
  demo.show("S = A(rows, cols), rows reversed and every other column", S,
            whole(backwards, la::range(0, whole.cols(), 2)), [&] {
              const std::vector<T> weights = wave<T>(whole.cols(), 0.4);
              std::vector<T> wanted(whole.rows());
              std::vector<T> found(whole.rows());
              each_entry(whole, [&](Index i, Index j, T value) {
                wanted[backwards[i]] += j % 2 == 0 ? value * weights[j] : T{};
              });
              each_entry(S, [&](Index i, Index j, T value) { found[i] += value * weights[2 * j]; });
              return distance(found, wanted);
            });
}

template <class T>
void show_block_solve(Demo& demo, Index count) {
  constexpr Index n = 10;
  std::vector<T> values = wave<T>(count * n * n, 1.3);
  const std::vector<T> solution = wave<T>(count * n, 0.6);
  std::vector<T> side(count * n);
  for (Index row = 0; row < count * n; ++row) {
    values[row * n + (row + 3) % n] += 12;
    for (Index j = 0; j < n; ++j) side[row] += values[row * n + j] * solution[row - row % n + j];
  }
  const la::Blocks<T> Ls(count, n, values);
  const la::Vector<T> r(side);
  la::Vector<T> h(count * n);
  demo.show("h = solve(blockdiag(Ls), r), with generated 10 x 10 blocks", h, solve(blockdiag(Ls), r),
            [&] { return distance(h.to_host(), solution); });
}

template <class T>
bool run_demo(const la::SparseMatrix<T>& A) {
  std::cout << "A is " << A.rows() << " x " << A.cols() << " with " << A.nnz() << " entries\n";
  A.optimize();
  Demo demo;
  show_products(demo, A);
  show_sum_and_slice(demo, A);
  show_block_solve<T>(demo, A.rows() / 10 + 1);
  std::cout << (demo.passed() ? "\nAll five results are right.\n" : "\nA result is wrong.\n");
  return demo.passed();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const la::Context context = la::Context::current();
    std::cout << "Running on " << context.name() << (context.is_cuda() ? "\n" : " (no GPU is in use)\n");
    if (argc < 2) return run_demo(pde_matrix(context.is_cuda() ? 1024 : 256)) ? 0 : 1;
    const auto A = la::read_sparse<std::complex<double>>(argv[1]);
    return (norm(imag(A)) == 0 ? run_demo<double>(real(A)) : run_demo(A)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
