#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_matrix.hpp"

namespace bench {
namespace {

/// cuSPARSE's SDDMM doesn't multiply by A's values, and isn't charged for that.
void sampled_case(Report& report, const std::string& input, Index depth) {
  const std::string name = case_name<float>("sddmm", input, depth);
  if (!report.wants(name)) return;
  const auto a = make_matrix<float>(input);
  auto u = random_matrix<float>(a.rows(), depth, la::Layout::row_major);
  const auto v = random_matrix<float>(a.cols(), depth, la::Layout::row_major);
  la::SparseMatrix<float> s;
  const double ours = time_repeated([&] { s = hadamard(a, u * transpose(v)); });

  const la::SparseMatrix<float> dots = 0 * a;
  const VendorMatrixPtr out = vendor_csr(dots);
  la::Matrix<float> turned(transpose(v), la::Layout::col_major);
  const DenseDescriptor left(u);
  const DenseDescriptor right(turned);
  const auto call = [&, one = 1.0F, zero = 0.0F](auto routine, auto last) {
    check(routine(vendor().cusparse(), plain, plain, &one, left.get(), right.get(), &zero,
                  out->descriptor.get(), CUDA_R_32F, CUSPARSE_SDDMM_ALG_DEFAULT, last),
          "cusparseSDDMM");
  };
  const auto workspace = workspace_for([&](std::size_t* bytes) { call(cusparseSDDMM_bufferSize, bytes); });
  call(cusparseSDDMM_preprocess, workspace->data());
  const double theirs = time_repeated([&] { call(cusparseSDDMM, workspace->data()); });
  require_equal(name, s, eval(hadamard(a, dots)));
  report.add(name, {{"lacuna", ours}, {"vendor-best", theirs}});
}

}  // namespace

void sddmm_cases(Report& report) {
  sampled_case(report, "random", 256);
  sampled_case(report, "rmat", 32);
}

}  // namespace bench
