// cuSOLVER's dense LU and Cholesky.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/vendor/handles.hpp"
#include "solve/direct/factoriser.hpp"

namespace lacuna::detail {
namespace {

class DenseOnGpu final : public Factors {
 public:
  DenseOnGpu(const SparsePtr& matrix, bool is_cholesky)
      : is_cholesky_(is_cholesky),
        size_(matrix->rows),
        type_(vendor_type(matrix->dtype())),
        values_(dense_copy(matrix)),
        swaps_(current_device().array<std::int64_t>(size_)),
        info_(current_device().array<int>(1)) {
    description = "cuSOLVER factored it on the GPU, in double precision, as a dense matrix";
  }

  bool factor() {
    void* a = values_->data;
    std::size_t on_gpu = 0;
    std::size_t on_host = 0;
    call("cusolverDn's workspace", [&](cusolverDnHandle_t handle) {
      return is_cholesky_ ? cusolverDnXpotrf_bufferSize(handle, nullptr, triangle, size_, type_, a, size_,
                                                        type_, &on_gpu, &on_host)
                          : cusolverDnXgetrf_bufferSize(handle, nullptr, size_, size_, type_, a, size_, type_,
                                                        &on_gpu, &on_host);
    });
    const BufferPtr workspace = current_device().allocate(static_cast<Index>(on_gpu), 1);
    // cuSOLVER asks for as many bytes as the matrix has but touches few, so they aren't initialised.
    const auto host_workspace = std::make_unique_for_overwrite<char[]>(on_host);  // NOLINT(*-c-arrays)
    call(is_cholesky_ ? "cusolverDnXpotrf" : "cusolverDnXgetrf", [&](cusolverDnHandle_t handle) {
      return is_cholesky_
                 ? cusolverDnXpotrf(handle, nullptr, triangle, size_, type_, a, size_, type_,
                                    workspace->data(), on_gpu, host_workspace.get(), on_host, info_.data())
                 : cusolverDnXgetrf(handle, nullptr, size_, size_, type_, a, size_, swaps_.data(), type_,
                                    workspace->data(), on_gpu, host_workspace.get(), on_host, info_.data());
    });
    return current_device().read(info_.data()) == 0;
  }

  void solve(const DenseState& b, const DenseState& x, bool is_adjoint) override {
    const cublasOperation_t adjoint = is_complex(b.dtype) ? CUBLAS_OP_C : CUBLAS_OP_T;
    current_device().copy(x.data, b.data, b.rows * b.cols * size_of(b.dtype));
    call(is_cholesky_ ? "cusolverDnXpotrs" : "cusolverDnXgetrs", [&](cusolverDnHandle_t handle) {
      return is_cholesky_
                 ? cusolverDnXpotrs(handle, nullptr, triangle, size_, x.cols, type_, values_->data, size_,
                                    type_, x.data, size_, info_.data())
                 : cusolverDnXgetrs(handle, nullptr, is_adjoint ? adjoint : CUBLAS_OP_N, size_, x.cols, type_,
                                    values_->data, size_, swaps_.data(), type_, x.data, size_, info_.data());
    });
  }

  double log_determinant() override {
    DenseState diagonal = *values_;
    diagonal.cols = 1;
    diagonal.row_stride = size_ + 1;
    return (is_cholesky_ ? 2 : 1) * log_of_product(AnyVector(std::make_shared<DenseState>(diagonal)));
  }

 private:
  static constexpr cublasFillMode_t triangle = CUBLAS_FILL_MODE_LOWER;

  template <class Routine>
  static void call(const char* name, Routine routine) {
    VendorHandles& handles = vendor_handles_of(current_backend());
    ++handles.gpu().counters.launches;
    handles.gpu().fork_join(1, [&](int stream) { check(routine(handles.cusolver(stream)), name); });
  }

  bool is_cholesky_;
  Index size_;
  cudaDataType type_;
  DensePtr values_;
  Array<std::int64_t> swaps_;
  Array<int> info_;
};

FactorsPtr cusolver_factors(const FactorJob& job) {
  auto factors = std::make_unique<DenseOnGpu>(job.matrix, job.symmetry == Symmetry::definite);
  return factors->factor() ? std::move(factors) : nullptr;
}

constexpr std::array cusolver_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                       FactorVariant{Pivoting::partial, Symmetry::none}};

}  // namespace

constinit const Factoriser cusolver_factoriser{
    .factor = cusolver_factors,
    .is_on_host = false,
    .is_dense = true,
    .variants = cusolver_variants,
    .costs = {.operations_per_second = 1e13},  // On an H100.
    .is_available = [] { return current_device().is_cuda(); },
};

}  // namespace lacuna::detail
