#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/vendor/handles.hpp"
#include "base/message.hpp"
#include "dynamic/statements.hpp"
#include "spectra/dense_routines.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

struct Workspaces {
  void* on_gpu = nullptr;
  std::size_t gpu_bytes = 0;
  void* on_host = nullptr;
  std::size_t host_bytes = 0;
  int* info = nullptr;
};

/// Both callbacks take a handle and the workspaces, whose sizes the first sets. Waits.
template <class Measure, class Run>
void call(const char* name, Measure measure, Run run) {
  Device& device = current_device();
  const QueueLock lock(device);
  VendorHandles& handles = vendor_handles_of(current_backend());
  Workspaces work;
  const cusolverStatus_t measured = measure(handles.cusolver(0), work);
  // The arguments are valid, so only their size can be refused.
  if (measured == CUSOLVER_STATUS_INVALID_VALUE)
    fail<ShapeError>("the matrix is too large for ", name,
                     "; eigsh() and svds() find a few values of any size");
  check(measured, name);
  const BufferPtr on_gpu = device.allocate(static_cast<Index>(work.gpu_bytes), 1);
  std::vector<char> on_host(work.host_bytes);
  const Array<int> info = device.array<int>(1);
  work = {on_gpu->data(), work.gpu_bytes, on_host.data(), work.host_bytes, info.data()};
  ++device.counters.launches;
  handles.gpu().fork_join(1, [&](int stream) { check(run(handles.cusolver(stream), work), name); });
  if (const int status = device.read(info.data()); status != 0)
    throw ConvergenceError(text(name, " failed, with the status ", status), HUGE_VAL);
}

DensePtr by_columns(DType dtype, Index rows, Index cols) {
  return dense_allocated(current_device(), dtype, rows, cols, Layout::col_major);
}

template <class T, class Measure, class Run>
void form_q(const DenseState& q, const DenseState& factors, Measure measure, Run run) {
  const auto rows = static_cast<int>(q.rows);
  const auto cols = static_cast<int>(q.cols);
  T* data = static_cast<T*>(q.data);
  const T* tau = static_cast<const T*>(factors.data);
  int elements = 0;
  call(
      "cusolverDn's orgqr",
      [&](cusolverDnHandle_t handle, Workspaces& work) {
        const cusolverStatus_t status = measure(handle, rows, cols, cols, data, rows, tau, &elements);
        work.gpu_bytes = sizeof(T) * elements;
        return status;
      },
      [&](cusolverDnHandle_t handle, const Workspaces& work) {
        return run(handle, rows, cols, cols, data, rows, tau, static_cast<T*>(work.on_gpu), elements,
                   work.info);
      });
}

}  // namespace

Spectrum cusolver_eigh(const DensePtr& matrix) {
  const Index n = matrix->rows;
  const cudaDataType type = vendor_type(matrix->dtype);
  const DensePtr values = by_columns(DType::f64, n, 1);
  const auto with = [&](auto routine, cusolverDnHandle_t handle, auto... rest) {
    return routine(handle, nullptr, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_UPPER, n, type, matrix->data,
                   n, CUDA_R_64F, values->data, type, rest...);
  };
  call(
      "cusolverDnXsyevd",
      [&](cusolverDnHandle_t handle, Workspaces& work) {
        return with(cusolverDnXsyevd_bufferSize, handle, &work.gpu_bytes, &work.host_bytes);
      },
      [&](cusolverDnHandle_t handle, const Workspaces& work) {
        return with(cusolverDnXsyevd, handle, work.on_gpu, work.gpu_bytes, work.on_host, work.host_bytes,
                    work.info);
      });
  return {values, matrix};
}

Spectrum cusolver_svd(const DensePtr& matrix) {
  const Index m = matrix->rows;
  const Index n = matrix->cols;
  const cudaDataType type = vendor_type(matrix->dtype);
  const Spectrum found{by_columns(DType::f64, n, 1), by_columns(matrix->dtype, n, n),
                       by_columns(matrix->dtype, m, n)};
  const auto with = [&](auto routine, cusolverDnHandle_t handle, auto... rest) {
    return routine(handle, nullptr, 'S', 'S', m, n, type, matrix->data, m, CUDA_R_64F, found.values->data,
                   type, found.left->data, m, type, found.vectors->data, n, type, rest...);
  };
  call(
      "cusolverDnXgesvd",
      [&](cusolverDnHandle_t handle, Workspaces& work) {
        return with(cusolverDnXgesvd_bufferSize, handle, &work.gpu_bytes, &work.host_bytes);
      },
      [&](cusolverDnHandle_t handle, const Workspaces& work) {
        return with(cusolverDnXgesvd, handle, work.on_gpu, work.gpu_bytes, work.on_host, work.host_bytes,
                    work.info);
      });
  assign_to(found.vectors, adjoint({Kind::matrix, found.vectors}));
  return found;
}

std::pair<DensePtr, DensePtr> cusolver_qr(const DensePtr& matrix) {
  const Index m = matrix->rows;
  const Index n = matrix->cols;
  const Range thin{0, lesser(m, n), 1};
  if (m * thin.count > largest_dimension)
    fail<ShapeError>("qr: on a GPU, Q must have fewer than 2^31 elements");
  const cudaDataType type = vendor_type(matrix->dtype);
  const DensePtr factors = by_columns(matrix->dtype, thin.count, 1);
  const auto with = [&](auto routine, cusolverDnHandle_t handle, auto... rest) {
    return routine(handle, nullptr, m, n, type, matrix->data, m, type, factors->data, type, rest...);
  };
  call(
      "cusolverDnXgeqrf",
      [&](cusolverDnHandle_t handle, Workspaces& work) {
        return with(cusolverDnXgeqrf_bufferSize, handle, &work.gpu_bytes, &work.host_bytes);
      },
      [&](cusolverDnHandle_t handle, const Workspaces& work) {
        return with(cusolverDnXgeqrf, handle, work.on_gpu, work.gpu_bytes, work.on_host, work.host_bytes,
                    work.info);
      });
  const DensePtr r = by_columns(matrix->dtype, thin.count, n);
  assign_to(r, triu({Kind::matrix, std::make_shared<DenseState>(part_of(*matrix, thin, {0, n, 1}))}));
  const auto q = std::make_shared<DenseState>(part_of(*matrix, {0, m, 1}, thin));
  if (is_complex(matrix->dtype)) {
    form_q<cuDoubleComplex>(*q, *factors, cusolverDnZungqr_bufferSize, cusolverDnZungqr);
  } else {
    form_q<double>(*q, *factors, cusolverDnDorgqr_bufferSize, cusolverDnDorgqr);
  }
  return {q, r};
}

}  // namespace lacuna::detail
