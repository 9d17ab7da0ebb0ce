#pragma once

#include "backend/cuda/warp_total.cuh"

// How the thread blocks of a resident loop meet: through global memory, or in a cluster through each other's
// shared memory.
namespace lacuna::detail {

/// The same address in the shared memory of another thread block of this cluster. Without clusters, the only
/// block is this one.
__device__ __forceinline__ unsigned in_block(unsigned address, [[maybe_unused]] unsigned block) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
#endif
  return address;
}

#if __CUDA_ARCH__ >= 900
#define LACUNA_CLUSTER_MEMORY "shared::cluster"
#else
#define LACUNA_CLUSTER_MEMORY "shared"
#endif

template <class T>
__device__ __forceinline__ T load_from_cluster(unsigned address) {
  T value;
  if constexpr (ComplexLike<T>) {
    value = {load_from_cluster<RealPart<T>>(address),
             load_from_cluster<RealPart<T>>(address + sizeof(T) / 2)};
  } else if constexpr (std::same_as<T, double>) {
    asm volatile("ld." LACUNA_CLUSTER_MEMORY ".f64 %0, [%1];" : "=d"(value) : "r"(address));
  } else {
    asm volatile("ld." LACUNA_CLUSTER_MEMORY ".f32 %0, [%1];" : "=f"(value) : "r"(address));
  }
  return value;
}

/// A number with the exchange's stamp beside each of its halves. Each 8 bytes arrive whole, so the receiver
/// needs no fence, which would empty the first-level cache that holds the matrix.
struct alignas(16) Letter {
  unsigned long long low;
  unsigned long long high;

  __device__ bool has(unsigned stamp) const { return low >> 32 == stamp && high >> 32 == stamp; }
  __device__ double number() const { return __hiloint2double(static_cast<int>(high), static_cast<int>(low)); }

  __device__ static Letter of(double number, unsigned stamp) {
    const unsigned long long mark = static_cast<unsigned long long>(stamp) << 32;
    return {mark | static_cast<unsigned>(__double2loint(number)),
            mark | static_cast<unsigned>(__double2hiint(number))};
  }

  /// With `Releases`, what the thread block wrote to global memory before its last barrier arrives first.
  template <bool Releases = false>
  __device__ __forceinline__ void post(Letter* box) const {
    if constexpr (Releases) {
      asm volatile("st.release.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(box), "l"(low), "l"(high) : "memory");
    } else {
      asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(box), "l"(low), "l"(high) : "memory");
    }
  }

  __device__ __forceinline__ void read(const Letter* box) {
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(low), "=l"(high)
                 : "l"(box)
                 : "memory");
  }
};

/// In a cluster, a thread block's boxes for one total. A barrier counts the bytes that arrive.
struct Inbox {
  unsigned long long arrivals;
  double numbers[3][ResidentLoop::most_in_cluster];
};

/// Each exchange has a new stamp, and two sets of boxes take turns. A thread block can't be two exchanges
/// ahead of another, so no letter is overwritten before it is read.
class Exchange {
 public:
  /// All threads call it. Without `mail`, the grid is one cluster, and each thread block has boxes of its
  /// own.
  __device__ explicit Exchange(void* mail) : mail_(static_cast<Letter*>(mail)) {
    __shared__ Inbox inboxes[2 * ResidentLoop::most_combined];
    if (!is_cluster() || gridDim.x == 1) return;
    here_ = static_cast<unsigned>(__cvta_generic_to_shared(inboxes));
    const unsigned other = lesser(threadIdx.x % warp_lanes, gridDim.x - 1);
    there_ = in_block(here_, other);
    outgoing_ = there_ + offsetof(Inbox, numbers) + blockIdx.x * sizeof(double);
    incoming_ = here_ + offsetof(Inbox, numbers) + other * sizeof(double);
    asm volatile("" : "+r"(here_), "+r"(there_), "+r"(outgoing_), "+r"(incoming_), "+r"(has_partner_));
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < 2 * ResidentLoop::most_combined)
      asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
                       here_ + threadIdx.x * inbox_bytes)
                   : "memory");
