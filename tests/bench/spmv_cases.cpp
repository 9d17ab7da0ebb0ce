#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_spmv.hpp"

namespace bench {
namespace {

/// Otherwise an equal pattern may stay, with what is known of it.
void renew_from(la::SparseMatrix<double>& fresh, const la::SparseMatrix<double>& matrix) {
  fresh = {};
  fresh = fresh_copy(matrix);
}

/// A matrix, and vectors for both sides to work on.
template <class T>
struct Problem {
  explicit Problem(la::SparseMatrix<T> matrix, bool transposed = false)
      : a(std::move(matrix)),
        is_transposed(transposed),
        x(random_vector<T>(transposed ? a.rows() : a.cols())),
        y(transposed ? a.cols() : a.rows()),
        baseline(y.size()) {}

  /// Checks the vendor's result, followed by `then`, against y.
  double time_vendor(
      VendorMatrixPtr matrix, cusparseSpMVAlg_t algorithm, bool preprocess, const Work& then = [] {}) {
    if (!matrix) return HUGE_VAL;
    const VendorSpmv<T> product(std::move(matrix), algorithm, x, baseline, is_transposed);
    if (preprocess) product.preprocess();
    baseline = 0 * baseline;
    const double time = time_repeated([&] {
      product();
      then();
    });
    require_equal("spmv", y, baseline);
    return time;
  }

  double time_vendor_csr(const Work& then = [] {}) {
    double best = HUGE_VAL;
    for (const cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
      for (const bool preprocess : {false, true})
        best = std::min(best, time_vendor(vendor_csr(a), algorithm, preprocess, then));
    }
    return best;
  }

