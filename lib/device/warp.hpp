#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// Code for a warp that also runs on the CPU, where one thread plays the 32 lanes in turn.
// Use it under for_each<warp_lanes>.
namespace lacuna::detail {

template <class T>
class PerLane {
 public:
#ifdef __CUDA_ARCH__
  LACUNA_INLINE T& operator[](int /*lane*/) { return value_; }

 private:
  T value_;
#else
  LACUNA_INLINE T& operator[](int lane) { return values_[lane]; }

 private:
  T values_[warp_lanes];
#endif
};

template <class F>
LACUNA_INLINE void each_lane(F body) {
#ifdef __CUDA_ARCH__
  body(static_cast<int>(threadIdx.x % warp_lanes));
#else
  for (int lane = 0; lane < warp_lanes; ++lane) body(lane);
#endif
}

template <class F>
LACUNA_INLINE void one_lane(F body) {
  each_lane([&](int lane) {
    if (lane == 0) body();
  });
}

template <class F>
LACUNA_INLINE int lanes_min(F value_of) {
  int least = 0x7fffffff;
  each_lane([&](int lane) { least = lesser<int>(least, value_of(lane)); });
#if __CUDA_ARCH__ >= 800
  least = __reduce_min_sync(0xffffffffU, least);
#elif defined(__CUDA_ARCH__)
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    least = lesser(least, __shfl_xor_sync(0xffffffffU, least, distance));
#endif
  return least;
}

template <class F>
LACUNA_INLINE int lanes_max(F value_of) {
  return -lanes_min([&](int lane) { return -value_of(lane); });
}

template <class F>
LACUNA_INLINE int lanes_sum(F value_of) {
  int sum = 0;
  each_lane([&](int lane) { sum += value_of(lane); });
#ifdef __CUDA_ARCH__
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    sum += __shfl_xor_sync(0xffffffffU, sum, distance);
#endif
  return sum;
}

/// A bit for each lane in which `holds`.
template <class F>
LACUNA_INLINE std::uint32_t lanes_where(F holds) {
#ifdef __CUDA_ARCH__
  return __ballot_sync(0xffffffffU, holds(static_cast<int>(threadIdx.x % warp_lanes)));
#else
  std::uint32_t mask = 0;
  each_lane([&](int lane) { mask |= (holds(lane) ? 1U : 0U) << lane; });
  return mask;
#endif
}

/// Under for_each<Lanes>: folds add(i, sum) over [first, end), with the lanes taking turns. All get the
/// total.
template <int Lanes, class T, class Add>
LACUNA_INLINE T sum_over_lanes(Index first, Index end, Add add) {
  T sum{};
#ifdef __CUDA_ARCH__
  for (Index i = first + threadIdx.x % Lanes; i < end; i += Lanes) sum = add(i, sum);
  const unsigned group = ~0U >> (warp_lanes - Lanes) << (threadIdx.x % warp_lanes / Lanes * Lanes);
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    const auto other = [&](auto part) { return __shfl_xor_sync(group, part, distance); };
    sum = sum +
          convert<T>(Complex<RealPart<T>>{other(real_part(sum)), ComplexLike<T> ? other(imag_part(sum)) : 0});
  }
#else
  for (Index i = first; i < end; ++i) sum = add(i, sum);
#endif
  return sum;
}

/// Under for_each<warp_lanes>: calls body(i) for i below count, with the lanes taking turns. Afterwards all
/// see what each wrote.
template <class F>
LACUNA_INLINE void for_lanes(int count, F body) {
#ifdef __CUDA_ARCH__
  __syncwarp();
  for (int i = static_cast<int>(threadIdx.x % warp_lanes); i < count; i += warp_lanes) body(i);
  __syncwarp();
#else
  for (int i = 0; i < count; ++i) body(i);
#endif
}

template <class F>
LACUNA_INLINE int least_over_lanes(int count, F value_of) {
  int least = 0x7fffffff;
  for_lanes(count, [&](int i) { least = lesser<int>(least, value_of(i)); });
#ifdef __CUDA_ARCH__
  least = lanes_min([&](int /*lane*/) { return least; });
#endif
  return least;
}

template <int Lanes>
LACUNA_INLINE bool is_first_lane() {
#ifdef __CUDA_ARCH__
  return threadIdx.x % Lanes == 0;
#else
  return true;
#endif
}

}  // namespace lacuna::detail
