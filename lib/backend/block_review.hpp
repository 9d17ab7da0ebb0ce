#pragma once

#include "backend/block_balance.hpp"

// Partial pivoting can give a wrong answer without meeting a pivot of 0: if the block is singular but for
// rounding, or if its entries grow as in Wilkinson's example. Both show as a pivot that is far from the rows'
// norms. That is cheap to test, and only such a block is reviewed.
namespace lacuna::detail {

/// A pivot is doubtful if it is 2^small_pivot_bits times smaller than its row's 1-norm, or 2^grown_pivot_bits
/// times larger. In a singular block, rounding leaves a relative pivot of 1e-16 (1e-7 in single precision),
/// times a factor that seldom reaches 1000.
template <class T>
inline constexpr int small_pivot_bits = sizeof(RealPart<T>) == 4 ? 13 : 30;
inline constexpr int grown_pivot_bits = 4;

template <class T>
LACUNA_INLINE bool is_doubtful_pivot(RealPart<T> pivot, RealPart<T> row) {
  return pivot * (1 << small_pivot_bits<T>) < row || pivot > row * (1 << grown_pivot_bits);
}

inline constexpr int review_bytes_per_row = 48;

/// Checks a block's factors, which are stored as in BatchFactors. All members of the team make each call, and
/// get the same result. They divide the rows or columns among them, and team.any() is also their barrier.
template <class T, class Team>
class BlockReview {
 public:
  /// `scratch` is aligned to 16 bytes.
  LACUNA_INLINE BlockReview(Team team, SquareView<T> given, bool conjugated, T* lu, std::int32_t* rows,
                            std::int32_t* shifts, void* scratch)
      : team_(team),
        given_(given),
        n_(given.size),
        conjugated_(conjugated),
        lu_(lu),
        rows_(rows),
        shifts_(shifts),
        left_(static_cast<Wide*>(scratch)),
        right_(left_ + n_),
        magnitudes_(reinterpret_cast<double*>(right_ + n_)) {}

  /// Whether the factors are fit to solve with. If their entries have grown, it refactors first. `has_failed`
  /// says that a pivot was 0 or not finite, which growth can cause too.
  LACUNA_INLINE bool accepts(bool has_failed) const {
    return has_failed ? has_grown() && passes() : !has_doubtful_pivots() || passes();
  }

  /// After shifting, all rows have about the first row's norm. Only a pivot that is doubtful by that norm is
  /// compared with its own row's, which may be larger.
  LACUNA_INLINE bool has_doubtful_pivots() const {
    const auto row_norm = [&](int i) { return shifted(given_.row_norm(i), shifts_[i]); };
    const RealPart<T> first = row_norm(0);
    bool is_doubtful = false;
    each([&](int k) {
      const RealPart<T> pivot = abs1(at(k, k));
      is_doubtful = is_doubtful || (is_doubtful_pivot<T>(pivot, first) &&
                                    is_doubtful_pivot<T>(pivot, greater(first, row_norm(rows_[k]))));
    });
    return team_.any(is_doubtful);
  }

  /// Refactors while the entries have grown, and then tests the condition number.
  LACUNA_INLINE bool passes() const {
    constexpr int most_tries = 3;
    // Growth depends on one exact order of pivots, so a small random change of the rows' scales removes it.
    for (unsigned tries = 0; has_grown(); ++tries) {
      if (tries == most_tries) return false;
      each([&](int i) { shifts_[i] -= static_cast<int>(scrambled(i + tries * n_) % 3); });
      if (!factor()) return false;
    }
    // A singular block with rounded entries has a condition number of at least 2 / epsilon, or a few times
    // less if the entries were computed.
    constexpr double epsilon = epsilon_of(dtype_of<T>);
    return least_condition() * epsilon < 0.25;
  }

  /// LU with partial pivoting, of the shifted rows. False if a pivot is 0 or not finite.
  LACUNA_INLINE bool factor() const {
    each([&](int i) { rows_[i] = i; });
    each([&](int i) {
      for (int j = 0; j < n_; ++j) at(i, j) = entry(i, j);
    });
    for (int k = 0; k < n_; ++k) {
      int best = k;
      for (int i = k + 1; i < n_; ++i) best = abs1(at(i, k)) > abs1(at(best, k)) ? i : best;
      const T pivot = at(best, k);
      if (team_.any(!(abs1(pivot) > 0 && std::isfinite(abs1(pivot))))) return false;
      each([&](int j) {
        exchange(at(k, j), at(best, j));
        if (j == 0) exchange(rows_[k], rows_[best]);
      });
      each([&](int i) {
        if (i <= k) return;
        const T multiplier = at(i, k) = at(i, k) / pivot;
        for (int j = k + 1; j < n_; ++j) at(i, j) = multiply_add(-multiplier, at(k, j), at(i, j));
      });
    }
    return true;
  }

