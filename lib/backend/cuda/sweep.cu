// Several statements on vectors and Scalars as one kernel.
#include "backend/cuda/cell_steps.cuh"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/warp_total.cuh"

namespace lacuna::detail {
namespace {

constexpr int sweep_threads = 256;
constexpr int most_sweep_totals = decltype(Sweep::totals)::capacity;

/// A thread block's copy of what concerns the cells.
struct SweepCells {
  SweepStep steps[decltype(Sweep::steps)::capacity];
  CellStep quick_steps[decltype(Sweep::steps)::capacity];
  SweepCell places[decltype(Sweep::cells)::capacity];
  CellValue values[decltype(Sweep::cells)::capacity];
  SweepTotal totals[most_sweep_totals];

  __device__ char* memory() { return reinterpret_cast<char*>(values); }

  __device__ __forceinline__ void copy_from(const Sweep* program) {
    const int thread = threadIdx.x;
    const bool has_step = thread < program->first_on_vectors ||
                          (thread >= program->first_after && thread < program->steps.count);
    const bool has_cell = thread < program->cells.count;
    if (has_step) quick_steps[thread] = CellStep(steps[thread] = program->steps[thread]);
    if (thread < most_sweep_totals) totals[thread] = program->totals[thread];
    if (has_cell) places[thread] = program->cells[thread];
  }

  /// One warp calls these two.
  __device__ __noinline__ void run(int first, int end, SweepHistory history) {
    __builtin_assume(__isShared(this));
    run_cell_steps(steps, quick_steps, first, end, memory(), history);
  }

