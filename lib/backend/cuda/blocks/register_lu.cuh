#pragma once

#include "backend/block_review.hpp"
#include "backend/cuda/blocks/row_shifts.cuh"

// LU with partial pivoting in registers. `Lanes` lanes share a block, with `Rows` rows each. Rows never move:
// each remembers the step at which it was the pivot. A smaller block takes the last columns, so that the
// steps it skips are the longest ones. The integer units limit the speed, so the bookkeeping is kept minimal.
namespace lacuna::detail {

inline constexpr int register_lu_threads = 64;

/// Blocks have at least `Least` rows, so the last steps need no branch, and overlap with each other.
template <class T, int Lanes, int Rows, int Least>
class RegisterLu {
 public:
  static constexpr int capacity = Lanes * Rows;

  __device__ RegisterLu(int size, bool present)
      : size_(size), skipped_(capacity - size), position_(lane() % Lanes), row_count_(present ? size : 0) {}

  /// Element (i, j) of this lane's block is block[i * row_step + j * col_step]. Rows and columns that don't
  /// exist repeat the first, and are never used.
  __device__ __forceinline__ void load(const T* block, int row_step, int col_step, bool conjugated) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      tag_[r] = exists(r) ? 0x7fffffe0U | lane() : 0;
      inverse_[r] = convert<T>(1);
      const T* row = block + (exists(r) ? row_of(r) * row_step : 0);
#pragma unroll
      for (int c = 0; c < capacity; ++c)
        a_[r][c] = conjugate(row[(has_step(c) ? c - skipped_ : 0) * col_step], conjugated);
    }
  }

  /// Whether one of this lane's rows is far smaller than the block's largest. The whole warp calls it. Sums
  /// of magnitudes keep the integer units free.
  __device__ __forceinline__ bool has_uneven_rows() {
    constexpr int parts = capacity > 16 ? 4 : 1;  // So that a long row isn't one chain of additions.
    unsigned smallest = ~0U;
    unsigned largest = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      RealPart<T> sums[parts];
#pragma unroll
      for (int c = 0; c < capacity; ++c)
        sums[c % parts] = c < parts ? abs1(a_[r][c]) : sums[c % parts] + abs1(a_[r][c]);
#pragma unroll
      for (int part = 1; part < parts; ++part) sums[0] += sums[part];
      smallest = lesser(smallest, magnitude_bits(sums[0]));
      largest = greater(largest, magnitude_bits(sums[0]));
    }
    largest_row_ = group_max(largest);
    return largest_row_ > smallest + uneven_spread<T>;
  }

  /// As is_doubtful_pivot, for this lane's pivots and the rows that has_uneven_rows() measured. The leading
  /// bits of a number and of its reciprocal add up to about twice those of 1.
  __device__ __forceinline__ bool has_doubtful_pivot() const {
    constexpr unsigned doubling = 1U << (sizeof(RealPart<T>) == 4 ? 23 : 20);
    const unsigned least = 2 * magnitude_bits(RealPart<T>{1}) - grown_pivot_bits * doubling;
    bool is_doubtful = false;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      // Below `least` the difference wraps around.
      is_doubtful = is_doubtful || (exists(r) && largest_row_ + magnitude_bits(inverse_[r]) - least >
                                                     (grown_pivot_bits + small_pivot_bits<T>)*doubling);
    }
    return is_doubtful;
  }

  /// Whether it holds for any lane of this one's block. The whole warp calls it.
  __device__ __forceinline__ bool in_any_lane(bool holds) const {
    if constexpr (Lanes == 1) return holds;
    return (__ballot_sync(whole_warp, holds) >> (lane() - position_) << (warp_lanes - Lanes)) != 0;
  }

  /// Recursion rather than a loop, which the compiler would stop unrolling at some size.
  template <int K = 0>
  __device__ __forceinline__ void factor() {
    if (K % pivots_per_word == 0) pivots_[K / pivots_per_word] = 0;
    if (has_step(K)) eliminate<K, capacity>();
    if constexpr (K + 1 < capacity) factor<K + 1>();
  }

  /// For a warp with one block: eliminates in the columns from `First` that are in `own_row`, and leaves the
  /// multipliers there, with 0 where a row has none. `pivots` gets each step's row.
  template <int First, int Width, int K = 0>
  __device__ __forceinline__ void factor_panel(T (&own_row)[Width], int (&pivots)[Width]) {
    if constexpr (K == 0) {
#pragma unroll
      for (int c = 0; c < Width; ++c) a_[0][First + c] = own_row[c];
    }
    pivots[K] = static_cast<int>(eliminate<First + K, First + Width>());
    own_row[K] = tag_[0] >= warp_lanes ? a_[0][First + K] : T{};
    if constexpr (K + 1 < Width) factor_panel<First, Width, K + 1>(own_row, pivots);
  }

  __device__ __forceinline__ T element(int c) const { return a_[0][c]; }

  /// The whole warp calls it. An entry that isn't finite spreads down its column, and so becomes a pivot.
  __device__ __forceinline__ bool failed() const {
    bool failed = false;
#pragma unroll
    for (int r = 0; r < Rows; ++r) failed = failed || !is_usable(inverse_[r]);
    return in_any_lane(failed);
  }

  __device__ __forceinline__ void load_side(const Strided& right, T (&x)[Rows]) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) x[r] = exists(r) ? right.element<T>({row_of(r), 0}) : T{};
  }

  __device__ __forceinline__ void shift_side(const float* shifts, T (&x)[Rows]) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      x[r] = exists(r) ? shifted(x[r], static_cast<int>(shifts[row_of(r)])) : T{};
  }

  __device__ __forceinline__ void substitute(T (&x)[Rows]) const {
#pragma unroll
    for (int k = 0; k + 1 < capacity; ++k) {
      if (!has_step(k)) continue;
      const T known = from_pivot(k, [&](int r) { return x[r]; });
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (tag_[r] > k) x[r] = multiply_add(-a_[r][k], known, x[r]);
      }
    }
