// A whole loop as one cooperative kernel, for vectors so short that launches would take most of the time.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/sweep_steps.hpp"
#include "lacuna/kernels/combine.cuh"

namespace lacuna::detail {
namespace {

constexpr int most_resident_threads = 512;
constexpr int most_resident_warps = most_resident_threads / warp_lanes;

/// A number with the exchange's stamp beside each of its halves. Each 8 bytes arrive whole, so the receiver
/// needs no fence, which would empty the first-level cache that holds the matrix.
struct alignas(16) Letter {
  unsigned long long low;
  unsigned long long high;

  __device__ bool has(unsigned stamp) const { return low >> 32 == stamp && high >> 32 == stamp; }
  __device__ double number() const { return __hiloint2double(static_cast<int>(high), static_cast<int>(low)); }
};

/// With `Releases`, what the thread block wrote before its last barrier arrives first.
template <bool Releases>
__device__ __forceinline__ void post(Letter* box, double number, unsigned stamp) {
  const unsigned long long mark = static_cast<unsigned long long>(stamp) << 32;
  const unsigned long long low = mark | static_cast<unsigned>(__double2loint(number));
  const unsigned long long high = mark | static_cast<unsigned>(__double2hiint(number));
  if constexpr (Releases) {
    asm volatile("st.release.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(box), "l"(low), "l"(high) : "memory");
  } else {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(box), "l"(low), "l"(high) : "memory");
  }
}

__device__ __forceinline__ Letter look_into(const Letter* box) {
  Letter letter;
  asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(letter.low), "=l"(letter.high)
               : "l"(box)
               : "memory");
  return letter;
}

/// Every lane gets the total of the first `lanes`. Only a partial's first `Words` numbers count.
template <int Words>
__device__ __forceinline__ Partial warp_total(const Reduction& reduction, Partial partial,
                                              int lanes = warp_lanes) {
  const int lane = threadIdx.x % warp_lanes;
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    partial = reduction.combine(partial, {shuffle(partial.first, lane ^ distance),
                                          Words > 1 ? shuffle(partial.second, lane ^ distance) : 0,
                                          Words > 1 ? shuffle(partial.third, lane ^ distance) : 0});
  }
  return partial;
}

/// Where the thread blocks meet. Each exchange has a new stamp, and two sets of boxes take turns. A thread
/// block can't be two exchanges ahead of another, so no letter is overwritten before it is read.
struct Exchange {
  Letter* mail;
  unsigned stamp = 0;

  __device__ Letter* boxes(int total) const {
    return mail + ((stamp % 2) * ResidentLoop::most_combined + total) * 3 * gridDim.x;
  }

  /// A whole warp calls this with its thread block's part in lane 0. All blocks add the parts in the same
  /// order.
  template <int Words, bool Releases = false>
  __device__ __forceinline__ Partial of_all(const Reduction& reduction, const Partial& own, int total) const {
    if (gridDim.x == 1) return own;
    const unsigned lane = threadIdx.x % warp_lanes;
    Letter* first = boxes(total);
    if (lane == 0) {
      post<Releases>(first + blockIdx.x, own.first, stamp);
      if (Words > 1) post<false>(first + gridDim.x + blockIdx.x, own.second, stamp);
      if (Words > 1) post<false>(first + 2 * gridDim.x + blockIdx.x, own.third, stamp);
    }
    constexpr int batch = Words > 1 ? 2 : 5;
    Partial sum = reduction.identity();
    for (unsigned start = lane; start < gridDim.x; start += batch * warp_lanes) {
      Letter letters[batch][Words];
      for (bool has_all = false; !has_all;) {
        has_all = true;
#pragma unroll
        for (int n = 0; n < batch * Words; ++n) {
          const unsigned block = start + n / Words * warp_lanes;
          if (block < gridDim.x)
            letters[n / Words][n % Words] = look_into(first + n % Words * gridDim.x + block);
        }
#pragma unroll
        for (int n = 0; n < batch * Words; ++n) {
          if (start + n / Words * warp_lanes < gridDim.x)
            has_all = has_all && letters[n / Words][n % Words].has(stamp);
        }
      }
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        if (start + n * warp_lanes < gridDim.x)
          sum =
              reduction.combine(sum, {letters[n][0].number(), Words > 1 ? letters[n][Words / 2].number() : 0,
                                      Words > 1 ? letters[n][Words - 1].number() : 0});
      }
    }
    __syncwarp();
    return Releases ? sum : warp_total<Words>(reduction, sum);
  }

  /// Afterwards each thread can read through the second-level cache what any wrote before.
  __device__ __forceinline__ void barrier() {
    ++stamp;
    __syncthreads();
    if (threadIdx.x < warp_lanes) of_all<1, true>(Reduction{ReduceOp::sum}, {}, 0);
    __syncthreads();
  }
};

