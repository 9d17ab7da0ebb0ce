#pragma once

#include "kernels/element_products.hpp"
#include "storage/dense.hpp"

// One head's part of a row of a dense matrix, in registers. On a GPU a group of lanes shares it, and on the
// CPU one thread holds it all. Use it under for_each<warp_lanes>.
namespace lacuna::detail {

inline constexpr int features_per_lane = 8;

template <class E>
struct alignas(packet_bytes) Features {
#ifdef __CUDA_ARCH__
  E values[features_per_lane];
#else
  E values[features_per_lane * warp_lanes];
#endif
};

/// What a lane loads or stores with one instruction.
struct __attribute__((aligned(packet_bytes), may_alias)) RawPacket {
  std::uint32_t words[packet_bytes / sizeof(std::uint32_t)];
};

/// A matrix whose columns are dealt to the heads in equal runs.
struct HeadMatrix {
  HeadMatrix() = default;
  HeadMatrix(const DenseState& matrix, Index heads)
      : array(strided(matrix)),
        width(static_cast<int>(matrix.cols / heads)),
        dtype(matrix.dtype),
        is_aligned(has_aligned_packets(array, width, dtype)) {}

  Strided array;
  int width = 0;
  DType dtype = DType::f32;
  bool is_aligned = false;
};

/// The threads that hold one head of one row, for operands that are stored as S. They take its packets in
/// turn.
template <class S>
struct FeatureGroup {
  using T = Arithmetic<S>;
  static constexpr int packet = packet_bytes / sizeof(S);

  int lanes;  // A power of two.
  int head;

#ifdef __CUDA_ARCH__
  LACUNA_INLINE int member() const { return static_cast<int>(threadIdx.x) & (lanes - 1); }
  LACUNA_INLINE int count() const { return features_per_lane; }
  LACUNA_INLINE int column(int n) const { return (n / packet * lanes + member()) * packet + n % packet; }
#else
  LACUNA_INLINE int member() const { return 0; }
  LACUNA_INLINE int count() const { return features_per_lane * lanes; }
  LACUNA_INLINE int column(int n) const { return n; }
#endif

  template <class F>
  LACUNA_INLINE void each(F work) const {
    LACUNA_UNROLL
    for (int n = 0; n < count(); ++n) work(n);
  }

  /// Beyond the head's width, and for a negative row, the features are 0.
  LACUNA_INLINE void load(const HeadMatrix& matrix, int row, Features<S>& to) const {
    const S* from =
        static_cast<const S*>(matrix.array.data) + (row * matrix.array.row_stride + head * matrix.width);
    const int width = row >= 0 ? matrix.width : 0;
    if (!matrix.is_aligned)
      return each([&](int n) { to.values[n] = column(n) < width ? from[column(n)] : S{}; });
    LACUNA_UNROLL
    for (int n = 0; n < count(); n += packet) {
      *reinterpret_cast<RawPacket*>(to.values + n) =
          column(n) < width ? *reinterpret_cast<const RawPacket*>(from + column(n)) : RawPacket{};
    }
  }

  LACUNA_INLINE void load_widened(const HeadMatrix& matrix, int row, Features<T>& to) const {
    Features<S> stored;
    load(matrix, row, stored);
    each([&](int n) { to.values[n] = stored.values[n]; });
  }

  /// Stores value(n) for each feature, as S or as T.
  template <class F>
  LACUNA_INLINE void store(const HeadMatrix& matrix, int row, F value) const {
    if (matrix.dtype == dtype_of<T>) return store_as<T>(matrix, row, value);
    if constexpr (!std::same_as<S, T>) store_as<S>(matrix, row, value);
  }

  /// The whole warp calls it. Exchanging the operands gives the same bits.
  LACUNA_INLINE T dot(const Features<T>& a, const Features<S>& b) const {
    T sum{};
#ifdef __CUDA_ARCH__
    each([&](int n) { sum = fma(a.values[n], T{b.values[n]}, sum); });
    for (int distance = lanes / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
#else
    T sums[features_per_lane]{};
    for (int first = 0; first < count(); first += features_per_lane) {
      for (int n = 0; n < features_per_lane; ++n) sums[n] += a.values[first + n] * T{b.values[first + n]};
    }
    for (const T part : sums) sum += part;
#endif
    return sum;
  }

  LACUNA_INLINE void add_scaled(Features<T>& sum, T factor, const Features<S>& term) const {
    each([&](int n) { sum.values[n] += factor * T{term.values[n]}; });
  }

 private:
  template <class E, class F>
  LACUNA_INLINE void store_as(const HeadMatrix& matrix, int row, F value) const {
    Features<E> result;
    each([&](int n) { result.values[n] = value(n); });
    E* to = &matrix.array.element<E>({row, Index{head} * matrix.width});
    if (!matrix.is_aligned) {
      return each([&](int n) {
        if (column(n) < matrix.width) to[column(n) * matrix.array.col_stride] = result.values[n];
      });
    }
    LACUNA_UNROLL
    for (int n = 0; n < count(); n += packet_bytes / sizeof(E)) {
      if (column(n) < matrix.width)
        *reinterpret_cast<RawPacket*>(to + column(n)) =
            *reinterpret_cast<const RawPacket*>(result.values + n);
    }
  }
};

}  // namespace lacuna::detail
