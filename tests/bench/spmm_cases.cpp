#include <algorithm>
#include <chrono>

#include "inputs.hpp"
#include "vendor_matrix.hpp"

namespace bench {
namespace {

using la::Layout;
using la::detail::dtype_of;
using la::detail::HostScalar;

constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;

template <class T>
la::Matrix<T> random_matrix(Index rows, Index cols, Layout layout) {
  la::Matrix<T> matrix(rows, cols, layout);
  randomize(matrix.data(), rows * cols);
  return matrix;
}

/// Packed memory, as a rows x cols matrix in this layout.
struct DenseDescriptor : la::detail::Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat> {
  template <class T>
  DenseDescriptor(T* data, Index rows, Index cols, Layout layout) {
    const bool by_rows = layout == Layout::row_major;
    check(cusparseCreateDnMat(put(), rows, cols, by_rows ? cols : rows, data,
                              la::detail::vendor_type(dtype_of<T>),
                              by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL),
          "cusparseCreateDnMat");
  }
};

/// C = alpha * A * B + beta * C. A transposed statement's result is a column-major C, seen as row-major.
template <class T>
class Product {
 public:
  Product(la::SparseMatrix<T> a, int block_size, Index width, Layout b_layout, Layout c_layout, double beta)
      : a_(std::move(a)),
        block_size_(block_size),
        beta_(beta),
        b_(random_matrix<T>(a_.cols(), width, b_layout)),
        start_(random_matrix<T>(a_.rows(), width, c_layout)),
        c_(start_),
        expected_(start_) {}

  double time_lacuna(bool transposed) {
    auto t = la::wrap(c_.data(), c_.cols(), c_.rows(), la::detail::flipped(c_.layout()));
    const Work statement = transposed ? Work([&] { t = alpha * transpose(a_ * b_) + beta_ * t; })
                                      : Work([&] { c_ = alpha * a_ * b_ + beta_ * c_; });
    statement();
    expected_ = c_;
    return time_repeated(statement);
  }

  double time_vendor() {
    const la::detail::SparseState& a = *state_of(a_);
    double best = HUGE_VAL;
    for (const auto algorithm : {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3})
      best = std::min(best, time_generic(vendor_csr(a), algorithm));
    for (const auto algorithm :
         {CUSPARSE_SPMM_COO_ALG1, CUSPARSE_SPMM_COO_ALG2, CUSPARSE_SPMM_COO_ALG3, CUSPARSE_SPMM_COO_ALG4})
      best = std::min(best, time_generic(vendor_coo(a), algorithm));
    if (block_size_ > 1)
      best = std::min({best, time_generic(vendor_bsr(a, block_size_), CUSPARSE_SPMM_BSR_ALG1),
                       time_bsrmm(*vendor_bsr(a, block_size_))});
    return best;
  }

  double bytes() const {
    return static_cast<double>((a_.nnz() + (a_.cols() + a_.rows() * (beta_ == 0 ? 1 : 2)) * b_.cols()) *
                               Index{sizeof(T)});
  }

 private:
  static constexpr double alpha = 1.5;

  template <class Result>
  double time_checked(Result& result, const Work& call) {
    result = start_;
    call();
    require_equal("spmm", result, expected_);
    return time_repeated(call);
  }

  /// Infinite if the algorithm doesn't apply.
  double time_generic(const VendorMatrixPtr& matrix, cusparseSpMMAlg_t algorithm) {
    const DenseDescriptor b(b_.data(), b_.rows(), b_.cols(), b_.layout());
    const DenseDescriptor c(c_.data(), c_.rows(), c_.cols(), c_.layout());
    const auto call = [&](auto routine, auto last) {
      return routine(vendor().cusparse(), plain, plain, vendor_alpha_.get(), matrix->descriptor.get(),
                     b.get(), vendor_beta_.get(), c.get(), la::detail::vendor_type(dtype_of<T>), algorithm,
                     last);
    };
    std::size_t bytes = 0;
    const cusparseStatus_t sized = call(cusparseSpMM_bufferSize, &bytes);
    if (sized == CUSPARSE_STATUS_NOT_SUPPORTED) return HUGE_VAL;
    check(sized, "cusparseSpMM_bufferSize");
    const auto workspace = gpu().allocate(static_cast<Index>(bytes), 1);
    check(call(cusparseSpMM_preprocess, workspace->data()), "cusparseSpMM_preprocess");
    if (call(cusparseSpMM, workspace->data()) == CUSPARSE_STATUS_NOT_SUPPORTED) return HUGE_VAL;
    return time_checked(c_, [&] { check(call(cusparseSpMM, workspace->data()), "cusparseSpMM"); });
  }

