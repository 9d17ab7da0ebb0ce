#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// Code for a thread block that also runs on the CPU, where the whole team is one thread. A team solves
// several problems in step, one in each lane, and has the same number of workers for each.
namespace lacuna::detail {

inline constexpr int most_team_threads = 1024;
inline constexpr int most_team_totals = 3;

/// The numbers of lanes and workers are powers of two, and together make whole warps.
struct TeamShape {
  int lanes = 1;
  int workers = 1;
  Index bytes = 0;  // Of each team's own memory.
  bool is_on_chip = false;
  Index most_teams = 0x7fffffff;  // With more jobs than this, each team takes several.

  LACUNA_INLINE int threads() const { return lanes * workers; }

  /// What its totals take on the chip.
  LACUNA_INLINE int total_bytes() const {
    return 2 * most_team_totals * (threads() / warp_lanes) * lanes * int{sizeof(double)};
  }
};

/// One lane's elements of an array in which the lanes are interleaved.
template <class T>
struct Interleaved {
  T* data;
  int lanes;

  LACUNA_INLINE T& operator[](int i) const { return data[static_cast<std::ptrdiff_t>(i * lanes)]; }
  LACUNA_INLINE Interleaved after(int count) const { return {&(*this)[count], lanes}; }
};

/// All of a team's threads must make each call, other than each(). Those calls are also barriers.
struct Team {
  int lane = 0;
  int lanes = 1;
  int worker = 0;
  int workers = 1;
  char* memory = nullptr;
  bool is_on_chip = false;
  double* totals = nullptr;
  int turn = 0;  // Totals use two places in turn, which saves a barrier.

  template <class F>
  LACUNA_INLINE void each(int count, F body) const {
    for (int i = worker; i < count; i += workers) body(i);
  }

  LACUNA_INLINE static void sync() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  /// Whether it holds for any worker in any lane.
  LACUNA_INLINE static bool any(bool holds) {
#ifdef __CUDA_ARCH__
    return __syncthreads_or(holds) != 0;
#else
    return holds;
#endif
  }

  /// For a team of one warp and one lane: the first worker for which it holds, or -1. It is no barrier.
  LACUNA_INLINE static int first_where(bool holds) {
#ifdef __CUDA_ARCH__
    return __ffs(static_cast<int>(__ballot_sync(0xffffffffU, holds))) - 1;
#else
    return holds ? 0 : -1;
#endif
  }

  // These give each worker the totals of its lane.
  template <int Count>
  LACUNA_INLINE void add_up(double (&values)[Count]) {
    combine(values, [](double a, double b) { return a + b; });
  }

  /// Of numbers that are at least 0.
  template <int Count>
  LACUNA_INLINE void maximise(double (&values)[Count]) {
    combine(values, [](double a, double b) { return larger_or_nan(a, b); });
  }

  LACUNA_INLINE static double larger_or_nan(double a, double b) { return a > b || std::isnan(a) ? a : b; }

 private:
  template <int Count, class Operation>
  LACUNA_INLINE void combine([[maybe_unused]] double (&values)[Count], [[maybe_unused]] Operation operation) {
    static_assert(Count <= most_team_totals);
#ifdef __CUDA_ARCH__
    const auto in_warp = [&](int width) {
      for (int distance = width / 2; distance >= lanes; distance /= 2) {
        for (double& value : values) value = operation(value, __shfl_xor_sync(0xffffffffU, value, distance));
      }
    };
    in_warp(warp_lanes);
    if (blockDim.x == warp_lanes) return __syncwarp();
    const int parts = blockDim.x / warp_lanes * lanes;
    const int place = threadIdx.x % warp_lanes;
    double* own = totals + (turn ^= 1) * most_team_totals * parts;
    for (int k = 0; k < Count && place < lanes; ++k)
      own[k * parts + threadIdx.x / warp_lanes * lanes + lane] = values[k];
    __syncthreads();
    for (int k = 0; k < Count; ++k) {
      values[k] = own[k * parts + (place & (parts - 1))];
      for (int part = place + warp_lanes; part < parts; part += warp_lanes)
        values[k] = operation(values[k], own[k * parts + part]);
    }
    in_warp(lesser(parts, int{warp_lanes}));
#endif
  }
};

}  // namespace lacuna::detail
