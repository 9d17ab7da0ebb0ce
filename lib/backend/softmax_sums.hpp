#pragma once

#include "backend/edge_walk.hpp"
#include "kernels/softmax.hpp"

namespace lacuna::detail {

/// Sums whose terms are weighted by exp(score - largest), with a running maximum of the scores (Milakov and
/// Gimelshein, 2018).
///
/// With two vectors, each entry has a slope too. The first vector's terms are the second's times the slope,
/// which is measured from that of the largest score. A weight near 1 then leaves nothing to cancel.
template <class Group, int Vectors>
struct SoftmaxSums : RunningSums<Group, Vectors> {
  using Sums = RunningSums<Group, Vectors>;
  using T = typename Group::T;
  using Sums::group;
  using Sums::Sums;
  using Sums::vectors;
  static constexpr bool has_slopes = Vectors == 2;

  /// Adds an entry's weight to the total, and returns it.
  LACUNA_INLINE T weigh(T score, T slope = 0) {
    // The maximum may lag, since each rescaling rounds the sums again, and scores may rise along a whole row.
    if (score > totals.largest + 2) {
      const T factor = softmax_weight(totals.largest, score);
      if constexpr (has_slopes) {
        const T shift = factor * (totals.origin - slope);
        totals.slope = factor * totals.slope + shift * totals.weight;
        totals.origin = slope;
        group.each([&](int n) {
          vectors[0].values[n] = factor * vectors[0].values[n] + shift * vectors[1].values[n];
        });
      }
      group.each([&](int n) { vectors[Vectors - 1].values[n] *= factor; });
      totals.weight *= factor;
      totals.largest = score;
    }
    const T weight = softmax_weight(score, totals.largest) * totals.unit;
    totals.weight += weight;
    return weight;
  }

  /// A sum may overflow where the mean wouldn't. Such a row is added up again with far smaller weights.
  LACUNA_INLINE bool starts_again() {
    T zero = 0 * totals.slope;
    for (const Features<T>& vector : vectors) group.each([&](int n) { zero += 0 * vector.values[n]; });
    const unsigned overflows = group.vote(zero != 0 && totals.unit == 1);
    if (overflows == 0) return false;
    // In a template, nvcc 13.0 drops the designators of a bare list that is assigned.
    totals = Totals{.unit = group.is_among(overflows) ? T{0x1p-40} : totals.unit};
    this->clear();
    return true;
  }

  LACUNA_INLINE void save(T* to) const {
    if (group.member() == 0) *reinterpret_cast<Totals*>(to) = totals;
    Sums::save(to);
  }

  /// The largest score is found first, so that the loads can overlap.
  LACUNA_INLINE void merge(const T* first, Index stride, int count) {
    const auto totals_of = [=](int chunk) { return reinterpret_cast<const Totals*>(first + chunk * stride); };
    int leader = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (int chunk = 0; chunk < count; ++chunk) {
      const T own = totals_of(chunk)->largest;
      if (own > totals.largest) totals.largest = own, leader = chunk;
    }
    totals.origin = totals_of(leader)->origin;
#ifdef __CUDA_ARCH__
#pragma unroll 2
#endif
    for (int chunk = 0; chunk < count; ++chunk) {
      const Totals own = *totals_of(chunk);
      const T* from = first + chunk * stride;
      const T change = own.unit == totals.unit ? 1 : totals.unit / own.unit;
      const T factor = softmax_weight(own.largest, totals.largest) * change;
      totals.weight += factor * own.weight;
      for (int k = 0; k < Vectors; ++k) this->add_saved(k, factor, from, k);
      if constexpr (has_slopes) {
        const T shift = factor * (own.origin - totals.origin);
        totals.slope += factor * own.slope + shift * own.weight;
        this->add_saved(0, shift, from, 1);
      }
    }
  }

  struct Totals {
    T largest = -static_cast<T>(HUGE_VAL);
    T unit = 1;  // The weight of a score that equals `largest`.
    T weight = 0;
    T origin = 0;  // Of the slopes.
    T slope = 0;
  } totals;
  static_assert(sizeof(Totals) <= Sums::header_size * sizeof(T));
};

}  // namespace lacuna::detail