template <class T>
__device__ __forceinline__ bool has_one_word(const Reduction& reduction) {
  return reduction.op != ReduceOp::norm && (!ComplexLike<T> || reduction.op > ReduceOp::norm);
}

template <class V, class T>
__device__ __forceinline__ void multiply_share(const ResidentMatrix& matrix, const T* x, T* result,
                                               int first_row, int count) {
  constexpr int batch = sizeof(T) > 8 ? 4 : 8;
  const int lanes = matrix.lanes;
  const int member = threadIdx.x & (lanes - 1);
  const int shift = __ffs(lanes) - 1;
#pragma unroll 1
  for (int row = threadIdx.x >> shift; __any_sync(whole_warp, row < count); row += blockDim.x >> shift) {
    const int end = row < count ? static_cast<int>(matrix.csr.offsets[first_row + row + 1]) : 0;
    T sum{};
#pragma unroll 1
    for (int first = row < count ? static_cast<int>(matrix.csr.offsets[first_row + row]) + member : 0;
         first < end; first += batch * lanes) {
      T gathered[batch];
      V factors[batch];
#pragma unroll
      for (int n = 0; n < batch; ++n)
        gathered[n] =
            first + n * lanes < end ? load_published(x + matrix.csr.columns[first + n * lanes]) : T{};
#pragma unroll
      for (int n = 0; n < batch; ++n)
        factors[n] = first + n * lanes < end ? matrix.values.load<V>(first + n * lanes) : V{};
#pragma unroll
      for (int n = 0; n < batch; ++n) sum = multiply_add(factors[n], gathered[n], sum);
    }
    sum = group_sum(sum, lanes);
    if (row < count && member == 0) result[row] = sum;
  }
}

/// The first row and the number of rows that a thread block holds of a matrix and of its operand.
struct MatrixShare {
  int first_row;
  int first_col;
  int cols;
};