  /// Its result is always column-major, and it isn't charged for changing that.
  double time_bsrmm(const VendorMatrix& matrix) {
    using V = la::detail::VendorScalar<T>;
    const auto bsrmm =
        la::detail::routine_for<T>(cusparseSbsrmm, cusparseDbsrmm, cusparseCbsrmm, cusparseZbsrmm);
    la::detail::Owned<cusparseMatDescr_t, cusparseDestroyMatDescr> general;
    check(cusparseCreateMatDescr(general.put()), "cusparseCreateMatDescr");
    la::Matrix<T> c(c_.rows(), c_.cols(), Layout::col_major);
    const bool by_rows = b_.layout() == Layout::row_major;
    return time_checked(c, [&] {
      check(bsrmm(vendor().cusparse(), CUSPARSE_DIRECTION_ROW, plain,
                  by_rows ? CUSPARSE_OPERATION_TRANSPOSE : plain, a_.rows() / block_size_, b_.cols(),
                  a_.cols() / block_size_, a_.nnz() / block_size_ / block_size_,
                  static_cast<const V*>(vendor_alpha_.get()), general.get(),
                  static_cast<const V*>(matrix.arrays[2]->data()),
                  static_cast<const int*>(matrix.arrays[0]->data()),
                  static_cast<const int*>(matrix.arrays[1]->data()), block_size_,
                  reinterpret_cast<const V*>(b_.data()), by_rows ? b_.cols() : b_.rows(),
                  static_cast<const V*>(vendor_beta_.get()), reinterpret_cast<V*>(c.data()), c.rows()),
            "cusparseBsrmm");
    });
  }

