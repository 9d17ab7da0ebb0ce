#pragma once

#include <memory>

#include "lacuna/kernels/sparse_views.hpp"

// Products whose sum and product are other functions. A ring has identity(), add() and multiply().
namespace lacuna::detail {

/// Calls visit(entry of a, entry of b) for each column that two rows share, in ascending order. It walks the
/// shorter row, and searches the other.
template <class Visit>
LACUNA_INLINE void each_shared_column(const CsrView& a, Index a_row, const CsrView& b, Index b_row,
                                      Visit visit) {
  const Index a_first = a.offsets[a_row];
  const Index b_first = b.offsets[b_row];
  const auto a_length = static_cast<int>(a.offsets[a_row + 1] - a_first);
  const auto b_length = static_cast<int>(b.offsets[b_row + 1] - b_first);
  const std::int32_t* a_columns = a.columns + a_first;
  const std::int32_t* b_columns = b.columns + b_first;
  const bool searches = lesser(a_length, b_length) < greater(a_length, b_length) / 8;
  if (a_length == 0 || b_length == 0) return;
  // Only the row that advances is read again, since on a GPU each thread's row is in a different cache line.
  std::int32_t left = a_columns[0];
  std::int32_t right = b_columns[0];
  for (int i = 0, j = 0;;) {
    if (left == right) visit(a_first + i, b_first + j);
    const bool a_moves = left <= right;
    const bool b_moves = right <= left;
    if (searches && !b_moves && a_length > b_length) {
      i = static_cast<int>(partition_point(i, a_length, [&](Index k) { return a_columns[k] < right; }));
    } else if (searches && !a_moves && b_length > a_length) {
      j = static_cast<int>(partition_point(j, b_length, [&](Index k) { return b_columns[k] < left; }));
    } else {
      i += a_moves ? 1 : 0;
      j += b_moves ? 1 : 0;
    }
    if (i == a_length || j == b_length) return;
    if (a_moves) left = a_columns[i];
    if (b_moves) right = b_columns[j];
  }
}

/// All values have one type, and none is conjugated.
struct SemiringJob {
  CsrView left;
  const void* left_values = nullptr;
  Strided right;  // A dense operand, or the values of `turned`.
  Strided out;
  Extent extent;  // Of a dense result, or the entries of a sparse one as a column.
  // Only for a sparse right operand: its transpose, and the result's pattern.
  CsrView turned = {};
  CsrView entries = {};

  template <class T, class Ring>
  LACUNA_INLINE T add_product(const Ring& ring, T sum, Index entry, Position other) const {
    return ring.add(sum, ring.multiply(static_cast<const T*>(left_values)[entry], right.element<T>(other)));
  }

  template <class T, class Ring>
  LACUNA_INLINE T dense_element(const Ring& ring, Position at) const {
    T sum = ring.identity();
    for (Index entry = left.offsets[at.row], end = left.offsets[at.row + 1]; entry < end; ++entry)
      sum = add_product(ring, sum, entry, {left.columns[entry], at.col});
    return sum;
  }

  template <class T, class Ring>
  LACUNA_INLINE void compute(const Ring& ring, Index number) const {
    const Position at = extent.at(number);
    T sum = ring.identity();
    if (turned.offsets.data != nullptr) {
      each_shared_column(left, entries.row_of(number), turned, entries.columns[number],
                         [&](Index own, Index other) {
                           sum = add_product(ring, sum, own, {other, 0});
                         });
    } else {
      sum = dense_element<T>(ring, at);
    }
    out.element<T>(at) = sum;
  }
};

enum class BuiltinRing : std::uint8_t { min_plus, max_plus, max_times, max_min, or_and, users };

/// A semiring as the library sees it. Only a user's semiring has the function pointers.
struct CompiledSemiring {
  BuiltinRing builtin = BuiltinRing::users;
  std::shared_ptr<const void> ring = {};
  void (*on_host)(const void* ring, const SemiringJob& job, Index begin, Index end) = nullptr;
  /// Returns a cudaError_t. Null if the file wasn't compiled as CUDA.
  int (*on_device)(const void* ring, const SemiringJob& job, CUstream_st* stream) = nullptr;
};

}  // namespace lacuna::detail
