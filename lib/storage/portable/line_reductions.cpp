// Several threads take each row's elements in turn, and their results are then combined in a fixed order.
#include "storage/line_reductions.hpp"

#include <algorithm>

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

using Of = LineReduction::Of;
using Wide = Complex<double>;
constexpr Index fan_in = 32;

/// An extreme is kept as its value in `first`, negated for a minimum, and its column in `second`.
struct Lines : LineJob {
  LACUNA_INLINE bool seeks_extreme() const { return reduction.of <= Of::argmin; }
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
    } else if (reduction.of == Of::norm) {
      sums().add(partial, {}, value);
    } else if (const Position at = partner.locate({col, first_col + number}); at.row >= 0) {
      const Wide other = load_as<Wide>(partner.values, partner.dtype, at);
      sums().add(partial, {},
                 !is_complex(partner.dtype)  ? other.re * value
                 : !is_complex(matrix.dtype) ? value.re * other
                                             : value * other);
    }
  }

  LACUNA_INLINE Partial part_of_row(Index number, Index part, Index parts) const {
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

  LACUNA_INLINE void store(const Partial& total, const Strided& out, DType dtype, Index number) const {
    if (!seeks_extreme()) {
      const Index bytes = number * out.row_stride * size_of(dtype);
      return Reduction{sums().op, dtype, false, static_cast<char*>(out.data) + bytes}.store(total);
    }
    const bool is_empty = total.second == HUGE_VAL;
    store_as(out, dtype, {number, 0},
             is_empty                  ? 0
             : reduction.of <= Of::min ? sign() * total.first
                                       : total.second);
  }
};

/// Enough threads to fill a GPU, or for a sparse matrix a few entries each.
Index parts_for(const Lines& lines, Index rows) {
  constexpr Index enough_threads = Index{1} << 17;
  const Index mean_length = lines.is_sparse() ? lines.matrix.csr.nnz / lines.matrix.csr.rows : lines.cols;
  const bool is_across = !lines.is_sparse() &&
                         std::abs(lines.matrix.values.row_stride) < std::abs(lines.matrix.values.col_stride);
  return std::clamp<Index>(greater(enough_threads / rows, is_across ? 1 : fan_in), 1,
                           greater<Index>(mean_length / 4, 1));
}

void run(Device& device, Lines lines, Index parts, Partial* partials, const DenseState& result) {
  const Index rows = result.rows;
  const Strided out = strided(result);
  const DType dtype = result.dtype;
  const bool by_rows = lines.is_sparse() ||
                       std::abs(lines.matrix.values.col_stride) <= std::abs(lines.matrix.values.row_stride);
  for_each(device, rows * parts, [=] LACUNA_HD(Index thread) {
    const Position at = Extent{rows, parts, !by_rows}.at(thread);
    const Partial partial = lines.part_of_row(at.row, at.col, parts);
    parts == 1 ? lines.store(partial, out, dtype, at.row) : void(partials[at.row * parts + at.col] = partial);
  });
  for (Index count = parts; count > 1; count = ceil_div(count, fan_in)) {
    const Index left = ceil_div(count, fan_in);
    for_each(device, rows * left, [=] LACUNA_HD(Index thread) {
      Partial* own = partials + thread / left * parts;
      Partial total = lines.nothing();
      for (Index k = thread % left; k < count; k += left) total = lines.combine(total, own[k]);
      left == 1 ? lines.store(total, out, dtype, thread) : void(own[thread % left] = total);
    });
  }
}

}  // namespace

Task reduce_lines(Device& device, const LineJob& job, const DenseState& out) {
  if (out.rows == 0) return {};
  const Lines lines{job};
  const Index parts = parts_for(lines, out.rows);
  return [=, &device, partials = device.array<Partial>(parts > 1 ? out.rows * parts : 0)] {
    run(device, lines, parts, partials.data(), out);
  };
}

}  // namespace lacuna::detail
