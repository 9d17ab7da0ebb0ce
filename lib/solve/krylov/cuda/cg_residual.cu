// CG's update of the residual, with a diagonal preconditioner and the scalar steps around it, as one kernel.
// On an H100 that saves about 6 of the 200 microseconds of an iteration on 4 million rows.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/launch.cuh"
#include "solve/krylov/cg_kernels.hpp"

namespace lacuna::detail {
namespace {

constexpr int threads = 256;
template <class T>
constexpr int batch = sizeof(T) > 8 ? 2 : 4;

/// The reduction's two parts are the residual's squared norm, and its product with z.
template <class T, bool FeedsCore>
__global__ void __launch_bounds__(threads)
    residual_kernel(const __grid_constant__ CgState job, Index rows, Reduction sums, Scratch scratch) {
  const T* q = static_cast<const T*>(job.q);
  using Scale = std::conditional_t<FeedsCore, float, T>;
  using Z = std::conditional_t<!FeedsCore, T, std::conditional_t<ComplexLike<T>, Complex<float>, float>>;
  const auto* diagonal = static_cast<const Scale*>(job.diagonal);
  T* r = static_cast<T*>(job.r);
  begin_pass();
  const auto alpha = static_cast<RealPart<T>>(job.scalars->next_alpha());
  Partial partial{};
  for (Index first = Index{blockIdx.x} * threads * batch<T> + threadIdx.x; first < rows;
       first += Index{gridDim.x} * threads * batch<T>) {
    T residuals[batch<T>];
    T scales[batch<T>];
#pragma unroll
    for (int n = 0; n < batch<T>; ++n) {
      const Index i = first + n * threads;
      residuals[n] = (i < rows ? r[i] : T{}) - alpha * (i < rows ? q[i] : T{});
      scales[n] = diagonal != nullptr && i < rows ? convert<T>(diagonal[i]) : convert<T>(1);
    }
#pragma unroll
    for (int n = 0; n < batch<T>; ++n) {
      const Index i = first + n * threads;
      if (i >= rows) break;
      const T z = scales[n] * residuals[n];
      r[i] = residuals[n];
      if (diagonal != nullptr) static_cast<Z*>(job.z)[i] = convert<Z>(z);
      partial.first += real_dot(residuals[n], residuals[n]);
      partial.second += real_dot(residuals[n], z);
    }
  }
  if (!reduce_grid(sums, partial, scratch, 0)) return;
  CgScalars& s = *job.scalars;
  s.after_product();
  FeedsCore ? s.record(std::sqrt(s.norm.re)) : s.after_sums(s.norm.re, s.norm.im);
}

cudaError_t launch_cg_residual(const CgState& job, Index rows, DType dtype, const Launch& launch) {
  // Each thread block pays to combine its sums, so it takes a few batches.
  constexpr int batches = 4;
  const Sink sink{{}, {ReduceOp::sum, DType::c128, false, &job.scalars->norm}};
  return dispatch(dtype, [&]<class T>(T) {
    const auto start = [&]<bool FeedsCore>(std::bool_constant<FeedsCore>) {
      return launch_pass<residual_kernel<T, FeedsCore>>(
          grid_size<residual_kernel<T, FeedsCore>>(ceil_div(rows, batches * threads * batch<T>), threads,
                                                   sink, launch),
          threads, launch, job, rows, sink.reduction, launch.scratch);
    };
    return job.feeds_core ? start(std::true_type()) : start(std::false_type());
  });
}

}  // namespace

Task cg_residual(Backend& backend, const CgState& job, Index rows, DType dtype) {
  if (!backend.device().is_cuda()) return {};
  const Workspace workspace = backend.passes().workspace_for({dtype, {}, {{}, {ReduceOp::sum}}, {}});
  return [=, &gpu = static_cast<CudaDevice&>(backend.device())] {
    launch_on(gpu, "launching CG", workspace.scratch,
              [&](const Launch& launch) { return launch_cg_residual(job, rows, dtype, launch); });
  };
}

}  // namespace lacuna::detail
