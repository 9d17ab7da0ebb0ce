#pragma once

#include "kernels/magnitudes.hpp"
#include "storage/block_jobs.hpp"

// Partial pivoting compares entries of different rows, so it fails if the rows differ greatly in magnitude.
// Such a block is equilibrated first: each row is shifted, which means multiplied by a power of two. There
// are two ways to choose the shifts. Scaling each row to a largest entry of 1 suits rows with penalty terms,
// but badly scaled columns mislead it. A least-squares fit of row and column scales to the entries'
// logarithms (Curtis and Reid) undoes any scaling of either, but penalty terms mislead it.
namespace lacuna::detail {

/// Rows whose norms differ by more than 2 to this power are called uneven. Leaving a smaller difference
/// unscaled loses at most this many bits.
template <class T>
inline constexpr int uneven_bits = sizeof(RealPart<T>) == 4 ? 6 : 12;

template <class T>
LACUNA_INLINE bool are_uneven(RealPart<T> norm, RealPart<T> other) {
  constexpr RealPart<T> ratio = 1 << uneven_bits<T>;
  return norm > ratio * other || other > ratio * norm;
}

/// A square block with any strides.
template <class T>
struct SquareView {
  const T* values;
  int size;
  Index row_step;
  Index col_step;

  LACUNA_INLINE RealPart<T> magnitude_at(int i, int j) const {
    return abs1(values[i * row_step + j * col_step]);
  }
  LACUNA_INLINE SquareView transposed() const { return {values, size, col_step, row_step}; }

  LACUNA_INLINE RealPart<T> row_norm(int i) const {
    RealPart<T> sum = 0;
    for (int j = 0; j < size; ++j) sum += magnitude_at(i, j);
    return sum;
  }

  struct Logarithms {
    float mean;
    float largest;
  };

  /// The mean and the maximum of log2(entry) + across[j] over the nonzeros of row i, or 0 if it has none.
  /// `across` may be null.
  LACUNA_INLINE Logarithms logarithms(int i, const float* across) const {
    float sum = 0;
    float largest = 0;
    int count = 0;
    for (int j = 0; j < size; ++j) {
      const RealPart<T> entry = magnitude_at(i, j);
      if (entry == 0 || !std::isfinite(entry)) continue;
      const float logarithm = static_cast<float>(std::ilogb(entry)) + (across != nullptr ? across[j] : 0);
      sum += logarithm;
      largest = count++ == 0 ? logarithm : greater(largest, logarithm);
    }
    return {sum / static_cast<float>(greater(count, 1)), largest};
  }
};

template <class T>
LACUNA_INLINE SquareView<T> square_of(const BlockMatrices& matrices, const BlockBatch& batch, Index block) {
  const bool by_rows = matrices.layout == Layout::row_major;
  return {static_cast<const T*>(matrices.values) + batch.index.first_value(block), batch.size,
          by_rows ? batch.size : 1, by_rows ? 1 : batch.size};
}

/// A team of one thread.
struct Alone {
  static constexpr int member = 0;
  static constexpr int size = 1;
  LACUNA_INLINE static bool any(bool holds) { return holds; }
};

LACUNA_INLINE float least_of(const float* values, int count) {
  float least = count > 0 ? values[0] : 0;
  for (int k = 1; k < count; ++k) least = lesser(least, values[k]);
  return least;
}

/// Improves the logarithms of the rows' and columns' scales, until the scaled entries' are as near 0 as can
/// be.
template <class T, class Team>
LACUNA_INLINE void fit_logarithms(const Team& team, const SquareView<T>& block, int size, float* rows,
                                  float* cols) {
  // Over-relaxation, tuned as for a chain, which is the slowest case. A full block needs only the first two
  // sweeps.
  const int most_sweeps = lesser(8 + 4 * size, 400);
  const float relaxation = 2 / (1 + 2 / static_cast<float>(lesser(size, 100) + 2));
  const auto sweep = [&](const SquareView<T>& view, float* own, const float* across, float factor) {
    bool moves = false;
    for (int i = team.member; i < view.size; i += team.size) {
      const float excess = view.logarithms(i, across).mean + own[i];
      moves = moves || std::fabs(excess) > 0.02F;
      own[i] -= factor * excess;
    }
    return team.any(moves);
  };
  for (int number = 0; number < most_sweeps; ++number) {
    const float factor = number < 2 ? 1 : relaxation;
    const bool columns_move = sweep(block.transposed(), cols, rows, factor);
    if (!sweep(block, rows, cols, factor) && !columns_move) break;
  }
}

/// Scales the rows to a largest entry of 1, given the columns' scales `across`, and then the columns
/// likewise. Returns the logarithm of the factor by which that multiplies the determinant: the greater it is,
/// the further the scaled block is from singular.
template <class T, class Team>
LACUNA_INLINE float scale_to_unit(const Team& team, const SquareView<T>& block, const float* across,
                                  float* rows, float* cols) {
  for (int i = team.member; i < block.size; i += team.size) rows[i] = -block.logarithms(i, across).largest;
  team.any(false);
  for (int j = team.member; j < block.size; j += team.size)
    cols[j] = -block.transposed().logarithms(j, rows).largest;
  team.any(false);
  float sum = 0;
  for (int k = 0; k < block.size; ++k) sum += rows[k] + cols[k];
  return sum;
}

/// Leaves each row's shift in `rows`. `cols` is scratch. The team's members divide the rows and columns among
/// them, and team.any() is also their barrier. A member without a block passes one of size 0, but the same
/// `size`.
template <class T, class Team>
LACUNA_INLINE void find_row_shifts(const Team& team, SquareView<T> block, int size, float* rows,
                                   float* cols) {
  const float plain_gain = scale_to_unit(team, block, nullptr, rows, cols);
  bool has_large_diagonal = true;  // Then there is little left to gain.
  for (int k = 0; k < block.size; ++k)
    has_large_diagonal = has_large_diagonal && shifted(block.magnitude_at(k, k),
                                                       static_cast<int>(rows[k]) + uneven_bits<T> / 2) >= 1;
  if (has_large_diagonal) block.size = 0;
  if (!team.any(block.size > 0)) return;
  fit_logarithms(team, block, size, rows, cols);
  const float of_largest_column = least_of(cols, block.size);
  const bool is_better = scale_to_unit(team, block, cols, rows, cols) > plain_gain + 1;
  team.any(false);
  // If the unknowns have similar magnitudes, scaling by each row's largest entry gives the least error. So
  // that scale is used as far as the fit allows.
  for (int i = team.member; i < block.size; i += team.size) {
    const float plain = -block.logarithms(i, nullptr).largest;
    rows[i] = is_better ? std::round(lesser(plain - of_largest_column, rows[i] + uneven_bits<T>)) : plain;
  }
  team.any(false);
}

/// Sets all shifts: to 0, unless the rows are uneven. `scratch` has room for two floats for each row.
template <class T, class Team>
LACUNA_INLINE void choose_row_shifts(const Team& team, const SquareView<T>& block, float* scratch,
                                     std::int32_t* shifts) {
  bool is_uneven = false;
  const RealPart<T> first = block.row_norm(0);
  for (int i = team.member; i < block.size; i += team.size)
    is_uneven = is_uneven || are_uneven<T>(block.row_norm(i), first);
  is_uneven = team.any(is_uneven);
  if (is_uneven) find_row_shifts(team, block, block.size, scratch, scratch + block.size);
  for (int i = team.member; i < block.size; i += team.size)
    shifts[i] = is_uneven ? static_cast<int>(scratch[i]) : 0;
}

}  // namespace lacuna::detail