#pragma unroll
    for (int k = capacity - 1; k > 0; --k) {
      if (!has_step(k - 1)) break;
      const T known = from_pivot(k, [&](int r) { return x[r] * inverse_[r]; });
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (tag_[r] < k) x[r] = multiply_add(-a_[r][k], known, x[r]);
      }
    }
  }

  __device__ __forceinline__ void store_solution(const Strided& out, const T (&x)[Rows],
                                                 bool as_zeros) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (exists(r)) out.element<T>({step_of(r), 0}) = as_zeros ? T{} : x[r] * inverse_[r];
    }
  }

  __device__ __forceinline__ void store_factors(T* lu, std::int32_t* rows, std::int32_t* kept_shifts,
                                                const float* shifts) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (!exists(r)) continue;
      rows[step_of(r)] = row_of(r);
      kept_shifts[row_of(r)] = shifts != nullptr ? static_cast<int>(shifts[row_of(r)]) : 0;
#pragma unroll
      for (int c = 0; c < capacity; ++c) {
        if (has_step(c)) lu[(c - skipped_) * size_ + step_of(r)] = a_[r][c];
      }
    }
  }

 private:
  static constexpr int pivots_per_word = 6;

  __device__ static int lane() { return threadIdx.x % warp_lanes; }
  __device__ bool has_step(int k) const { return k >= capacity - Least || k >= skipped_; }
  __device__ int row_of(int r) const { return r * Lanes + position_; }
  __device__ bool exists(int r) const { return row_of(r) < row_count_; }
  __device__ int step_of(int r) const { return static_cast<int>(tag_[r]) - skipped_; }

  __device__ __forceinline__ unsigned group_max(unsigned key) const {
    if constexpr (Lanes == warp_lanes) {
      key = warp_max(key);
    } else {
      // Rotations cover a group of any size, since meeting a lane twice doesn't change a maximum.
      constexpr bool is_power_of_two = (Lanes & (Lanes - 1)) == 0;
#pragma unroll
      for (int distance = 1; distance < Lanes; distance *= 2) {
        key =
            greater(key, is_power_of_two
                             ? __shfl_xor_sync(whole_warp, key, distance)
                             : shuffle(key, lane() + distance - (position_ + distance < Lanes ? 0 : Lanes)));
      }
    }
    return key;
  }

  /// value_of(r) for the first r that is_chosen, or else the last, from the lane in the low bits of `source`.
  template <class IsChosen, class ValueOf>
  __device__ __forceinline__ static T broadcast(unsigned source, IsChosen is_chosen, ValueOf value_of) {
    T value = opaque(value_of(Rows - 1));
#pragma unroll
    for (int r = Rows - 2; r >= 0; --r) {
      const T candidate = opaque(value_of(r));
      value = is_chosen(r) ? candidate : value;
    }
    return Lanes == 1 ? value : shuffle(value, static_cast<int>(source));
  }

  /// In the low bits. A warp with one block votes instead, which frees the registers of `pivots_`.
  __device__ __forceinline__ unsigned lane_of_pivot(int k) const {
    if constexpr (Lanes == warp_lanes && Rows == 1) {
      return 31 - __clz(__ballot_sync(whole_warp, tag_[0] == k));
    } else {
      return pivots_[k / pivots_per_word] >> (k % pivots_per_word * 5);
    }
  }

  template <class ValueOf>
  __device__ __forceinline__ T from_pivot(int k, ValueOf value_of) const {
    return broadcast(
        lane_of_pivot(k), [&](int r) { return tag_[r] == k; }, value_of);
  }

  /// Updates the columns before `End`, and returns the pivot's lane.
  template <int K, int End>
  __device__ __forceinline__ unsigned eliminate() {
    // A key is a magnitude with its lane in the low bits. At least 14 bits of mantissa remain.
    unsigned keys[Rows];
    unsigned own_best = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      own_best = greater(own_best, keys[r] = (magnitude_bits(a_[r][K]) | 63) & tag_[r]);
    const unsigned best = group_max(own_best);
    pivots_[K / pivots_per_word] += (best & 31) << (K % pivots_per_word * 5);
    const auto from_best = [&](int c) {
      return broadcast(
          best, [&](int r) { return keys[r] == own_best; }, [&](int r) { return a_[r][c]; });
    };
    const T pivot = from_best(K);
    const T inverse = reciprocal(pivot);

    T multipliers[Rows];
    bool is_open = row_count_ > 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const bool is_pivot = is_open && keys[r] == best;
      is_open = is_open && !is_pivot;
      tag_[r] = is_pivot ? K : tag_[r];
      inverse_[r] = is_pivot ? inverse : inverse_[r];
      if constexpr (K + 1 < capacity) {
        const T multiplier = opaque(quotient(a_[r][K], pivot, inverse));
        multipliers[r] = tag_[r] >= warp_lanes ? multiplier : T{};
        a_[r][K] = tag_[r] >= warp_lanes ? multiplier : a_[r][K];
      }
    }
#pragma unroll
    for (int c = K + 1; c < End; ++c) {
      const T above = from_best(c);
#pragma unroll
      for (int r = 0; r < Rows; ++r) a_[r][c] = multiply_add(-multipliers[r], above, a_[r][c]);
    }
    return best & 31;
  }

  int size_;
  int skipped_;
  int position_;
  int row_count_;
  unsigned largest_row_ = 0;  // The magnitude_bits of its sum.
  T a_[Rows][capacity];
  T inverse_[Rows];
  // Until a row is the pivot, the mask that makes its key. Afterwards its step, which is less than any key.
  unsigned tag_[Rows];
  unsigned pivots_[(capacity + pivots_per_word - 1) / pivots_per_word];  // Each step's lane.
};

}  // namespace lacuna::detail
