#include <iostream>

#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_matrix.hpp"

namespace bench {
namespace {

using Sparse = la::SparseMatrix<double>;

Index bytes_of(const Sparse& matrix) { return 12 * matrix.nnz() + 4 * matrix.rows(); }

struct VendorRun {
  double time = HUGE_VAL;
  Index peak = 0;
};

/// The fastest algorithm that has the resources, with its allocations.
VendorRun time_spgemm(const Sparse& a, const Sparse& expected) {
  VendorRun best;
  for (const auto algorithm : {CUSPARSE_SPGEMM_ALG1, CUSPARSE_SPGEMM_ALG2, CUSPARSE_SPGEMM_ALG3}) {
    Sparse c;
    const Work reset = [&] { c = Sparse(); };
    const Work multiply = [&] { c = vendor_square(vendor(), algorithm, a); };
    try {
      reset();
      const Index peak = peak_bytes(multiply);
      require_equal("spgemm", c, expected);
      if (const double time = time_once(reset, multiply); time < best.time) best = {time, peak};
    } catch (const la::OutOfMemory&) {
      continue;
    }
  }
  return best;
}

/// Only the numeric step is timed.
double time_reuse(const Sparse& a, const Sparse& expected, cusparseSpGEMMAlg_t algorithm) {
  const VendorMatrixPtr operand = vendor_csr(a);
  const auto offsets = gpu().array<int>(a.rows() + 1);
  const auto columns = gpu().array<int>(expected.nnz());
  la::Vector<double> values(expected.nnz());
  Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> c;
  Owned<cusparseSpGEMMDescr_t, cusparseSpGEMM_destroyDescr> state;
  check(cusparseCreateCsr(c.put(), a.rows(), a.cols(), 0, offsets.data(), nullptr, nullptr,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F),
        "cusparseCreateCsr");
  check(cusparseSpGEMM_createDescr(state.put()), "cusparseSpGEMM_createDescr");
  cusparseSpMatDescr_t matrix = operand->descriptor.get();
  const auto call = [&](auto routine, auto... more) {
    check(
        routine(vendor().cusparse(), plain, plain, matrix, matrix, c.get(), algorithm, state.get(), more...),
        "cusparseSpGEMMreuse");
  };
  std::array<std::size_t, 5> bytes{};
  std::array<BufferPtr, 5> buffers;
  const auto buffer = [&](std::size_t k) {
    return (buffers.at(k) = gpu().allocate(static_cast<Index>(bytes.at(k)), 1))->data();
  };
  try {
    call(cusparseSpGEMMreuse_workEstimation, &bytes[0], nullptr);
    call(cusparseSpGEMMreuse_workEstimation, &bytes[0], buffer(0));
    call(cusparseSpGEMMreuse_nnz, &bytes[1], nullptr, &bytes[2], nullptr, &bytes[3], nullptr);
    call(cusparseSpGEMMreuse_nnz, &bytes[1], buffer(1), &bytes[2], buffer(2), &bytes[3], buffer(3));
    check(cusparseCsrSetPointers(c.get(), offsets.data(), columns.data(), values.data()),
          "cusparseCsrSetPointers");
    call(cusparseSpGEMMreuse_copy, &bytes[4], nullptr);
    call(cusparseSpGEMMreuse_copy, &bytes[4], buffer(4));
  } catch (const la::OutOfMemory&) {
    return HUGE_VAL;
  }
  const double time = time_repeated([&, one = 1.0, zero = 0.0] {
    check(cusparseSpGEMMreuse_compute(vendor().cusparse(), plain, plain, &one, matrix, matrix, &zero, c.get(),
                                      CUDA_R_64F, algorithm, state.get()),
          "cusparseSpGEMMreuse_compute");
  });
  require_equal(
      "spgemm",
      la::wrap_csr(a.rows(), a.cols(), expected.nnz(), offsets.data(), columns.data(), values.data()),
      expected);
  return time;
}

}  // namespace

void spgemm_case(Report& report, const std::string& input, Sparse a) {
  Sparse c;
  const Work forget = [&] {
    c = Sparse();
    forget_patterns();
  };
  const Work multiply = [&] { c = a * a; };
  const Index peak = peak_bytes(multiply);
  const double first = time_once(forget, multiply);
  a.update_values([](la::VectorView<double> values) { randomize(values.data(), values.size()); });
  const double again = time_repeated(multiply);

  const VendorRun theirs = time_spgemm(a, c);
  const double floor = report.floor_for(static_cast<double>(bytes_of(a) + bytes_of(c)));
  report.add("spgemm/" + input, {{"lacuna", first}, {"vendor-best", theirs.time}, {"floor", floor}});
  std::cout << "  MB: the result " << bytes_of(c) / 1'000'000 << ", Lacuna's peak " << peak / 1'000'000
            << ", the vendor's " << theirs.peak / 1'000'000 << '\n';
  const double reuse = std::min(time_reuse(a, c, CUSPARSE_SPGEMM_CSR_ALG_DETERMINITIC),
                                time_reuse(a, c, CUSPARSE_SPGEMM_CSR_ALG_NONDETERMINITIC));
  report.add("spgemm-again/" + input, {{"lacuna", again}, {"vendor-best", std::min(reuse, theirs.time)}});
}

void spgemm_cases(Report& report) {
  for (const std::string input :
       {"2d5", "3d7", "3d27-64", "fem3-32", "mesh-300k", "rmat-16", "uniform-300k"}) {
    if (report.wants("spgemm/" + input) || report.wants("spgemm-again/" + input))
      spgemm_case(report, input, make_matrix<double>(input));
  }
}

}  // namespace bench
