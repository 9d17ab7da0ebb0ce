#pragma once

#include "lacuna/base/complex.hpp"

// Partial pivoting compares entries of different rows, so it fails if the rows differ greatly in size. Such a
// block's rows are shifted, which means multiplied by powers of two, before it is factored. Scaling each to a
// largest entry of 1 would be misled by uneven columns, to which pivoting is blind. So the shifts come from a
// least-squares fit of rows and columns to the entries' logarithms (Curtis and Reid), which undoes any
// scaling of either.
namespace lacuna::detail {

/// Rows whose sizes differ by more than 2 to this power are uneven. Ignoring that loses at most as many bits.
template <class T>
inline constexpr int uneven_bits = sizeof(RealPart<T>) == 4 ? 6 : 12;

template <class T>
LACUNA_INLINE RealPart<T> entry_size(T value) {
  if constexpr (ComplexLike<T>) {
    return std::fabs(value.re) + std::fabs(value.im);
  } else {
    return std::fabs(value);
  }
}

template <class T>
LACUNA_INLINE bool are_uneven(RealPart<T> size, RealPart<T> other) {
  constexpr RealPart<T> ratio = 1 << uneven_bits<T>;
  return size > ratio * other || other > ratio * size;
}

template <class T>
LACUNA_INLINE T shifted(T value, int shift) {
  if (shift == 0) return value;
  if constexpr (ComplexLike<T>) {
    return {std::ldexp(value.re, shift), std::ldexp(value.im, shift)};
  } else {
    return std::ldexp(value, shift);
  }
}

/// A square block with any strides.
template <class T>
struct SquareView {
  const T* values;
  int size;
  Index row_step;
  Index col_step;

  LACUNA_INLINE RealPart<T> size_at(int i, int j) const {
    return entry_size(values[i * row_step + j * col_step]);
  }
  LACUNA_INLINE SquareView transposed() const { return {values, size, col_step, row_step}; }

  LACUNA_INLINE RealPart<T> row_size(int i) const {
    RealPart<T> sum = 0;
    for (int j = 0; j < size; ++j) sum += size_at(i, j);
    return sum;
  }

  /// The mean and the largest of log2(entry) + across[j] along row i, without zeros. Both are 0 if it has
  /// nothing else.
  LACUNA_INLINE void logarithms(int i, const float* across, float& mean, float& largest) const {
    float sum = 0;
    int count = 0;
    largest = 0;
    for (int j = 0; j < size; ++j) {
      const RealPart<T> entry = size_at(i, j);
      if (entry == 0 || !std::isfinite(entry)) continue;
      const float logarithm = static_cast<float>(std::ilogb(entry)) + across[j];
      sum += logarithm;
      largest = count++ == 0 ? logarithm : greater(largest, logarithm);
    }
    mean = sum / static_cast<float>(greater(count, 1));
  }
};

/// One thread, as a team.
struct Alone {
  static constexpr int member = 0;
  static constexpr int size = 1;
  LACUNA_INLINE static bool any(bool holds) { return holds; }
};

/// Leaves each row's shift in `rows`. `cols` is scratch. Members of the team share the lines out, and
/// team.any() is also their barrier. A member that has no block passes one of size 0.
template <class T, class Team>
LACUNA_INLINE void find_row_shifts(const Team& team, const SquareView<T>& block, int size, float* rows,
                                   float* cols) {
  // Over-relaxation, tuned as for a chain, which is the slowest case. A full block needs only the first two
  // sweeps.
  const int most_sweeps = lesser(8 + 4 * size, 400);
  const float relaxation = 2 / (1 + 2 / static_cast<float>(lesser(size, 100) + 2));
  const auto sweep = [&](const SquareView<T>& lines, float* own, const float* across, float factor) {
    bool moves = false;
    for (int i = team.member; i < lines.size; i += team.size) {
      float mean = 0;
      float largest = 0;
      lines.logarithms(i, across, mean, largest);
      moves = moves || std::fabs(mean + own[i]) > 0.02F;
      own[i] -= factor * (mean + own[i]);
    }
    return team.any(moves);
  };
  for (int i = team.member; i < block.size; i += team.size) rows[i] = cols[i] = 0;
  team.any(false);
  for (int number = 0; number < most_sweeps; ++number) {
    const float factor = number < 2 ? 1 : relaxation;
    const bool rows_move = sweep(block, rows, cols, factor);
    if (!sweep(block.transposed(), cols, rows, factor) && !rows_move) break;
  }
  for (int i = team.member; i < block.size; i += team.size) {
    float mean = 0;
    block.logarithms(i, cols, mean, rows[i]);
    rows[i] = -std::round(rows[i]);
  }
  team.any(false);
}

/// Sets all shifts: to 0, unless the rows are uneven. `scratch` has room for two floats for each row.
template <class T, class Team>
LACUNA_INLINE void choose_row_shifts(const Team& team, const SquareView<T>& block, float* scratch,
                                     std::int32_t* shifts) {
  bool is_uneven = false;
  const RealPart<T> first = block.row_size(0);
  for (int i = team.member; i < block.size; i += team.size)
    is_uneven = is_uneven || are_uneven<T>(block.row_size(i), first);
  is_uneven = team.any(is_uneven);
  if (is_uneven) find_row_shifts(team, block, block.size, scratch, scratch + block.size);
  for (int i = team.member; i < block.size; i += team.size)
    shifts[i] = is_uneven ? static_cast<int>(scratch[i]) : 0;
}

}  // namespace lacuna::detail
