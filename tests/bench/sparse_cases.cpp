// Sums, slices, transposes and assembly. cupy_cases.py adds the baselines that cuSPARSE doesn't have.
#include <algorithm>
#include <numeric>
#include <random>

#include "cases.hpp"
#include "inputs.hpp"
#include "vendor_matrix.hpp"

namespace bench {
namespace {

using Sparse = la::SparseMatrix<double>;
using la::Layout;

/// A matrix's arrays, as cuSPARSE's older routines take them.
struct Arrays {
  explicit Arrays(const Sparse& matrix)
      : csr(CsrArrays(matrix).csr),
        nnz(static_cast<int>(csr.nnz)),
        offsets(static_cast<const int*>(csr.offsets.data)),
        values(static_cast<const double*>(CsrArrays(matrix).values)) {}

  CsrView csr;
  int nnz;
  const int* offsets;
  const double* values;
};

struct VendorResult {
  Array<int> offsets;
  Array<int> columns;
  Array<double> values;

  auto view(Index cols) const {
    return la::wrap_csr(offsets.size - 1, cols, columns.size, offsets.data(), columns.data(), values.data());
  }
};

/// The statement with nothing known of its operands, and a new destination.
double time_first(
    Sparse& out, const Sparse& operand, const Work& statement, const Work& prepare = [] {}) {
  return time_once(
      [&] {
        out = Sparse();
        forget_patterns();
        forget_analyses(operand);
        prepare();
      },
      statement);
}

/// Against the same product of the operands, which goes through other kernels.
template <class Expected>
void require_same_product(const std::string& name, const Sparse& result, Expected times) {
  const auto x = random_vector<double>(result.cols());
  require_equal(name, eval(result * x), la::Vector<double>(times(x)));
}

void plus_dense_case(Report& report, const std::string& name, Layout d_layout, Layout e_layout) {
  if (!report.wants(name)) return;
  constexpr Index side = 8192;
  const Sparse a = make_matrix<double>("scattered");
  const auto d = random_matrix<double>(side, side, d_layout);
  la::Matrix<double> e(side, side, e_layout);
  const double ours = time_repeated([&] { e = a + d; });

  la::Matrix<double> theirs(side, side, e_layout);
  const VendorMatrixPtr matrix = vendor_csr(a);
  const DenseDescriptor dense(theirs);
  const auto convert = [&](auto routine, auto last) {
    check(routine(vendor().cusparse(), matrix->descriptor.get(), dense.get(),
                  CUSPARSE_SPARSETODENSE_ALG_DEFAULT, last),
          "cusparseSparseToDense");
  };
  const auto workspace =
      workspace_for([&](std::size_t* bytes) { convert(cusparseSparseToDense_bufferSize, bytes); });
  const double best = time_repeated([&, one = 1.0] {
    convert(cusparseSparseToDense, workspace->data());
    check(cublasDgeam(vendor().cublas(), CUBLAS_OP_N, d_layout == e_layout ? CUBLAS_OP_N : CUBLAS_OP_T, side,
                      side, &one, theirs.data(), side, &one, d.data(), side, theirs.data(), side),
          "cublasDgeam");
  });
  require_equal(name, e, theirs);
  report.add(name, {{"lacuna", ours},
                    {"vendor-best", best},
                    {"floor", report.floor_for(16.0 * side * side + 12.0 * static_cast<double>(a.nnz()))}});
}

double time_geam(const Sparse& left, const Sparse& right, const Sparse& expected) {
  const Arrays a(left);
  const Arrays b(right);
  const int size = static_cast<int>(left.rows());
  const GeneralDescriptor general;
  VendorResult c;
  const auto call = [&, two = 2.0, three = 3.0](auto routine, auto last) {
    check(routine(vendor().cusparse(), size, size, &two, general.get(), a.nnz, a.values, a.offsets,
                  a.csr.columns, &three, general.get(), b.nnz, b.values, b.offsets, b.csr.columns,
                  general.get(), c.values.data(), c.offsets.data(), c.columns.data(), last),
          "cusparseDcsrgeam2");
  };
  const auto workspace =
      workspace_for([&](std::size_t* bytes) { call(cusparseDcsrgeam2_bufferSizeExt, bytes); });
  const double time =
      time_once([&] { c = {}; },
                [&] {
                  int nnz = 0;
                  c.offsets = gpu().array<int>(size + 1);
                  check(cusparseXcsrgeam2Nnz(vendor().cusparse(), size, size, general.get(), a.nnz, a.offsets,
                                             a.csr.columns, general.get(), b.nnz, b.offsets, b.csr.columns,
                                             general.get(), c.offsets.data(), &nnz, workspace->data()),
                        "cusparseXcsrgeam2Nnz");
                  c.columns = gpu().array<int>(nnz);
                  c.values = gpu().array<double>(nnz);
                  call(cusparseDcsrgeam2, workspace->data());
                });
  require_equal("add", c.view(size), expected);
  return time;
}

void sum_cases(Report& report, const Sparse& a) {
  Sparse b;
  Sparse c;
  const Work add = [&] { c = 2 * a + 3 * b; };
  if (report.wants("add/same")) {
    b = tanh(a);
    const double ours = time_repeated(add);
    report.add("add/same", {{"lacuna", ours},
                            {"vendor-best", time_geam(a, b, c)},
                            {"floor", report.floor_for(24.0 * static_cast<double>(a.nnz()))}});
  }
  // The 7-point pattern lies inside the 27-point one. The mesh's doesn't.
  for (const auto& [name, input] : {std::pair{"add/differ", "3d7-100"}, {"add/overlap", "mesh-1000k"}}) {
    if (!report.wants(name)) continue;
    b = make_matrix<double>(input);
    const double ours = time_first(c, a, add);
    report.add(name, {{"lacuna", ours}, {"vendor-best", time_geam(a, b, c)}, {"again", time_repeated(add)}});
  }
}

void slice_cases(Report& report, const Sparse& a) {
  const Index size = a.rows();
  std::vector<Index> permutation(static_cast<std::size_t>(size));
  std::iota(permutation.begin(), permutation.end(), 0);
  std::shuffle(permutation.begin(), permutation.end(), std::mt19937_64(1));
  std::vector<Index> half(permutation.begin(), permutation.begin() + size / 2);
  std::sort(half.begin(), half.end());
  const auto time_slice = [&](const std::string& name, const std::function<la::Selector()>& make) {
    if (!report.wants(name)) return;
    la::Selector chosen;
    Sparse s;
    const Work select = [&] { s = a(chosen, chosen); };
    const double ours = time_first(s, a, select, [&] { chosen = make(); });
    require_same_product(name, s, [&](const la::Vector<double>& x) { return a(chosen, chosen) * x; });
    report.add(name, {{"lacuna", ours}, {"again", time_repeated(select)}});
  };
  time_slice("slice/range", [&] { return la::range(size / 4, size / 4 * 3); });
  time_slice("slice/list", [&] { return la::Indices(half); });
  time_slice("slice/permute", [&] { return la::Indices(permutation); });
}

void transpose_case(Report& report, const std::string& name, const std::string& input) {
  if (!report.wants(name)) return;
  const Sparse matrix = make_matrix<double>(input);
  Sparse b;
  const Work statement = [&] { b = transpose(matrix); };
  const double ours = time_first(b, matrix, statement);
  const Arrays a(matrix);
  const int size = static_cast<int>(matrix.rows());
  const VendorResult c{gpu().array<int>(size + 1), gpu().array<int>(a.nnz), gpu().array<double>(a.nnz)};
  const auto call = [&](auto routine, auto last) {
    check(routine(vendor().cusparse(), size, size, a.nnz, a.values, a.offsets, a.csr.columns, c.values.data(),
                  c.offsets.data(), c.columns.data(), CUDA_R_64F, CUSPARSE_ACTION_NUMERIC,
                  CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1, last),
          "cusparseCsr2cscEx2");
  };
  const auto workspace =
      workspace_for([&](std::size_t* bytes) { call(cusparseCsr2cscEx2_bufferSize, bytes); });
  const double theirs = time_repeated([&] { call(cusparseCsr2cscEx2, workspace->data()); });
  require_equal(name, c.view(size), b);
  report.add(name, {{"lacuna", ours}, {"vendor-best", theirs}, {"again", time_repeated(statement)}});
}

void assembly_cases(Report& report, const Sparse& a) {
  if (!report.wants("assemble/first") && !report.wants("assemble/again")) return;
  const DeviceTriplets at = shuffled_triplets(a);
  const std::span rows(at.rows.data(), static_cast<std::size_t>(a.nnz()));
  const std::span cols(at.cols.data(), rows.size());
  Sparse j;
  const double first = time_once(
      [&] { j = Sparse(); }, [&] { j = Sparse::from_triplets(a.rows(), a.cols(), rows, cols, at.values); });
  require_equal("assemble", j, a);
  report.add("assemble/first", {{"lacuna", first}});
  const la::Assembler<double> plan(a.rows(), a.cols(), rows, cols);
  j = Sparse();
  const double again = time_repeated([&] { j = plan(at.values); });
  require_equal("assemble", j, a);
  report.add("assemble/again", {{"lacuna", again}});
}

}  // namespace

void sparse_cases(Report& report) {
  plus_dense_case(report, "plus-dense/row", Layout::row_major, Layout::row_major);
  plus_dense_case(report, "plus-dense/col", Layout::col_major, Layout::col_major);
  plus_dense_case(report, "plus-dense/mixed", Layout::col_major, Layout::row_major);
  const Sparse a = make_matrix<double>("3d27-100");
  sum_cases(report, a);
  slice_cases(report, a);
  transpose_case(report, "transpose/3d27", "3d27-100");
  transpose_case(report, "transpose/mesh", "mesh");
  assembly_cases(report, a);
}

}  // namespace bench
