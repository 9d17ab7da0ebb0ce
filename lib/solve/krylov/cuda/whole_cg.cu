// CG as one cooperative kernel, for systems so small that launches would take most of the time.
#include <cooperative_groups.h>

#include "device/cuda/status.hpp"
#include "lacuna/kernels/combine.cuh"
#include "solve/krylov/cg_kernels.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

constexpr int threads = 512;

struct GridMemory {
  void* other_p;
  double2* partials;  // Two sets, which take turns.
  int lanes;          // To a row.
};

/// Every thread gets the same sums. It is also the barrier that publishes the vectors.
__device__ double2 grid_sums(double2 own, double2* partials) {
  __shared__ double2 of_warp[threads / warp_lanes];
  __shared__ double2 total;
  const int lane = threadIdx.x % warp_lanes;
  const auto add_up = [](double2 value) { return double2{group_sum(value.x), group_sum(value.y)}; };
  own = add_up(own);
  if (lane == 0) of_warp[threadIdx.x / warp_lanes] = own;
  __syncthreads();
  if (threadIdx.x < warp_lanes) {
    own = add_up(lane < threads / warp_lanes ? of_warp[lane] : double2{});
    if (lane == 0) partials[blockIdx.x] = own;
  }
  cooperative_groups::this_grid().sync();
  if (threadIdx.x < warp_lanes) {
    own = {};
#pragma unroll 5
    for (unsigned block = lane; block < gridDim.x; block += warp_lanes) {
      const double2 part = __ldcg(partials + block);
      own = {own.x + part.x, own.y + part.y};
    }
    own = add_up(own);
    if (lane == 0) total = own;
  }
  __syncthreads();
  return total;
}

/// The product forms each p = z + beta * p that it reads, which saves a barrier.
template <class T>
__global__ void __launch_bounds__(threads) cg_kernel(const __grid_constant__ CgState job, GridMemory space) {
  using R = RealPart<T>;
  const T* values = static_cast<const T*>(job.values);
  const T* diagonal = static_cast<const T*>(job.diagonal);
  T* x = static_cast<T*>(job.x);
  T* r = static_cast<T*>(job.r);
  T* z = static_cast<T*>(job.z);
  T* q = static_cast<T*>(job.q);
  T* p = static_cast<T*>(job.p);
  T* next_p = static_cast<T*>(space.other_p);
  const int rows = static_cast<int>(job.csr.rows);
  const int thread = blockIdx.x * threads + threadIdx.x;
  const int member = thread % space.lanes;
  const int first_row = thread / space.lanes;
  const int row_step = gridDim.x * threads / space.lanes;
  CgScalars s = *job.scalars;
  if (thread != 0) s.history = nullptr;

  Index done = 0;
  for (; done < Control::history_size && s.is_running(); ++done) {
    const auto beta = static_cast<R>(s.beta);
    // A launch starts and ends with p up to date.
    const T* base = done == 0 ? p : z;
    const auto direction = [&](int i) { return base[i] + (done == 0 ? R{} : beta) * p[i]; };
    double2 sums{};
    for (int row = first_row; __any_sync(whole_warp, row < rows); row += row_step) {
      const int end = row < rows ? static_cast<int>(job.csr.offsets[row + 1]) : 0;
      const T own = row < rows ? direction(row) : T{};
      T sum{};
      constexpr int batch = sizeof(T) > 8 ? 4 : 8;
      for (int first = row < rows ? static_cast<int>(job.csr.offsets[row]) + member : 0; first < end;
           first += batch * space.lanes) {
        T factors[batch];
        T gathered[batch];
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          const int entry = first + n * space.lanes;
          factors[n] = entry < end ? values[entry] : T{};
          gathered[n] = direction(job.csr.columns[entry < end ? entry : first]);
        }
#pragma unroll
        for (int n = 0; n < batch; ++n) sum = multiply_add(factors[n], gathered[n], sum);
      }
      sum = group_sum(sum, space.lanes);
      if (row >= rows || member != 0) continue;
      next_p[row] = own;
      q[row] = sum;
      sums.x += real_dot(own, sum);
    }
    s.curvature.re = grid_sums(sums, space.partials).x;
    s.after_product();
    T* const older = p;
    p = next_p;
    next_p = older;

    const auto alpha = static_cast<R>(s.alpha);
    sums = {};
    for (int row = first_row; row < rows && member == 0; row += row_step) {
      const T solution = x[row] + alpha * p[row];
      const T residual = r[row] - alpha * q[row];
      const T preconditioned = diagonal != nullptr ? diagonal[row] * residual : residual;
      x[row] = solution;
      r[row] = residual;
      if (diagonal != nullptr) z[row] = preconditioned;
      sums = {sums.x + real_dot(residual, residual), sums.y + real_dot(residual, preconditioned)};
    }
    sums = grid_sums(sums, space.partials + gridDim.x);
    s.after_sums(sums.x, sums.y);
  }
  if (done == 0) return;
  for (int row = first_row; row < rows && member == 0; row += row_step)
    static_cast<T*>(job.p)[row] = z[row] + static_cast<R>(s.beta) * p[row];
  if (thread == 0) *job.scalars = s;
}

}  // namespace

Task whole_cg(Device& device, const CgState& job, DType dtype) {
  // On an H100, an iteration on a 5-point grid of 480^2 takes 14 microseconds so, and one of 520^2 takes 27
  // as a graph.
  constexpr Index most_entries = 2'000'000;
  constexpr Index entries_per_lane = 8;
  const CsrView& csr = job.csr;
  if (!device.is_cuda() || csr.rows == 0 || csr.nnz + csr.rows > most_entries) return {};
  int lanes = 1;
  while (lanes < warp_lanes && csr.nnz > entries_per_lane * lanes * csr.rows) lanes *= 2;
  int is_supported = 0;
  check(cudaDeviceGetAttribute(&is_supported, cudaDevAttrCooperativeLaunch, device.ordinal()),
        "describing the GPU");
  if (is_supported == 0 || has_row_beyond(device, csr, 8 * entries_per_lane * lanes)) return {};
  const auto blocks = static_cast<unsigned>(
      lesser<Index>(ceil_div(csr.rows * lanes, threads), device.info().multiprocessors));
  const BufferPtr other_p = device.allocate(csr.rows, size_of(dtype));
  const auto partials = device.array<double2>(2 * blocks);
  const void* function =
      dispatch(dtype, []<class T>(T) { return reinterpret_cast<const void*>(cg_kernel<T>); });
  return [=, &device] {
    CgState arguments = job;
    GridMemory space{other_p->data(), partials.data(), lanes};
    std::array<void*, 2> addresses{&arguments, &space};
    ++device.counters.launches;
    check(cudaLaunchCooperativeKernel(function, blocks, threads, addresses.data(), 0, device.stream()),
          "launching CG");
  };
}

}  // namespace lacuna::detail
