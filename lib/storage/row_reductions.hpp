#pragma once

#include "lacuna/base/payloads.hpp"
#include "lacuna/kernels/reduction.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {

/// out(i) comes from row first_row + i of the matrix, which isn't transposed if it is sparse.
struct RowReductionJob {
  RowReduction reduction;
  Lookup matrix;
  Index cols = 0;
  Index first_row = 0;
  Lookup partner = {};  // Of a dot product, which takes its column first_col + i.
  Index first_col = 0;
};

/// An extreme is kept as its value in `first`, negated for a minimum, and its column in `second`.
struct RowReducer : RowReductionJob {
  using Of = RowReduction::Of;
  using Wide = Complex<double>;

  // A row that several threads share has room for `parts` results, of which the first `left` are still to be
  // combined.
  Index parts = 1;
  Index left = 1;
  Partial* partials = nullptr;

  LACUNA_INLINE bool seeks_extreme() const { return reduction.seeks_extreme(); }
  LACUNA_INLINE bool is_sparse() const { return matrix.csr.offsets.data != nullptr; }
  LACUNA_INLINE double sign() const { return reduction.of == Of::min || reduction.of == Of::argmin ? -1 : 1; }
  LACUNA_INLINE Reduction sums() const { return {reduction.of == Of::norm ? ReduceOp::norm : ReduceOp::sum}; }
  LACUNA_INLINE Partial nothing() const {
    return seeks_extreme() ? Partial{-HUGE_VAL, HUGE_VAL, 0} : Partial{};
  }

  /// A NaN beats any number, and the first of equals wins.
  LACUNA_INLINE Partial combine(const Partial& a, const Partial& b) const {
    if (!seeks_extreme()) return sums().combine(a, b);
    const bool are_equal = a.first == b.first || (std::isnan(a.first) && std::isnan(b.first));
    return (are_equal ? b.second < a.second : b.first > a.first || std::isnan(b.first)) ? b : a;
  }

  LACUNA_INLINE void add(Partial& partial, Index number, Index col, Wide value) const {
    if (seeks_extreme()) {
      partial = combine(partial, {sign() * value.re, static_cast<double>(col), 0});
    } else if (reduction.of == Of::count) {
      partial.first += reduction.only_stored || !(value == Wide{}) ? 1 : 0;
    } else if (reduction.of != Of::dot) {
      sums().add(partial, {}, value);
    } else if (const Position at = partner.locate({col, first_col + number}); at.row >= 0) {
      const Wide other = load_as<Wide>(partner.values, partner.dtype, at);
      sums().add(partial, {},
                 !is_complex(partner.dtype)  ? other.re * value
                 : !is_complex(matrix.dtype) ? value.re * other
                                             : value * other);
    }
  }

  LACUNA_INLINE Partial part_of_row(Index number, Index part) const {
    const Index row = first_row + number;
    const Index first = is_sparse() ? matrix.csr.offsets[row] : 0;
    const Index length = is_sparse() ? matrix.csr.length(row) : cols;
    Partial partial = nothing();
    for (Index k = part; k < length; k += parts) {
      add(partial, number, is_sparse() ? matrix.csr.columns[first + k] : k,
          load_as<Wide>(matrix.values, matrix.dtype,
                        is_sparse() ? Position{first + k, 0} : Position{row, k}));
    }
    if (part > 0 || length == cols || !seeks_extreme() || reduction.only_stored) return partial;
    const Index absent =
        partition_point(0, length, [&](Index k) { return matrix.csr.columns[first + k] == k; });
    return combine(partial, {sign() * 0, static_cast<double>(absent), 0});
  }

  /// The last stage, which gives a row's result.
  LACUNA_INLINE Wide operator()(Index number) const {
    Partial total = parts == 1 ? part_of_row(number, 0) : nothing();
    for (Index k = 0; k < left && parts > 1; ++k) total = combine(total, partials[number * parts + k]);
    Wide result{};
    if (!seeks_extreme()) {
      Reduction{sums().op, DType::c128, false, &result}.store(total);
    } else if (total.second != HUGE_VAL) {
      result.re = reduction.gives_extreme() ? sign() * total.first : total.second;
    }
    return result;
  }
};

struct PreparedRowReducer {
  RowReducer reducer;
  Task first_stages;  // It owns the workspace. Empty if one thread takes a whole row.
};

// These allocate their workspace now.
PreparedRowReducer prepare_row_reducer(Device& device, const RowReductionJob& job, Index rows);
Task reduce_each_row(Device& device, const RowReductionJob& job, const DenseState& out);

}  // namespace lacuna::detail