  __device__ __forceinline__ void store(int count, const Guard& guard) {
#pragma unroll 1
    for (int k = threadIdx.x % warp_lanes; k < count; k += warp_lanes) {
      store_cell(places[k], values[k]);
      if (places[k].is_written && places[k].address == guard.running && values[k].wide.re == 0)
        *guard.last_copy = guard.copy;
    }
  }
};

/// All threads call it with their parts of all totals. Warp k gets the thread block's part of total k.
template <class T>
__device__ __noinline__ Partial block_totals(const SweepTotal* totals, int count, const Partial* partials) {
  constexpr int warps = sweep_threads / warp_lanes;
  __shared__ Partial of_warps[most_sweep_totals][warps];
  const int warp = threadIdx.x / warp_lanes;
#pragma unroll 1
  for (int k = 0; k < count; ++k) {
    const Partial part = is_real_dot<T>(totals[k]) ? warp_total<1>({}, partials[k])
                                                   : warp_total<3>(totals[k].reduction(), partials[k]);
    if (threadIdx.x % warp_lanes == 0) of_warps[k][warp] = part;
  }
  __syncthreads();
  if (warp >= count) return {};
  const Partial part = of_warps[warp][threadIdx.x % warps];
  return is_real_dot<T>(totals[warp]) ? warp_total<1, warps>({}, part)
                                      : warp_total<3, warps>(totals[warp].reduction(), part);
}

/// The last thread block to get here has all the totals, and knows that the others have read the cells.
template <class T>
__device__ __forceinline__ void finish_sweep(const Sweep& program, Partial* partials, SweepCells& cells,
                                             const Scratch& scratch) {
  __shared__ bool is_last;
  const int count = program.totals.count;
  const int warp = threadIdx.x / warp_lanes;
  const bool leads = warp < count && threadIdx.x % warp_lanes == 0;
  const Partial own = block_totals<T>(cells.totals, count, partials);
  if (leads) scratch.partials[warp * gridDim.x + blockIdx.x] = own;
  __syncthreads();
  if (threadIdx.x == 0) is_last = arrives_last(scratch.arrivals, gridDim.x);
  __syncthreads();
  if (!is_last) return;
#pragma unroll 1
  for (int k = 0; k < count; ++k) {
    const Reduction reduction = program.totals[k].reduction();
    Partial total = reduction.identity();
#pragma unroll 4
    for (unsigned block = threadIdx.x; block < gridDim.x; block += sweep_threads) {
      const Partial& other = scratch.partials[k * gridDim.x + block];
      total = reduction.combine(total, {__ldcg(&other.first), __ldcg(&other.second), __ldcg(&other.third)});
    }
    partials[k] = total;
  }
  const Partial all = block_totals<T>(cells.totals, count, partials);
  if (leads) finish_total(cells.totals[warp], all, cells.memory());
  __syncthreads();
  if (threadIdx.x >= warp_lanes) return;
  cells.run(program.first_after, program.steps.count, program.history);
  cells.store(program.cells.count, scratch.guard);
}

/// On an H100, cg/2d5 takes 196 us with four doubles, and 208 with two. With six, pdhg/1500 takes 211,
/// against 183.
template <class T>
constexpr int sweep_batch = sizeof(T) > 8 ? 2 : 4;

template <class T, bool Reduces>
__global__ void LACUNA_LAUNCH_BOUNDS(sweep_threads, ComplexLike<T> ? 3 : 4)
    sweep_kernel(const __grid_constant__ Sweep program, const __grid_constant__ Scratch scratch,
                 bool writes_cells) {
  constexpr int tile = sweep_threads * sweep_batch<T>;
  __shared__ SweepCells cells;
  const Index tiles = ceil_div(program.size, tile);
  // Without a reduction it runs backwards: the cache holds the ends of the vectors from the pass before, and
  // a product after it wants their starts.
  const bool backwards = program.totals.count == 0;
  const bool has_ending = program.totals.count > 0 || program.first_after < program.steps.count;
  Partial partials[most_sweep_totals];
#pragma unroll 1
  for (int k = 0; k < program.totals.count; ++k) partials[k] = program.totals[k].reduction().identity();
  Partial first_partial = program.totals[0].reduction().identity();
  cells.copy_from(&program);
  begin_pass();
  const bool skips = scratch.guard.skips();
  if (static_cast<int>(threadIdx.x) < program.cells.count)
    load_cell(cells.places[threadIdx.x], cells.values[threadIdx.x]);
  if (skips) return;
  __syncthreads();
  if (program.first_on_vectors > 0) {
    if (threadIdx.x < warp_lanes) cells.run(0, program.first_on_vectors, program.history);
    __syncthreads();
  }
  // If the cells are final already, their arrivals needn't wait for the vectors' stores.
  if (writes_cells && !has_ending && threadIdx.x < warp_lanes &&
      __any_sync(whole_warp, threadIdx.x == 0 && arrives_last(scratch.arrivals, gridDim.x)))
    cells.store(program.cells.count, scratch.guard);
  for (Index unit = blockIdx.x; unit < tiles; unit += gridDim.x) {
    const Index start = (backwards ? tiles - 1 - unit : unit) * tile;
    const int count =
        static_cast<int>(lesser<Index>(program.size - start, tile)) - static_cast<int>(threadIdx.x);
    const VectorRun<sweep_threads> at{start + threadIdx.x, (count + sweep_threads - 1) / sweep_threads};
    if (at.count > 0)
      sweep_elements<T, sweep_batch<T>, Reduces>(program, at, cells.memory(), first_partial, partials);
  }
  if (Reduces) partials[0] = first_partial;
  if (has_ending) finish_sweep<T>(program, partials, cells, scratch);
}

}  // namespace

cudaError_t launch_sweep(const Sweep& program, const Launch& launch) {
  const bool writes_cells = std::any_of(program.cells.items, program.cells.items + program.cells.count,
                                        [](const SweepCell& cell) { return cell.is_written; });
  const auto start = [&]<class T, bool Reduces>() {
    constexpr auto kernel = sweep_kernel<T, Reduces>;
    const Index tiles = greater<Index>(ceil_div(program.size, sweep_threads * sweep_batch<T>), 1);
    // A thread block that has steps on cells takes many tiles to pay for them. Otherwise one is best: on an
    // H100, cg/2d5 takes 192 us, against 196.
    const bool only_streams =
        program.totals.count == 0 && program.first_after - program.first_on_vectors == program.steps.count;
    const Index blocks = only_streams ? lesser<Index>(tiles, 1 << 30)
                                      : lesser<Index>(resident_grid<kernel>(tiles, sweep_threads, launch),
                                                      Scratch::most_reducing_blocks / most_sweep_totals);
    return launch_pass<kernel>(static_cast<unsigned>(blocks), sweep_threads, launch, program, launch.scratch,
                               writes_cells);
  };
  // With its temporary in registers, pdhg/1500 takes 183 us on an H100, against 185.
  const bool has_temporary =
      std::any_of(program.steps.items + program.first_on_vectors, program.steps.items + program.first_after,
                  [](const SweepStep& step) { return step.result.in() == SweepOperand::In::temporary; });
  return dispatch(program.type, [&]<class T>(T) {
    return program.totals.count == 0 && has_temporary ? start.template operator()<T, ComplexLike<T>>()
                                                      : start.template operator()<T, true>();
  });
}

}  // namespace lacuna::detail