 private:
  using Wide = Complex<double>;

  template <class Body>
  LACUNA_INLINE void each(Body body) const {
    for (int i = team_.member; i < n_; i += team_.size) body(i);
    team_.any(false);
  }

  template <class V>
  LACUNA_INLINE static void exchange(V& a, V& b) {
    const V kept = a;
    a = b;
    b = kept;
  }

  LACUNA_INLINE static unsigned scrambled(unsigned number) {
    const unsigned bits = (number + 1) * 0x9e3779b1U;
    return (bits ^ bits >> 15) * 0x85ebca6bU >> 16;
  }

  LACUNA_INLINE T& at(int i, int j) const { return lu_[Index{j} * n_ + i]; }

  /// An entry of the shifted and permuted matrix, which L * U approximates.
  LACUNA_INLINE T entry(int i, int j) const {
    return shifted(conjugate(given_.values[rows_[i] * given_.row_step + j * given_.col_step], conjugated_),
                   shifts_[rows_[i]]);
  }

  /// Whether U is far larger than the block. A random block grows by about the square root of its size. It
  /// leaves each column's largest entry in `magnitudes_`.
  LACUNA_INLINE bool has_grown() const {
    bool has = false;
    each([&](int j) {
      double largest = 0;
      for (int i = 0; i < n_; ++i)
        largest = greater<double>(largest, shifted(given_.magnitude_at(i, j), shifts_[i]));
      // An overflow may have left nothing but NaNs in the column.
      for (int i = 0; i <= j; ++i) has = has || !(abs1(at(i, j)) <= 8.0 * n_ * largest);
      magnitudes_[j] = largest;
    });
    return team_.any(has);
  }

  /// In place, with L * U or its adjoint.
  LACUNA_INLINE void solve(Wide* x, bool is_adjoint) const {
    const auto factor_at = [&](int i, int j) {
      return convert<Wide>(is_adjoint ? conjugate(at(j, i), true) : at(i, j));
    };
    for (int sweep = 0; sweep < 2; ++sweep) {
      const bool is_forward = sweep == 0;
      const bool divides = is_forward == is_adjoint;
      for (int step = 0; step < n_; ++step) {
        const int k = is_forward ? step : n_ - 1 - step;
        const Wide known = divides ? x[k] / factor_at(k, k) : x[k];
        each([&](int i) {
          if (is_forward ? i > k : i < k) x[i] = x[i] - factor_at(i, k) * known;
        });
      }
      if (divides) each([&](int i) { x[i] = x[i] / factor_at(i, i); });
    }
  }

  /// The condition number in the best scaling of rows and columns, which is the spectral radius of
  /// |inverse(A)| * |A| (Bauer, 1963). Power steps estimate it, with the signs of a left null vector.
  LACUNA_INLINE double least_condition() const {
    each([&](int j) {
      left_[j] = {magnitudes_[j] * (scrambled(j) / 32768.0 - 1.001), 0};
      right_[j] = {1 / magnitudes_[j], 0};
    });
    solve(left_, true);
    double before = 0;
    for (int step = 0;; ++step) {
      const double along_left = step == 1 ? product_along_left() : 0;
      each([&](int i) {
        magnitudes_[i] = 0;
        for (int j = 0; j < n_; ++j) magnitudes_[i] += abs1(entry(i, j)) * abs1(right_[j]);
      });
      double sum = 0;
      for (int i = 0; i < n_; ++i) sum += abs1(left_[i]) * magnitudes_[i];
      if (step == 2) return sum / before;
      // Rounding in the factors' fill can hide a singular block. Its own rows then cancel where the factors'
      // don't, and by more than the rounding of its entries explains.
      if (step == 1 && along_left < 0.25 * before && sum * epsilon_of(dtype_of<T>) < 0.25 * before)
        return HUGE_VAL;
      before = sum;
      each([&](int i) {
        const double modulus = abs1(left_[i]);
        right_[i] = modulus > 0 ? magnitudes_[i] * (left_[i] / Wide{modulus, 0}) : Wide{magnitudes_[i], 0};
      });
      solve(right_, false);
    }
  }

  /// The real part of adjoint(left) * A * right.
  LACUNA_INLINE double product_along_left() const {
    each([&](int i) {
      Wide product{};
      for (int j = 0; j < n_; ++j) product = multiply_add(convert<Wide>(entry(i, j)), right_[j], product);
      magnitudes_[i] = (conjugate(left_[i], true) * product).re;
    });
    double sum = 0;
    for (int i = 0; i < n_; ++i) sum += magnitudes_[i];
    team_.any(false);
    return sum;
  }

  Team team_;
  SquareView<T> given_;
  int n_;
  bool conjugated_;
  T* lu_;
  std::int32_t* rows_;
  std::int32_t* shifts_;
  Wide* left_;
  Wide* right_;
  double* magnitudes_;
};

}  // namespace lacuna::detail