  la::SparseMatrix<T> a;
  bool is_transposed;
  la::Vector<T> x;
  la::Vector<T> y;
  la::Vector<T> baseline;
};

template <class T>
void product_case(Report& report, const std::string& name, la::SparseMatrix<T>&& matrix, int block_size) {
  Problem<T> p(std::move(matrix));
  const CsrArrays arrays(p.a);
  const double ours = time_repeated([&] { p.y = p.a * p.x; });
  const double csr = p.time_vendor_csr();
  const double best =
      std::min({csr, p.time_vendor(vendor_coo(arrays), CUSPARSE_SPMV_COO_ALG1, false),
                p.time_vendor(vendor_coo(arrays), CUSPARSE_SPMV_COO_ALG2, false),
                p.time_vendor(vendor_sliced_ell(arrays), CUSPARSE_SPMV_SELL_ALG1, false),
                block_size > 1 ? p.time_vendor(vendor_bsr(arrays, block_size), CUSPARSE_SPMV_BSR_ALG1, false)
                               : HUGE_VAL});
  const double floor =
      report.floor_for(static_cast<double>((p.a.nnz() + p.a.rows() + p.a.cols()) * Index{sizeof(T)}));
  report.add(name, {{"lacuna", ours}, {"vendor-csr", csr}, {"vendor-best", best}, {"floor", floor}});
}

template <class T>
void product_cases(Report& report) {
  for (const std::string input : {"2d5", "3d7", "3d27", "fem3", "mesh", "rmat", "uniform"}) {
    const std::string name = "spmv/" + input + "/" + type_name<T>();
    if (report.wants(name)) product_case(report, name, make_matrix<T>(input), block_size_of(input));
  }
}

void cold_case(Report& report, const std::string& name, Problem<double>& p) {
  la::SparseMatrix<double> fresh;
  const Work renew = [&] { renew_from(fresh, p.a); };
  const double ours = time_once(renew, [&] { p.y = fresh * p.x; });
  double theirs = HUGE_VAL;
  for (const cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
    theirs = std::min(theirs, time_once(renew, [&] {
                        VendorSpmv<double>(vendor_csr(fresh), algorithm, p.x, p.baseline)();
                      }));
    require_equal(name, p.y, p.baseline);
  }
  report.add(name, {{"lacuna", ours}, {"vendor-csr", theirs}});
}

void transposed_case(Report& report, const std::string& name, Problem<double>& given) {
  Problem<double> p(std::move(given.a), true);
  const double ours = time_repeated([&] { p.y = transpose(p.a) * p.x; });
  report.add(name, {{"lacuna", ours}, {"vendor-csr", p.time_vendor_csr()}});
}

void fused_case(Report& report, const std::string& name, Problem<double>& p) {
  const int n = static_cast<int>(p.y.size());
  const auto b = random_vector<double>(n);
  const auto d = random_vector<double>(n);
  const double ours = time_repeated([&] { p.y = b - hadamard(d, p.a * p.x); });
  const double theirs = p.time_vendor_csr([&, r = p.baseline.data(), one = 1.0, minus_one = -1.0] {
    check(cublasDdgmm(vendor().cublas(), CUBLAS_SIDE_LEFT, n, 1, r, n, d.data(), 1, r, n), "cublasDdgmm");
    check(cublasDgeam(vendor().cublas(), CUBLAS_OP_N, CUBLAS_OP_N, n, 1, &minus_one, r, n, &one, b.data(), n,
                      r, n),
          "cublasDgeam");
  });
  report.add(name, {{"lacuna", ours}, {"vendor-csr", theirs}});
}

void dot_case(Report& report, const std::string& name, Problem<double>& p) {
  la::Scalar<double> result;
  la::Vector<double> theirs_result(1);
  const double ours = time_repeated([&] { result = dot(p.x, p.a * p.x); });
  p.y = p.a * p.x;
  double theirs = 0;
  with_device_scalars([&] {
    theirs = p.time_vendor_csr([&] {
      check(cublasDdot(vendor().cublas(), static_cast<int>(p.x.size()), p.x.data(), 1, p.baseline.data(), 1,
                       theirs_result.data()),
            "cublasDdot");
    });
  });
  require_close(name, std::abs(result.value() - theirs_result(0)), norm(p.x) * norm(p.y),
                std::numeric_limits<double>::epsilon());
  report.add(name, {{"lacuna", ours}, {"vendor-csr", theirs}});
}

void optimize_case(Report& report, const std::string& name, Problem<double>& p) {
  la::SparseMatrix<double> fresh;
  const double ours = time_once([&] { renew_from(fresh, p.a); }, [&] { fresh.optimize(); });
  p.y = fresh * p.x;
  report.add(name, {{"lacuna", ours}, {"vendor-csr", p.time_vendor_csr()}});
}

void family(Report& report, const std::string& prefix, std::initializer_list<const char*> inputs,
            void (*run)(Report&, const std::string&, Problem<double>&)) {
  for (const char* input : inputs) {
    if (!report.wants(prefix + input)) continue;
    Problem<double> problem(make_matrix<double>(input));
    run(report, prefix + input, problem);
  }
}

void real_cases(Report& report) {
  const char* data = std::getenv("LACUNA_TEST_DATA");
  if (data == nullptr) {
    if (report.wants("spmv-real/")) std::cout << "spmv-real is skipped: LACUNA_TEST_DATA isn't set\n";
    return;
  }
  std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(std::filesystem::path(data) / "matrices"), {});
  std::sort(files.begin(), files.end());
  for (const auto& file : files) {
    const std::string name = "spmv-real/" + file.stem().string();
    if (file.extension() == ".mtx" && report.wants(name)) file_case(report, name, file);
  }
}

}  // namespace

void file_case(Report& report, const std::string& name, const std::string& path) {
  auto matrix = la::read_sparse<std::complex<double>>(path);
  if (norm(imag(matrix)) == 0) {
    product_case<double>(report, name, real(matrix), 1);
  } else {
    product_case(report, name, std::move(matrix), 1);
  }
}

void optimized_case(Report& report, const std::string& name, la::SparseMatrix<double> matrix) {
  Problem<double> p(std::move(matrix));
  p.a.optimize();
  const double ours = time_repeated([&] { p.y = p.a * p.x; });
  report.add(name, {{"lacuna", ours}, {"vendor-csr", p.time_vendor_csr()}});
  std::cout << "  " << explain(p.y, p.a * p.x);
}

void spmv_cases(Report& report) {
  product_cases<double>(report);
  product_cases<float>(report);
  product_cases<std::complex<double>>(report);
  real_cases(report);
  family(report, "spmv-cold/", {"3d7", "mesh", "rmat"}, cold_case);
  family(report, "spmv-t/", {"3d27", "mesh", "rmat"}, transposed_case);
  family(report, "fused/", {"2d5", "3d7", "mesh"}, fused_case);
  family(report, "fused-dot/", {"2d5", "mesh", "rmat"}, dot_case);
  family(report, "optimize/", {"3d7", "fem3", "mesh"}, optimize_case);
}

}  // namespace bench
