#pragma once

#include "device/team.hpp"
#include "kernels/magnitudes.hpp"
#include "storage/block_jobs.hpp"

// SparseBlocks as the solvers' kernels see them. Those compute in double precision whatever the values' type,
// so their T is double or Complex<double>.
namespace lacuna::detail::batch {

/// The way that a member is to try next. Each kernel takes its own members, and hands on those that it can't
/// solve.
enum class Stage : std::uint8_t {
  iteration,
  factoring,     // With the shared pivots.
  substitution,  // In kept factors with those pivots.
  own_pivots,
  finished
};

template <class T>
using Narrow = std::conditional_t<ComplexLike<T>, Complex<float>, float>;

inline constexpr double epsilon = epsilon_of(DType::f64);

/// Calls f(T{}) with the type that values of this type are computed in.
template <class F>
auto in_double_precision(DType dtype, F f) {
  return is_complex(dtype) ? f(Complex<double>{}) : f(double{});
}

/// A pattern's rows, or its columns.
struct Lines {
  const int* starts = nullptr;
  const int* others = nullptr;
  const int* entries = nullptr;  // Where each one's value is. Null for rows, which are in order.

  LACUNA_INLINE int length(int line) const { return starts[line + 1] - starts[line]; }
  LACUNA_INLINE int entry(int k) const { return entries != nullptr ? entries[k] : k; }
};

template <class T>
struct Member {
  const void* values;
  bool is_single;
  bool is_transposed;
  int size;
  Lines rows;
  Lines cols;

  LACUNA_INLINE T value(int entry) const {
    return is_single ? convert<T>(static_cast<const Narrow<T>*>(values)[entry])
                     : static_cast<const T*>(values)[entry];
  }

  /// Calls body(other, value) for each entry of a row or a column.
  template <class F>
  LACUNA_INLINE void along(const Lines& lines, int line, F body) const {
    const int end = lines.starts[line + 1];
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (int k = lines.starts[line]; k < end; ++k) body(lines.others[k], value(lines.entry(k)));
  }
};

struct Batch {
  const void* values = nullptr;
  DType dtype = DType::f64;
  Index count = 0;
  int size = 0;
  int entries = 0;
  Lines rows;
  Lines cols;
  // One for each member.
  Stage* stages = nullptr;
  float* margins = nullptr;        // Its condition number is at most about 2 / margin. 0 if that isn't known.
  std::uint8_t* failed = nullptr;  // Null once the verdicts have been given.

  LACUNA_INLINE bool is_single() const { return dtype == DType::f32 || dtype == DType::c64; }

  /// A member with such a margin is far from singular, even if its values were rounded.
  LACUNA_INLINE double safe_margin() const { return is_single() ? 1e-5 : 1e-10; }

  template <class T>
  LACUNA_INLINE Member<T> member(Index k, bool transposed = false) const {
    const Index bytes = is_single() ? sizeof(Narrow<T>) : sizeof(T);
    return {static_cast<const char*>(values) + k * entries * bytes,
            is_single(),
            transposed,
            size,
            transposed ? cols : rows,
            transposed ? rows : cols};
  }

  LACUNA_INLINE void fail(Index k) const {
    failed[k] = 1;
    stages[k] = Stage::finished;
  }
};

/// Right-hand sides and solutions, in the values' precision. An update has no columns of them.
struct Sides {
  BlockSides arrays{.columns = 0};
  bool is_single = false;
  bool transposed = false;
  bool conjugated = false;  // conj(A) * x = b is A * conj(x) = conj(b).

  template <class T>
  LACUNA_INLINE T right(Index row, Index column) const {
    return conjugate(is_single ? convert<T>(arrays.element<Narrow<T>>(arrays.right, row, column))
                               : arrays.element<T>(arrays.right, row, column),
                     conjugated);
  }

  template <class T>
  LACUNA_INLINE void store(Index row, Index column, T value) const {
    value = conjugate(value, conjugated);
    if (is_single) {
      arrays.element<Narrow<T>>(arrays.out, row, column) = convert<Narrow<T>>(value);
    } else {
      arrays.element<T>(arrays.out, row, column) = value;
    }
  }
};

/// 1 less the largest ratio of a line's other entries to its diagonal one, or 0 if that is negative. It is
/// NaN if an entry isn't finite, or a line has only zeros.
template <class T>
LACUNA_INLINE double dominance_margin(Team& team, const Member<T>& a, const Lines& lines,
                                      double diagonal_weight = 1) {
  double worst[1]{};
  team.each(a.size, [&](int i) {
    double diagonal = 0;
    double others = 0;
    double zero = 0;
    a.along(lines, i, [&](int j, T value) {
      const double size = magnitude(value);
      diagonal = j == i ? diagonal_weight * size : diagonal;
      others += j == i ? 0 : size;
      zero += 0 * size;
    });
    worst[0] = Team::larger_or_nan(worst[0], zero + (others < diagonal ? others / diagonal
                                                     : others > 0      ? 1
                                                                       : NAN));
  });
  team.maximise(worst);
  return 1 - worst[0];
}

}  // namespace lacuna::detail::batch
