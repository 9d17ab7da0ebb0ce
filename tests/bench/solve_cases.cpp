// One iteration of CG, from the difference between a long run and a short one.
#include <map>

#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_spmv.hpp"

namespace bench {
namespace {

using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;
using Run = std::function<void(int)>;

/// A Laplacian with random weights, shifted so little that CG is far from converged when a run ends.
Sparse definite_matrix(const std::string& input) {
  const Sparse given = make_matrix<double>(input);
  const Sparse weights = abs(given + transpose(given));
  return diagonal_matrix(1.0001 * row_sums(weights)) - weights;
}

double time_per_iteration(const Run& run) {
  constexpr int few = 20;
  constexpr int many = 220;
  return (time_once([] {}, [&] { run(many); }) - time_once([] {}, [&] { run(few); })) / (many - few);
}

struct Vectors {
  explicit Vectors(Index size) : b(random_vector<double>(size)), x(size), r(size), p(size), q(size) {}

  void start() {
    x = 0 * x;
    r = b;
    p = b;
  }

  Vector b;
  Vector x;
  Vector r;
  Vector p;
  Vector q;
};

void cg_step(const Sparse& a, Vectors& v, la::Scalar<double>& rho) {
  v.q = a * v.p;
  const la::Scalar<double> alpha = rho / dot(v.p, v.q);
  v.x += alpha * v.p;
  v.r -= alpha * v.q;
  const la::Scalar<double> before = std::exchange(rho, dot(v.r, v.r));
  v.p = v.r + rho / before * v.p;
}

void user_cg(const Sparse& a, Vectors& v, int iterations) {
  v.start();
  la::Scalar<double> rho = dot(v.r, v.r);
  for (int k = 0; k < iterations; ++k) cg_step(a, v, rho);
}

/// One iteration of the same, as a graph.
Run captured_cg(const Sparse& a, Vectors& v) {
  const auto rho = std::make_shared<la::Scalar<double>>();
  a.optimize();
  const la::Graph iteration = la::capture([&] { cg_step(a, v, *rho); });
  return [&v, rho, iteration](int iterations) {
    v.start();
    *rho = dot(v.r, v.r);
    for (int k = 0; k < iterations; ++k) iteration.replay();
  };
}

/// The same in iterate(), with a test at every iteration that never holds.
void iterated_cg(const Sparse& a, Vectors& v, int iterations) {
  v.start();
  la::Scalar<double> rho = dot(v.r, v.r);
  la::iterate({.max_iterations = iterations}, [&] {
    cg_step(a, v, rho);
    return rho < 1e-300;
  });
}

/// cuSPARSE and cuBLAS, with scalars on the host or the device.
class VendorCg {
 public:
  VendorCg(VendorMatrixPtr matrix, cusparseSpMVAlg_t algorithm, Vectors& v)
      : v_(v), size_(static_cast<int>(v.b.size())), product_(std::move(matrix), algorithm, v.p, v.q) {
    product_.preprocess();
  }

  void on_host(int iterations) {
    const double one = 1;
    double rho = 0;
    v_.start();
    dot(v_.r, v_.r, &rho);
    for (int k = 0; k < iterations; ++k) {
      const double before = rho;
      double curvature = 0;
      product_();
      dot(v_.p, v_.q, &curvature);
      const double alpha = rho / curvature;
      const double minus_alpha = -alpha;
      add(&alpha, v_.p, v_.x);
      add(&minus_alpha, v_.q, v_.r);
      dot(v_.r, v_.r, &rho);
      const double beta = rho / before;
      turn(&beta, &one);
    }
  }