  la::SparseMatrix<T> a_;
  int block_size_;
  double beta_;
  la::Matrix<T> b_;
  la::Matrix<T> start_;
  la::Matrix<T> c_;
  la::Matrix<T> expected_;
  HostScalar vendor_alpha_{alpha, dtype_of<T>};
  HostScalar vendor_beta_{beta_, dtype_of<T>};
};

template <class T>
std::string case_name(const std::string& family, const std::string& input, Index width) {
  return family + "/" + input + "/" + type_name<T>() + "/" + std::to_string(width);
}

template <class T>
void product_case(Report& report, const std::string& family, const std::string& input, Index width) {
  const std::string name = case_name<T>(family, input, width);
  if (!report.wants(name)) return;
  const bool transposed = family == "spmm-t";
  Product<T> product(make_matrix<T>(input), block_size_of(input), width,
                     family == "spmm-col" ? Layout::col_major : Layout::row_major,
                     family == "spmm" ? Layout::row_major : Layout::col_major, transposed ? 0.5 : 0);
  const double ours = product.time_lacuna(transposed);
  report.add(name, {{"lacuna", ours},
                    {"vendor-best", product.time_vendor()},
                    {"floor", report.floor_for(product.bytes())}});
}

/// cuSPARSE's SDDMM doesn't multiply by A's values, and isn't charged for that.
void sampled_case(Report& report, const std::string& input, Index depth) {
  const std::string name = case_name<float>("sddmm", input, depth);
  if (!report.wants(name)) return;
  const auto a = make_matrix<float>(input);
  auto u = random_matrix<float>(a.rows(), depth, Layout::row_major);
  auto v = random_matrix<float>(a.cols(), depth, Layout::row_major);
  la::SparseMatrix<float> s;
  const double ours = time_repeated([&] { s = hadamard(a, u * transpose(v)); });

  const la::SparseMatrix<float> dots = 0 * a;
  const VendorMatrixPtr out = vendor_csr(*state_of(dots));
  const DenseDescriptor left(u.data(), a.rows(), depth, Layout::row_major);
  const DenseDescriptor right(v.data(), depth, a.cols(), Layout::col_major);
  const auto call = [&, one = 1.0F, zero = 0.0F](auto routine, auto last) {
    check(routine(vendor().cusparse(), plain, plain, &one, left.get(), right.get(), &zero,
                  out->descriptor.get(), CUDA_R_32F, CUSPARSE_SDDMM_ALG_DEFAULT, last),
          "cusparseSDDMM");
  };
  std::size_t bytes = 0;
  call(cusparseSDDMM_bufferSize, &bytes);
  const auto workspace = gpu().allocate(static_cast<Index>(bytes), 1);
  call(cusparseSDDMM_preprocess, workspace->data());
  const double theirs = time_repeated([&] { call(cusparseSDDMM, workspace->data()); });
  require_equal(name, s, eval(hadamard(a, dots)));
  report.add(name, {{"lacuna", ours}, {"vendor-best", theirs}});
}

void mixed_layout_cases(Report& report) {
  if (!report.wants("dense-mixed/sum") && !report.wants("dense-mixed/dot")) return;
  constexpr Index side = 8192;
  constexpr double bytes = 8.0 * side * side;
  const auto p = random_matrix<double>(side, side, Layout::row_major);
  const auto q = random_matrix<double>(side, side, Layout::col_major);
  la::Matrix<double> e(side, side);
  report.add("dense-mixed/sum",
             {{"lacuna", time_repeated([&] { e = p + 2 * q; })}, {"floor", report.floor_for(3 * bytes)}});
  report.add("dense-mixed/dot",
             {{"lacuna", time_repeated([&] { dot(p, q); })}, {"floor", report.floor_for(2 * bytes)}});
}

/// The same statement on Lacuna's CPU back end, with all cores: the best of three runs.
template <class T>
void cpu_case(Report& report, const std::string& input, Index width) {
  const std::string name = case_name<T>("cpu", input, width);
  if (!report.wants(name)) return;
  const auto a = make_matrix<T>(input);
  const auto b = random_matrix<T>(a.cols(), width, Layout::row_major);
  la::Matrix<T> c;
  const double ours = time_repeated([&] { c = a * b; });
  double best = HUGE_VAL;
  {
    const la::ContextScope scope(la::Context::cpu());
    const auto csr = a.to_csr();
    const auto host_a =
        la::SparseMatrix<T>::from_csr(a.rows(), a.cols(), csr.offsets, csr.indices, csr.values);
    const la::Matrix<T> host_b(b.rows(), width, b.to_host());
    la::Matrix<T> host_c = host_a * host_b;
    require_equal(name, la::Matrix<T>(c.rows(), width, c.to_host()), host_c);
    for (int run = 0; run < 3; ++run) {
      const auto start = std::chrono::steady_clock::now();
      host_c = host_a * host_b;
      best = std::min(
          best, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
  }
  report.add(name, {{"lacuna", ours}, {"cpu", best}});
}

template <class T>
void cases_of_each_type(Report& report) {
  for (const char* input : {"random", "block16"}) {
    product_case<T>(report, "spmm-t", input, 256);
    for (const Index width : {1, 256}) cpu_case<T>(report, input, width);
  }
}

}  // namespace

void spmm_case(Report& report, const std::string& name, const la::SparseMatrix<double>& matrix, Index width) {
  Product<double> product(matrix, 1, width, Layout::row_major, Layout::row_major, 0);
  const double ours = product.time_lacuna(false);
  report.add(case_name<double>("spmm", name, width),
             {{"lacuna", ours}, {"vendor-best", product.time_vendor()}});
}

void spmm_cases(Report& report) {
  for (const char* family : {"spmm", "spmm-col"}) {
    for (const char* input : {"random", "block16"}) product_case<float>(report, family, input, 256);
    for (const char* input : {"3d7", "3d27"}) product_case<double>(report, family, input, 8);
    for (const char* input : {"3d27", "rmat"}) product_case<float>(report, family, input, 32);
  }
  cases_of_each_type<float>(report);
  cases_of_each_type<double>(report);
  cases_of_each_type<std::complex<float>>(report);
  cases_of_each_type<std::complex<double>>(report);
  sampled_case(report, "random", 256);
  sampled_case(report, "rmat", 32);
  mixed_layout_cases(report);
}

}  // namespace bench