#endif
    cluster_barrier();
  }

  __device__ bool is_cluster() const { return mail_ == nullptr; }
  __device__ unsigned turn() const { return stamp_ % 2; }

  /// All threads call it before each exchange of totals.
  __device__ void begin() { ++stamp_; }

  /// A whole warp calls this, with its thread block's part in each lane. All blocks add the parts in the same
  /// order, into lane 0.
  template <int Words>
  __device__ __forceinline__ Partial of_all(const Reduction& reduction, const Partial& own, int total) {
    if (gridDim.x == 1) return own;
    double parts[] = {own.first, own.second, own.third};
    if (is_cluster()) {
      swap_with_partners<Words>(parts, total);
      const Partial theirs{parts[0], parts[Words / 2], parts[Words - 1]};
      return warp_total<Words, cluster>(reduction, has_partner_ != 0 ? theirs
                                                   : Words == 1      ? Partial{}
                                                                     : reduction.identity());
    }
    Letter* first = mail_ + row_of(total, 0) * gridDim.x;
#pragma unroll
    for (int n = 0; n < Words; ++n) {
      if (threadIdx.x % warp_lanes == 0)
        Letter::of(parts[n], stamp_).post(first + n * gridDim.x + blockIdx.x);
    }
    return warp_total<Words>(reduction, collect<Words, (Words > 1 ? 2 : 5)>(reduction, first));
  }

  /// Afterwards each thread can read what any wrote before: in a cluster to shared memory, and otherwise to
  /// global memory.
  __device__ __forceinline__ void barrier() {
    ++stamp_;
    __syncthreads();
    if (gridDim.x == 1) return;
    if (threadIdx.x < warp_lanes && is_cluster()) {
      double nothing = 0;
      swap_with_partners<1>(&nothing, 0);
    } else if (threadIdx.x < warp_lanes) {
      Letter* first = mail_ + row_of(0, 0) * gridDim.x;
      if (threadIdx.x == 0) Letter::of(0, stamp_).post<true>(first + blockIdx.x);
      collect<1, 5>({}, first);
    }
    __syncthreads();
  }

  /// The last barrier. No thread block of a cluster may end while another can still reach its shared memory.
  __device__ void finish() { is_cluster() && gridDim.x > 1 ? cluster_barrier() : barrier(); }

 private:
  /// The hardware's, which empties the first-level cache.
  __device__ static void cluster_barrier() {
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#endif
  }

  static constexpr unsigned cluster = ResidentLoop::most_in_cluster;
  static constexpr unsigned inbox_bytes = sizeof(Inbox);
  static constexpr unsigned row_bytes = cluster * sizeof(double);

  /// A row of boxes has one for each thread block.
  __device__ unsigned row_of(int total, int word) const {
    return (turn() * ResidentLoop::most_combined + total) * 3 + word;
  }

  /// Each lane sends its numbers to one thread block, and gets that block's. A total is always the same
  /// warp's.
  template <int Words>
  __device__ __forceinline__ void swap_with_partners([[maybe_unused]] double* numbers,
                                                     [[maybe_unused]] int total) {
#if __CUDA_ARCH__ >= 900
    const unsigned inbox = (turn() * ResidentLoop::most_combined + total) * inbox_bytes;
#pragma unroll
    for (int n = 0; n < Words; ++n) {
      if (has_partner_ != 0)
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(
                         outgoing_ + inbox + n * row_bytes),
                     "d"(numbers[n]), "r"(there_ + inbox)
                     : "memory");
    }
    if (threadIdx.x % warp_lanes == 0)
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(here_ + inbox),
                   "r"(gridDim.x * Words * unsigned{sizeof(double)})
                   : "memory");
    for (unsigned has_all = 0; has_all == 0;)
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(has_all)
                   : "r"(here_ + inbox), "r"(phases_ >> turn() & 1)
                   : "memory");
    phases_ ^= 1U << turn();
#pragma unroll
    for (int n = 0; n < Words; ++n)
      asm volatile("ld.shared.f64 %0, [%1];" : "=d"(numbers[n]) : "r"(incoming_ + inbox + n * row_bytes));
    __syncwarp();
#endif
  }

  /// Each lane waits for the letters of `Batch` thread blocks at a time, and adds them up.
  template <int Words, int Batch>
  __device__ __forceinline__ Partial collect(const Reduction& reduction, const Letter* first) const {
    Partial sum = Words == 1 ? Partial{} : reduction.identity();
#pragma unroll 1
    for (unsigned start = threadIdx.x % warp_lanes; start < gridDim.x; start += Batch * warp_lanes) {
      Letter letters[Batch][Words];
      const auto exists = [&](int n) { return n == 0 || start + n * warp_lanes < gridDim.x; };
      for (bool has_all = false; !has_all;) {
        has_all = true;
#pragma unroll
        for (int n = 0; n < Batch * Words; ++n) {
          if (exists(n / Words))
            letters[n / Words][n % Words].read(first + n % Words * gridDim.x + start +
                                               n / Words * warp_lanes);
        }
#pragma unroll
        for (int n = 0; n < Batch * Words; ++n)
          has_all &= !exists(n / Words) || letters[n / Words][n % Words].has(stamp_);
      }
#pragma unroll
      for (int n = 0; n < Batch; ++n) {
        if constexpr (Words == 1) {
          sum.first += exists(n) ? letters[n][0].number() : 0;
        } else if (exists(n)) {
          sum = reduction.combine(sum,
                                  {letters[n][0].number(), letters[n][1].number(), letters[n][2].number()});
        }
      }
    }
    __syncwarp();
    return sum;
  }

  Letter* mail_;
  // In a cluster, each of the first lanes writes to one thread block, and reads from it.
  unsigned has_partner_ = threadIdx.x % warp_lanes < gridDim.x;
  unsigned here_ = 0;  // The addresses of the inboxes, and of this lane's boxes in them.
  unsigned there_ = 0;
  unsigned incoming_ = 0;
  unsigned outgoing_ = 0;
  unsigned phases_ = 0;  // Of this warp's two inboxes.
  unsigned stamp_ = 0;
};

}  // namespace lacuna::detail
