#pragma once

#include "lacuna/kernels/reduction.hpp"

// CSR as kernels see it, and what the traversals of all formats share. docs/formats.md describes each.
namespace lacuna::detail {

inline constexpr int warp_lanes = 32;

/// Row offsets: 32-bit unless the entry count needs 64.
struct Offsets {
  const void* data = nullptr;
  bool wide = false;

  LACUNA_INLINE Index operator[](Index i) const {
    return wide ? static_cast<const std::int64_t*>(data)[i] : static_cast<const std::int32_t*>(data)[i];
  }
};

/// The first index in [first, end) for which `is_before` is false, or `end`.
template <class Predicate>
LACUNA_INLINE Index partition_point(Index first, Index end, Predicate is_before) {
  while (first < end) {
    const Index middle = first + (end - first) / 2;
    if (is_before(middle)) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

struct CsrView {
  Index rows = 0;
  Index cols = 0;
  Index nnz = 0;
  Offsets offsets;
  const std::int32_t* columns = nullptr;

  LACUNA_INLINE Index length(Index row) const { return offsets[row + 1] - offsets[row]; }

  LACUNA_INLINE Index row_of(Index entry) const {
    return partition_point(0, rows, [&](Index row) { return offsets[row + 1] <= entry; });
  }

  /// The same, for an entry in or soon after `row`.
  LACUNA_INLINE Index row_from(Index row, Index entry) const {
    Index step = 1;
    for (; offsets[lesser(row + step, rows)] <= entry; step *= 2) row += step;
    return partition_point(row, lesser(row + step, rows) - 1,
                           [&](Index later) { return offsets[later + 1] <= entry; });
  }

  /// The row's first entry whose column is at least `col`, or the row's end.
  LACUNA_INLINE Index lower_bound(Index row, Index col) const {
#ifdef __CUDA_ARCH__
    return partition_point(offsets[row], offsets[row + 1], [&](Index entry) { return columns[entry] < col; });
#else
    // A CPU would mispredict half the branches of the usual search.
    Index first = offsets[row];
    Index count = offsets[row + 1] - first;
    for (; count > 1; count -= count / 2) first += count / 2 & -Index{columns[first + count / 2 - 1] < col};
    return first + Index{count == 1 && columns[first] < col};
#endif
  }

  /// The entry at (row, col), or -1.
  LACUNA_INLINE Index find(Index row, Index col) const {
    const Index entry = lower_bound(row, col);
    return entry < offsets[row + 1] && columns[entry] == col ? entry : -1;
  }
};

/// Values in a pattern's order. A transpose can read the original's values through `sources`.
struct CsrValues {
  const void* data = nullptr;
  const std::uint32_t* sources = nullptr;
  bool conjugated = false;

  template <class V>
  LACUNA_INLINE const V* address(Index entry) const {
    return static_cast<const V*>(data) + (sources != nullptr ? sources[entry] : entry);
  }
  template <class V>
  LACUNA_INLINE V load(Index entry) const {
    return conjugate(*address<V>(entry), conjugated);
  }
};

/// Load balancing: the sequence of entries and row ends is cut into tiles of about equal length.
struct CsrTiling {
  static constexpr int span = 960;
  static constexpr int longest_whole_row = 448;  // A cut moves back to the start of a row this short.
  static constexpr int capacity = span + longest_whole_row;

  struct alignas(16) Cut {
    Index row;
    Index entry;
  };

  const Cut* cuts = nullptr;  // count + 1 of them.
  Index count = 0;
};

/// Part of a row that is too long to be one thread's work.
struct alignas(16) RowChunk {
  static constexpr int span = 1024;

  std::int32_t row;
  std::int32_t number;
  Index first;  // Among the entries of all long rows.
};

/// A matrix in some format times a contiguous vector: what that format's traversal takes.
template <class View>
struct SpmvOf : View {
  const void* x = nullptr;
};

/// A loop's graph holds several copies of its body. The kernels of those after the last iteration do nothing.
struct Guard {
  const double* running = nullptr;  // The loop's condition.
  int* last_copy = nullptr;         // The one that made it false. Null outside such a graph.
  int copy = 0;

  LACUNA_INLINE bool skips() const { return last_copy != nullptr && *last_copy < copy; }
};

/// Memory through which the thread blocks of one kernel combine their results.
struct Scratch {
  static constexpr int most_reducing_blocks = 8192;

  unsigned* arrivals = nullptr;  // One for the grid, then one for each piece. Zero between kernels.
  void* carries = nullptr;       // Two values for each piece.
  Partial* partials = nullptr;   // One for each thread block, then one for each piece.
  Guard guard = {};
};

struct Launch {
  CUstream_st* stream = nullptr;
  int multiprocessors = 0;
  Scratch scratch;
  bool starts_early = false;  // Whether the GPU can start a kernel while the one before it finishes.
};

}  // namespace lacuna::detail