template <class T, bool Profiles = false>
__global__ void __launch_bounds__(most_resident_threads, 1)
    resident_kernel(const __grid_constant__ ResidentLoop program) {
  extern __shared__ __align__(16) char resident_memory[];
  __shared__ SweepStep steps[decltype(ResidentLoop::steps)::capacity + 1];
  __shared__ MatrixShare matrix_shares[decltype(ResidentLoop::matrices)::capacity];
  __shared__ Partial of_warps[ResidentLoop::most_combined][most_resident_warps];
  char* memory = resident_memory;
  auto* values = reinterpret_cast<CellValue*>(memory);
  const int thread = threadIdx.x;
  const int threads = blockDim.x;
  const int warp = thread / warp_lanes;
  const int lane = thread % warp_lanes;
  const auto share_of = [](Index size) { return Share(static_cast<int>(size), blockIdx.x, gridDim.x); };

  for (int k = thread; k <= program.steps.count; k += threads) {
    SweepStep step = program.steps[lesser(k, program.steps.count - 1)];
    if (step.action < SweepAction::combine) step.size = share_of(step.size).count;
    steps[k] = step;
  }
  for (int k = thread; k < program.cells.count; k += threads) load_cell(program.cells[k], values[k]);
  if (thread < program.matrices.count) {
    const CsrView& csr = program.matrices[thread].csr;
    matrix_shares[thread] = {share_of(csr.rows).first, share_of(csr.cols).first, share_of(csr.cols).count};
  }
  for (int k = 0; k < program.arrays.count; ++k)
    move_share<T>(program.arrays[k], false, memory, share_of(program.arrays[k].size), thread, threads);
  __syncthreads();

  Exchange exchange{static_cast<Letter*>(program.mail)};
  int pending = 0;  // Totals whose parts are in of_warps.
  SweepStep next = steps[0];
  __shared__ unsigned ticks[Profiles ? 257 : 1], visits[Profiles ? 257 : 1];  // TEMPORARY
  unsigned last_tick = 0, last_number = 256;                                  // TEMPORARY
  if (Profiles && thread == 0)
    for (int k = 0; k < 257; ++k) ticks[k] = visits[k] = 0;  // TEMPORARY
#pragma unroll 1
  for (int number = 0; number < program.steps.count;) {
    if (Profiles && thread == 0) {
      unsigned now = clock();
      atomicAdd(&ticks[last_number], now - last_tick);
      atomicAdd(&visits[last_number], 1);
      last_number = number;
      last_tick = now;
    }  // TEMPORARY
    const SweepStep step = next;
    next = steps[++number];
    if (step.follows_barrier != 0) __syncthreads();
    if (step.is_scalar != 0) {
      if (thread == 0) run_on_cells(step, memory, program.history);
    } else if (step.action < SweepAction::reduce) {
      run_on_share<T>(step, memory, step.size, thread, threads);
    } else if (step.action == SweepAction::reduce) {
      const Reduction reduction = program.totals[step.result.number()].reduction();
      const Partial own = reduce_share<T>(step, reduction, memory, step.size, thread, threads);
      const Partial total =
          has_one_word<T>(reduction) ? warp_total<1>(reduction, own) : warp_total<3>(reduction, own);
      if (lane == 0) of_warps[pending][warp] = total;
      ++pending;
    } else if (step.action == SweepAction::combine) {
      ++exchange.stamp;
      if (warp < pending) {
        const SweepTotal& total = program.totals[step.result.number() + warp];
        const Reduction reduction = total.reduction();
        const int warps = threads / warp_lanes;
        const Partial own = lane < warps ? of_warps[warp][lane] : reduction.identity();
        const Partial all = has_one_word<T>(reduction)
                                ? exchange.of_all<1>(reduction, warp_total<1>(reduction, own, warps), warp)
                                : exchange.of_all<3>(reduction, warp_total<3>(reduction, own, warps), warp);
        if (lane == 0) finish_total(total, all, memory);
      }
      pending = 0;
    } else if (step.action == SweepAction::product) {
      const ResidentMatrix& matrix = program.matrices[step.operands[1].number()];
      const MatrixShare own = matrix_shares[step.operands[1].number()];
      const T* x = static_cast<const T*>(matrix.x);
      if (x == nullptr) {
        T* published = static_cast<T*>(program.published) + exchange.stamp % 2 * program.published_size;
        const T* operand = &at_operand<T>(memory, step.operands[0]);
        for (int element = thread; element < own.cols; element += threads)
          published[own.first_col + element] = operand[element];
        exchange.barrier();
        x = published;
      }
      T* result = &at_operand<T>(memory, step.result);
      if (!ComplexLike<T> || !matrix.is_real) {
        multiply_share<T>(matrix, x, result, own.first_row, step.size);
      } else {
        multiply_share<RealPart<T>>(matrix, x, result, own.first_row, step.size);
      }
    } else if ((at_operand<double>(memory, step.operands[0]) != 0) ==
               (step.action == SweepAction::repeat_if)) {
      number = step.size;
      next = steps[number];
    }
  }

  if (Profiles && thread == 0 && blockIdx.x == 0 && visits[1] > 100)
    for (int k = 0; k < program.steps.count; ++k)
      printf("step %d action %d op %d scalar %d barrier %d: %d cycles x %d\n", k, int(steps[k].action),
             int(steps[k].op), int(steps[k].is_scalar), int(steps[k].follows_barrier),
             ticks[k] / max(visits[k], 1), visits[k]);  // TEMPORARY
  exchange.barrier();  // Another thread block may not have read the cells yet.
  for (int k = 0; k < program.arrays.count; ++k)
    move_share<T>(program.arrays[k], true, memory, share_of(program.arrays[k].size), thread, threads);
  for (int k = thread; k < program.cells.count && blockIdx.x == 0; k += threads)
    store_cell(program.cells[k], values[k]);
}

}  // namespace

cudaError_t launch_resident(const ResidentLoop& program, const Launch& launch) {
  return dispatch(program.type, [&]<class T>(T) {
    int device = 0;
    int most_bytes = 0;
    cudaFuncAttributes attributes{};
    cudaError_t status = cudaMemsetAsync(program.mail, 0, program.mail_bytes(), launch.stream);
    // The limit is the same for every loop, since threads may launch theirs at once.
    if (status == cudaSuccess) status = cudaGetDevice(&device);
    if (status == cudaSuccess)
      status = cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, resident_kernel<T>);
    if (status == cudaSuccess)
      status = cudaFuncSetAttribute(resident_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    most_bytes - static_cast<int>(attributes.sharedSizeBytes));
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
    cudaLaunchConfig_t config =
        launch_config(program.blocks, program.threads, program.shared_bytes, launch.stream);
    config.attrs = &together;
    config.numAttrs = program.blocks > 1 ? 1 : 0;
    if (tuning("PROFILE", 0) && std::same_as<T, double>)
      return cudaLaunchKernelEx(&config, resident_kernel<double, true>, program);  // TEMPORARY
    return status != cudaSuccess ? status : cudaLaunchKernelEx(&config, resident_kernel<T>, program);
  });
}

}  // namespace lacuna::detail
