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
        is_aligned(width > 0 && has_aligned_packets(array, width, dtype)) {}

  Strided array;
  int width = 0;
  DType dtype = DType::f32;
  bool is_aligned = false;
};

/// The threads that hold one head of one row, for operands that are stored as Stored. They take its packets
/// in turn. With `Aligned`, every matrix must be.
template <class Stored, bool Aligned>
struct FeatureGroup {
  using S = Stored;
  using T = Arithmetic<S>;
  static constexpr bool is_aligned = Aligned;
  static constexpr int packet = packet_bytes / sizeof(S);

  int lanes;  // A power of two.
  int head;

#ifdef __CUDA_ARCH__
  LACUNA_INLINE int member() const { return static_cast<int>(threadIdx.x) & (lanes - 1); }
  LACUNA_INLINE bool is_member(int n) const { return member() == (n & (lanes - 1)); }
  LACUNA_INLINE int count() const { return features_per_lane; }
  /// A bit for each lane of the warp, all of which call it.
  LACUNA_INLINE unsigned vote(bool own) const { return __ballot_sync(~0U, own); }
  LACUNA_INLINE bool is_among(unsigned votes) const {
    return votes >> (threadIdx.x % warp_lanes - member()) << (warp_lanes - lanes) != 0;
  }
  LACUNA_INLINE int column(int n) const { return (n / packet * lanes + member()) * packet + n % packet; }
#else
  LACUNA_INLINE int member() const { return 0; }
  LACUNA_INLINE bool is_member(int /*n*/) const { return true; }
  LACUNA_INLINE int count() const { return features_per_lane * lanes; }
  LACUNA_INLINE unsigned vote(bool own) const { return own ? 1 : 0; }
  LACUNA_INLINE bool is_among(unsigned votes) const { return votes != 0; }
  LACUNA_INLINE int column(int n) const { return n; }
#endif

  template <class F>
  LACUNA_INLINE void each(F work) const {
    LACUNA_UNROLL
    for (int n = 0; n < count(); ++n) work(n);
  }

  /// Beyond the head's width, the features repeat its first ones, which spares each load a test. They meet
  /// only zeros in a dot product, and are never stored.
  LACUNA_INLINE void load(const HeadMatrix& matrix, std::uint32_t row, Features<S>& to) const {
    const S* first = static_cast<const S*>(matrix.array.data) + head * matrix.width;
    if constexpr (Aligned) {
      const auto pitch = static_cast<std::uint32_t>(matrix.array.row_stride * sizeof(S));
      LACUNA_UNROLL
      for (int n = 0; n < count(); n += packet) {
        const auto* start = reinterpret_cast<const char*>(first + (column(n) < matrix.width ? column(n) : 0));
        *reinterpret_cast<RawPacket*>(to.values + n) =
            *reinterpret_cast<const RawPacket*>(start + std::size_t{row} * pitch);
      }
    } else {
      each([&](int n) {
        to.values[n] = column(n) < matrix.width ? first[row * matrix.array.row_stride + column(n)] : S{};
      });
    }
  }

  /// Beyond the head's width, and for a negative row, the features are 0.
  LACUNA_INLINE void load_widened(const HeadMatrix& matrix, int row, Features<T>& to) const {
    each([&](int n) { to.values[n] = 0; });
    if (row < 0) return;
    Features<S> stored;
    load(matrix, row, stored);
    each([&](int n) { to.values[n] = column(n / packet * packet) < matrix.width ? widened(stored, n) : 0; });
  }

  /// Stores value(n) for each feature, as S or as T.
  template <class F>
  LACUNA_INLINE void store(const HeadMatrix& matrix, int row, F value) const {
    if constexpr (!std::same_as<S, T>) {
      if (matrix.dtype != dtype_of<T>) return store_as<S>(matrix, row, value);
    }
    store_as<T>(matrix, row, value);
  }

  /// This thread's share of the dot product. Exchanging the operands gives the same bits.
  LACUNA_INLINE T partial_dot(const Features<T>& a, const Features<S>& b) const {
    T sum{};
#ifdef __CUDA_ARCH__
    each([&](int n) { sum = fma(a.values[n], widened(b, n), sum); });
#else
    T sums[features_per_lane]{};
    for (int first = 0; first < count(); first += features_per_lane) {
      for (int n = 0; n < features_per_lane; ++n) sums[n] += a.values[first + n] * widened(b, first + n);
    }
    for (const T part : sums) sum += part;
#endif
    return sum;
  }

  /// Gives each thread the totals of the group's shares. The whole warp calls it.
  template <int Count>
  LACUNA_INLINE void add_up([[maybe_unused]] T (&shares)[Count]) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      LACUNA_UNROLL
      for (T& share : shares) share += __shfl_xor_sync(~0U, share, distance);
    }
#endif
  }

  LACUNA_INLINE void add_scaled(Features<T>& sum, T factor, const Features<S>& term) const {
    each([&](int n) { sum.values[n] += factor * widened(term, n); });
  }

 private:
  LACUNA_INLINE static T widened(const Features<S>& features, int n) {
#ifdef __CUDA_ARCH__
    if constexpr (std::same_as<S, BFloat16>) {  // The compiler would first split each word in two registers.
      const std::uint32_t word = reinterpret_cast<const RawPacket*>(features.values)->words[n / 2];
      return __uint_as_float(n % 2 == 0 ? word << 16 : word & 0xffff0000U);
    }
#endif
    return features.values[n];
  }

  template <class E, class F>
  LACUNA_INLINE void store_as(const HeadMatrix& matrix, int row, F value) const {
    Features<E> result;
    each([&](int n) { result.values[n] = value(n); });
    E* to = &matrix.array.element<E>({row, Index{head} * matrix.width});
    if constexpr (Aligned) {
      LACUNA_UNROLL
      for (int n = 0; n < count(); n += packet_bytes / sizeof(E)) {
        if (column(n) < matrix.width)
          *reinterpret_cast<RawPacket*>(to + column(n)) =
              *reinterpret_cast<const RawPacket*>(result.values + n);
      }
    } else {
      each([&](int n) {
        if (column(n) < matrix.width) to[column(n) * matrix.array.col_stride] = result.values[n];
      });
    }
  }
};

}  // namespace lacuna::detail
