// Several statements on vectors and Scalars as one kernel.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/sweep_steps.hpp"
#include "lacuna/kernels/combine.cuh"

namespace lacuna::detail {
namespace {

constexpr int sweep_threads = 256;
constexpr int most_sweep_totals = decltype(Sweep::totals)::capacity;

__device__ __noinline__ void run_steps_on_cells(const Sweep& program, int first, int end, char* cells) {
#pragma unroll 1
  for (; first < end; ++first) run_on_cells(program.steps[first], cells, program.history);
}

/// Starts to fetch a tile of each vector. The steps would otherwise wait for one after another.
__device__ __forceinline__ void prefetch_tile(const Sweep& program, Index start, int count) {
#pragma unroll 1
  for (int k = 0; k < program.arrays.count; ++k) {
    const SweepArray& array = program.arrays[k];
    const int bytes = static_cast<int>(size_of(array.dtype));
    const int offset = 32 * threadIdx.x;
    if (array.is_read && array.stride == 1 && offset < count * bytes)
      prefetch(static_cast<const char*>(array.data) + start * bytes + offset);
  }
}

/// The last thread block to get here has all the totals, and knows that the others have read the cells.
__device__ __noinline__ void finish_sweep(const Sweep& program, const Partial* partials, CellValue* values,
                                          const Scratch& scratch) {
  __shared__ bool is_last;
  auto* cells = reinterpret_cast<char*>(values);
#pragma unroll 1
  for (int k = 0; k < program.totals.count; ++k) {
    const Partial own = reduce_block(program.totals[k].reduction(), partials[k]);
    if (threadIdx.x == 0) scratch.partials[k * gridDim.x + blockIdx.x] = own;
    __syncthreads();
  }
  if (threadIdx.x == 0) is_last = arrives_last(scratch.arrivals, gridDim.x);
  __syncthreads();
  if (!is_last) return;
#pragma unroll 1
  for (int k = 0; k < program.totals.count; ++k) {
    const Reduction reduction = program.totals[k].reduction();
    Partial total = reduction.identity();
#pragma unroll 4
    for (unsigned block = threadIdx.x; block < gridDim.x; block += sweep_threads) {
      const Partial& other = scratch.partials[k * gridDim.x + block];
      total = reduction.combine(total, {__ldcg(&other.first), __ldcg(&other.second), __ldcg(&other.third)});
    }
    total = reduce_block(reduction, total);
    if (threadIdx.x == 0) finish_total(program.totals[k], total, cells);
    __syncthreads();
  }
  if (threadIdx.x == 0) run_steps_on_cells(program, program.first_after, program.steps.count, cells);
  __syncthreads();
  if (static_cast<int>(threadIdx.x) >= program.cells.count) return;
  const SweepCell& cell = program.cells[threadIdx.x];
  store_cell(cell, values[threadIdx.x]);
  const Guard& guard = scratch.guard;
  if (cell.is_written && cell.address == guard.running && values[threadIdx.x].wide.re == 0)
    *guard.last_copy = guard.copy;
}

template <class T>
constexpr int sweep_batch = sizeof(T) > 8 ? 2 : 4;

template <class T>
__global__ void LACUNA_LAUNCH_BOUNDS(sweep_threads, ComplexLike<T> ? 3 : 4)
    sweep_kernel(const __grid_constant__ Sweep program, const __grid_constant__ Scratch scratch,
                 bool writes_cells, int tune) {
  constexpr int tile = sweep_threads * sweep_batch<T>;
  __shared__ CellValue values[decltype(Sweep::cells)::capacity];
  auto* cells = reinterpret_cast<char*>(values);
  const Index tiles = ceil_div(program.size, tile);
  // Without a reduction it runs backwards: the cache holds the ends of the vectors from the pass before, and
  // a product after it wants their starts.
  const bool backwards = (tune & 2) != 0   ? program.totals.count != 0
                         : (tune & 4) != 0 ? true
                                           : program.totals.count == 0;
  const auto start_of = [&](Index unit) { return (backwards ? tiles - 1 - unit : unit) * tile; };
  const auto count_from = [&](Index start) {
    return static_cast<int>(lesser<Index>(program.size - start, tile));
  };
  Partial partials[most_sweep_totals];
#pragma unroll 1
  for (int k = 0; k < program.totals.count; ++k) partials[k] = program.totals[k].reduction().identity();
  begin_pass();
  if (scratch.guard.skips()) return;

  if (static_cast<int>(threadIdx.x) < program.cells.count)
    load_cell(program.cells[threadIdx.x], values[threadIdx.x]);
  if (blockIdx.x < tiles) prefetch_tile(program, start_of(blockIdx.x), count_from(start_of(blockIdx.x)));
  __syncthreads();
  if (program.first_on_vectors > 0) {
    if (threadIdx.x == 0) run_steps_on_cells(program, 0, program.first_on_vectors, cells);
    __syncthreads();
  }
  for (Index unit = blockIdx.x; unit < tiles; unit += gridDim.x) {
    const Index start = start_of(unit);
    const Index ahead = (tune & 8) != 0 ? unit : unit + gridDim.x;
    if ((tune & 1) == 0 && ahead < tiles)
      prefetch_tile(program, start_of(ahead), count_from(start_of(ahead)));
    const VectorRun<sweep_threads> at{
        start + threadIdx.x,
        (count_from(start) - static_cast<int>(threadIdx.x) + sweep_threads - 1) / sweep_threads};
    if (at.count > 0) sweep_elements<T, sweep_batch<T>>(program, at, cells, partials);
  }
  if (writes_cells) finish_sweep(program, partials, values, scratch);
}

}  // namespace

cudaError_t launch_sweep(const Sweep& program, const Launch& launch) {
  const bool writes_cells = program.first_after < program.steps.count ||
                            std::any_of(program.cells.items, program.cells.items + program.cells.count,
                                        [](const SweepCell& cell) { return cell.is_written; });
  return dispatch(program.type, [&]<class T>(T) {
    const unsigned blocks = lesser<unsigned>(
        resident_grid<sweep_kernel<T>>(ceil_div(program.size, sweep_threads * sweep_batch<T>), sweep_threads,
                                       launch, tuning("WAVES", 1)),
        Scratch::most_reducing_blocks / most_sweep_totals);
    return launch_pass<sweep_kernel<T>>(blocks, sweep_threads, launch, program, launch.scratch, writes_cells,
                                        tuning("SWEEP", 0));
  });
}

}  // namespace lacuna::detail