  /// The divisions between the calls are one small kernel each.
  Run as_graph() {
    const auto s = std::make_shared<Vector>(Vector{0, 0, 0, 0, 0, 0, 1});
    enum Slot { rho, next_rho, curvature, alpha, minus_alpha, beta, one };
    const auto at = [s](Index slot) { return (*s)(la::range(slot, slot + 1)); };
    double* slots = s->data();
    const la::Graph graph = la::capture([&] {
      with_device_scalars([&] {
        product_();
        dot(v_.p, v_.q, slots + curvature);
        at(alpha) = divide(at(rho), at(curvature));
        at(minus_alpha) = -at(alpha);
        add(slots + alpha, v_.p, v_.x);
        add(slots + minus_alpha, v_.q, v_.r);
        dot(v_.r, v_.r, slots + next_rho);
        at(beta) = divide(at(next_rho), at(rho));
        at(rho) = at(next_rho);
        turn(slots + beta, slots + one);
      });
    });
    return [this, s, graph](int iterations) {
      v_.start();
      with_device_scalars([&] { dot(v_.r, v_.r, s->data()); });
      for (int k = 0; k < iterations; ++k) graph.replay();
    };
  }

 private:
  void dot(const Vector& a, const Vector& b, double* result) {
    check(cublasDdot(blas_, size_, a.data(), 1, b.data(), 1, result), "cublasDdot");
  }
  void add(const double* factor, const Vector& from, Vector& to) {
    check(cublasDaxpy(blas_, size_, factor, from.data(), 1, to.data(), 1), "cublasDaxpy");
  }

  /// p = r + beta * p.
  void turn(const double* beta, const double* one) {
    check(cublasDscal(blas_, size_, beta, v_.p.data(), 1), "cublasDscal");
    add(one, v_.r, v_.p);
  }

  Vectors& v_;
  int size_;
  VendorSpmv<double> product_;
  cublasHandle_t blas_ = vendor().cublas();
};

void cg_case(Report& report, const std::string& input) {
  if (!report.wants("cg/" + input) && !report.wants("cg-user/" + input) &&
      !report.wants("cg-captured/" + input) && !report.wants("cg-iterate/" + input))
    return;
  const Sparse a = definite_matrix(input);
  Vectors v(a.rows());
  std::map<int, la::Solver<double>> solvers;
  const Run built_in = [&](int iterations) {
    const auto& prepared =
        solvers.try_emplace(iterations, a, la::cg({.rtol = 0, .max_iterations = iterations})).first->second;
    v.start();
    if (prepared.improve(v.x, v.b).iterations != iterations) throw la::Error("CG ended early");
  };
  constexpr int checked_iterations = 10;
  built_in(checked_iterations);
  const Vector expected = v.x;
  const auto time_checked = [&](const Run& run) {
    run(checked_iterations);
    require_equal("cg", v.x, expected);
    return time_per_iteration(run);
  };
  const double ours = time_checked(built_in);
  const CsrArrays arrays(a);
  VendorCg csr(vendor_csr(arrays), CUSPARSE_SPMV_CSR_ALG1, v);
  VendorCg sliced(vendor_sliced_ell(arrays), CUSPARSE_SPMV_SELL_ALG1, v);
  // The baseline is the usual loop, on CSR.
  report.add("cg/" + input,
             {{"lacuna", ours},
              {"vendor-best", time_checked([&](int iterations) { csr.on_host(iterations); })},
              {"vendor-graph", time_checked(csr.as_graph())},
              {"vendor-sliced", time_checked([&](int iterations) { sliced.on_host(iterations); })}});
  report.add(
      "cg-user/" + input,
      {{"lacuna", time_checked([&](int iterations) { user_cg(a, v, iterations); })}, {"built-in", ours}});
  report.add(
      "cg-iterate/" + input,
      {{"lacuna", time_checked([&](int iterations) { iterated_cg(a, v, iterations); })}, {"built-in", ours}});
  report.add("cg-captured/" + input, {{"lacuna", time_checked(captured_cg(a, v))}, {"built-in", ours}});
}

}  // namespace

void solve_cases(Report& report) {
  for (const char* input : {"2d5", "3d7", "2d5-128", "2d5-512"}) cg_case(report, input);
}

}  // namespace bench
