#include <algorithm>
#include <cstdlib>

#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_matrix.hpp"

namespace bench {
namespace {

using la::Layout;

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
    auto t = la::wrap(c_.data(), c_.cols(), c_.rows(), flipped(c_.layout()));
    const Work statement = transposed ? Work([&] { t = alpha * transpose(a_ * b_) + beta_ * t; })
                                      : Work([&] { c_ = alpha * a_ * b_ + beta_ * c_; });
    statement();
    expected_ = c_;
    return time_repeated(statement);
  }

  double time_vendor() {
    const CsrArrays a(a_);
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
    const DenseDescriptor b(b_);
    const DenseDescriptor c(c_);
    const auto call = [&](auto routine, auto last) {
      return routine(vendor().cusparse(), plain, plain, vendor_alpha_.get(), matrix->descriptor.get(),
                     b.get(), vendor_beta_.get(), c.get(), vendor_type(dtype_of<T>), algorithm, last);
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
    using V = VendorScalar<T>;
    const auto bsrmm = routine_for<T>(cusparseSbsrmm, cusparseDbsrmm, cusparseCbsrmm, cusparseZbsrmm);
    const GeneralDescriptor general;
    la::Matrix<T> c(c_.rows(), c_.cols(), Layout::col_major);
    const bool by_rows = b_.layout() == Layout::row_major;
    return time_checked(c, [&] {
      check(bsrmm(vendor().cusparse(), CUSPARSE_DIRECTION_ROW, plain,
                  by_rows ? CUSPARSE_OPERATION_TRANSPOSE : plain, a_.rows() / block_size_, b_.cols(),
                  a_.cols() / block_size_, a_.nnz() / block_size_ / block_size_,
                  static_cast<const V*>(vendor_alpha_.get()), general.get(),
                  static_cast<const V*>(matrix.values->data()), static_cast<const int*>(matrix.rows->data()),
                  static_cast<const int*>(matrix.columns->data()), block_size_,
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

template <class T>
void transposed_cases(Report& report) {
  for (const char* input : {"random", "block16"}) product_case<T>(report, "spmm-t", input, 256);
}

}  // namespace

void spmm_case(Report& report, const std::string& name, const la::SparseMatrix<double>& matrix, Index width) {
  Product<double> product(matrix, 1, width, Layout::row_major, Layout::row_major, 0);
  const double ours = product.time_lacuna(false);
  report.add(name, {{"lacuna", ours}, {"vendor-best", product.time_vendor()}});
}

void spmm_cases(Report& report) {
  for (const char* family : {"spmm", "spmm-col"}) {
    for (const char* input : {"random", "block16"}) product_case<float>(report, family, input, 256);
    for (const char* input : {"3d7", "3d27"}) product_case<double>(report, family, input, 8);
    for (const char* input : {"3d27", "rmat"}) product_case<float>(report, family, input, 32);
  }
  transposed_cases<float>(report);
  transposed_cases<double>(report);
  transposed_cases<std::complex<float>>(report);
  transposed_cases<std::complex<double>>(report);
  const char* data = std::getenv("LACUNA_TEST_DATA");
  for (const std::string input : {"bcsstk16", "bcsstk33", "bayer10"}) {
    for (const Index width : {8, 64}) {
      const std::string name = "spmm-real/" + input + "/" + std::to_string(width);
      if (data != nullptr && report.wants(name))
        spmm_case(report, name, la::read_sparse<double>(data + ("/matrices/" + input + ".mtx")), width);
    }
  }
}

}  // namespace bench
