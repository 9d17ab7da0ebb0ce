// Gustavson's method: each thread has a mark for each column.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd/kernels.hpp"
#include "device/threads.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {
namespace {

std::span<const std::int32_t> columns_of(const CsrView& csr, Index row) {
  return {csr.columns + csr.offsets[row], csr.columns + csr.offsets[row + 1]};
}

/// The rows of one node of a mesh have the same columns, and so have those of a product.
bool repeats_row_before(const CsrView& csr, Index row) {
  const auto own = columns_of(csr, row);
  const auto before = columns_of(csr, row - 1);
  return own.size() == before.size() && (own.empty() || own.back() == before.back()) &&
         std::ranges::equal(own, before);
}

constexpr Index short_row = 4;

/// Calls visit(entry, whether it is no repeat) for [first, end), and repeats the last to fill a batch. On
/// rows as short as an interpolation's, that costs less than mispredicting where each ends.
template <class Visit>
void each_batch(Index first, Index end, Visit visit) {
  for (; first < end; first += short_row) {
#pragma GCC unroll 4
    for (Index k = 0; k < short_row; ++k) visit(lesser(first + k, end - 1), first + k < end);
  }
}

class RowMerger {
 public:
  /// There are only as many threads as keep their marks within twice the operands' indices, or 1 MB.
  RowMerger(Device& device, const CsrView& left, const CsrView& right)
      : left_(left),
        right_(right),
        threads_(static_cast<int>(std::clamp<Index>(
            greater<Index>(2 * (left.nnz + right.nnz), 1 << 18) / (right.cols + 1), 1, thread_count()))),
        marks_(device.array<std::int32_t>(right.cols * threads_)) {}

  /// Calls visit(first row, end row, marks) for runs of rows.
  template <class Visit>
  void each_run(Visit visit) const {
    constexpr Index grain = 8192;  // Products.
    share_rows(
        left_, ceil_div(grain, right_.nnz / (right_.rows + 1) + 1),
        [&](Index begin, Index end, int thread) { visit(begin, end, marks_.data() + right_.cols * thread); },
        threads_);
  }

  void clear_marks() const {
    share_tasks(marks_.size < 65536 ? 1 : threads_,
                [&, all = marks_.size < 65536](Index task, int /*thread*/) {
                  std::fill_n(marks_.data() + task * right_.cols, all ? marks_.size : right_.cols, -1);
                });
  }

  /// Calls visit(entry of left, first entry of right, end of those) for each row of right that adds to the
  /// row. In a mesh without order, those rows are far apart, so they are asked for ahead of time.
  template <class T = void, class Visit>
  void each_term(Index row, Visit visit, const T* right_values = nullptr) const {
    constexpr Index ahead =
        12;  // On two Zen 5 cores, the square of triangles then takes 139 ms instead of 371.
    const CsrView left = left_;
    const CsrView right = right_;
    for (Index a = left.offsets[row], end = left.offsets[row + 1]; a < end; ++a) {
      if (a + 2 * ahead < left.nnz) {
        __builtin_prefetch(static_cast<const std::int32_t*>(right.offsets.data) +
                           (Index{left.columns[a + 2 * ahead]} << int{right.offsets.wide}));
        const Index soon = right.offsets[left.columns[a + ahead]];
        __builtin_prefetch(right.columns + soon);
        if constexpr (!std::is_void_v<T>) {
          __builtin_prefetch(right_values + soon);
          __builtin_prefetch(right_values + lesser(soon + 7, right.nnz));
        }
      }
      visit(a, right.offsets[left.columns[a]], right.offsets[Index{left.columns[a]} + 1]);
    }
  }

  /// Returns how many columns the row of the product has, and writes as many as there is room for.
  [[gnu::flatten]] Index find_columns(Index row, std::int32_t* marks, std::span<std::int32_t> room) const {
    const auto mark = static_cast<std::int32_t>(row);
    const std::int32_t* columns = right_.columns;
    Index found = 0;
    // Writing every column, and keeping the new ones, saves a branch that can't be predicted.
    const auto note = [&](std::int32_t col) {
      if (found < std::ssize(room)) room[found] = col;
      found += Index{std::exchange(marks[col], mark) != mark};
    };
    if (has_short_terms_) {
      each_term(row, [&](Index /*a*/, Index first, Index end) {
        each_batch(first, end, [&](Index b, bool /*is_real*/) { note(columns[b]); });
      });
    } else if (const auto [first, end] = dense_stretch(row); first < end) {
      each_distinct_term(row, [=](std::int32_t col) { marks[col] = mark; });
      found = simd().find_marked(marks, first, end, mark, room);
    } else {
      each_distinct_term(row, note);
    }
    return found;
  }

  bool has_short_terms() const { return has_short_terms_; }

 private:
  /// Calls visit(column) for the rows of right that add to the row, but for a long one like the one before.
  template <class Visit>
  void each_distinct_term(Index row, Visit visit) const {
    constexpr std::size_t worth_comparing = 12;
    std::span<const std::int32_t> before;
    each_term(row, [&](Index /*a*/, Index first, Index end) {
      const std::span own(right_.columns + first, right_.columns + end);
      if (own.size() >= worth_comparing && own.size() == before.size() && own[0] == before[0] &&
          std::ranges::equal(own, before))
        return;
      before = own;
#pragma GCC unroll 4
      for (const std::int32_t col : own) visit(col);
    });
  }

  /// The columns that the row spans, if they are few beside its products. Reading all their marks then costs
  /// less than sorting.
  std::pair<Index, Index> dense_stretch(Index row) const {
    constexpr Index least_mean_length = 16;
    constexpr Index marks_per_product = 16;
    if (right_.nnz < least_mean_length * right_.rows) return {};
    Index low = right_.cols;
    Index high = 0;
    Index products = 0;
    each_term(row, [&](Index /*a*/, Index first, Index end) {
      if (first == end) return;
      low = lesser<Index>(low, right_.columns[first]);
      high = greater<Index>(high, right_.columns[end - 1] + Index{1});
      products += end - first;
    });
    return {low, high - low <= marks_per_product * products ? high : low};
  }

  CsrView left_;
  CsrView right_;
  bool has_short_terms_ = right_.nnz <= short_row * right_.rows;
  int threads_;
  Array<std::int32_t> marks_;
};

/// Adds the row's products to `sums`, which start at 0, at the positions of their columns.
template <class T, class Sum>
void add_products(const RowMerger& merger, const SparseProduct& job, Index row, const std::int32_t* positions,
                  Sum* sums) {
  const auto* a_values = static_cast<const T*>(job.a_values);
  const auto* b_values = static_cast<const T*>(job.b_values);
  const std::int32_t* b_columns = job.b.columns;
  const bool takes_batches = merger.has_short_terms();
  const auto add_row = [&](Index a, Index first, Index end) {
    const Sum factor = convert<Sum>(a_values[a]);
    const auto add = [&](Index b, Sum& sum) { sum = multiply_add(factor, convert<Sum>(b_values[b]), sum); };
    if (takes_batches) {
      Sum unused{};
      return each_batch(first, end, [&](Index b, bool is_real) {
        add(b, *std::array{&unused, sums + positions[b_columns[b]]}[is_real]);
      });
    }
#pragma GCC unroll 4
    for (Index b = first; b < end; ++b) add(b, sums[positions[b_columns[b]]]);
  };
  merger.each_term(row, add_row, b_values);
}

template <class T>
[[gnu::flatten]] void multiply_merged(const RowMerger& merger, const SparseProduct& job, Index row,
                                      Index end_row, std::int32_t* positions) {
  const T weight = job.weight.as<T>();
  std::vector<WideOf<T>> wide;
  for (; row < end_row; ++row) {
    T* values = static_cast<T*>(job.out) + job.c.offsets[row];
    const auto columns = columns_of(job.c, row);
    for (std::int32_t k = 0; k < std::ssize(columns); ++k) {
      positions[columns[k]] = k;
      values[k] = T{};
    }
    if (std::same_as<T, WideOf<T>> || job.a.length(row) <= SparseProduct::most_plain_terms) {
      add_products<T>(merger, job, row, positions, values);
    } else {
      wide.assign(columns.size(), {});
      add_products<T>(merger, job, row, positions, wide.data());
      std::ranges::transform(wide, values, convert<T, WideOf<T>>);
    }
    if (weight == convert<T>(1)) continue;
    for (T& value : std::span(values, columns.size())) value = scaled(weight, value);
  }
}

}  // namespace

/// The rows are counted before the result is allocated. Counting finds their columns too, and keeps them as
/// far as they fit in a few times the left operand's room, which spares most products a second merge.
SymbolicResult CpuProducts::product_pattern_within(const CsrView& left, const CsrView& right, DType dtype,
                                                   Index longest_left_row) {
  constexpr Index kept_per_entry = 2;
  if (longest_left_row < left.nnz && has_row_beyond(device(), left, longest_left_row)) return {};
  const RowMerger merger(device(), left, right);
  const Array<Index> starts = device().array<Index>(left.rows + 1);
  const auto kept = device().array<std::int32_t>(kept_per_entry * left.nnz);
  const auto room_of = [&](Index begin, Index end) {
    return std::span(kept.data() + kept_per_entry * left.offsets[begin],
                     kept.data() + kept_per_entry * left.offsets[end]);
  };
  Index* start = starts.data();
  start[left.rows] = 0;
  merger.clear_marks();
  merger.each_run([&](Index begin, Index end, std::int32_t* marks) {
    std::span room = room_of(begin, end);
    for (Index row = begin; row < end; ++row) {
      const bool repeats = row > begin && repeats_row_before(left, row);
      start[row] = repeats ? start[row - 1] : merger.find_columns(row, marks, room);
      if (!repeats) room = room.subspan(lesser(start[row], std::ssize(room)));
    }
  });
  device().exclusive_scan(start, starts.size);
  const PatternBuilder builder =
      product_builder(device(), left.rows, right.cols, start[left.rows], size_of(dtype));
  builder.copy_offsets(start);
  merger.clear_marks();
  merger.each_run([&](Index begin, Index end, std::int32_t* marks) {
    const auto sort = simd().sort_distinct;
    std::span room = room_of(begin, end);
    for (Index row = begin; row < end; ++row) {
      std::int32_t* columns = builder.columns() + start[row];
      const Index length = start[row + 1] - start[row];
      if (row > begin && repeats_row_before(left, row)) {
        std::copy_n(columns - length, length, columns);
        continue;
      }
      const bool was_kept = length <= std::ssize(room);
      if (!was_kept) merger.find_columns(row, marks, {columns, columns + length});
      sort(was_kept ? room.data() : columns, length, columns);
      room = room.subspan(lesser(length, std::ssize(room)));
    }
  });
  return {builder.finish()};
}

Task CpuProducts::product_values(const SparseProduct& job) {
  return counted([job, merger = RowMerger(device(), job.a, job.b)] {
    dispatch(job.dtype, [&]<class T>(T) {
      merger.each_run([&](Index begin, Index end, std::int32_t* positions) {
        multiply_merged<T>(merger, job, begin, end, positions);
      });
    });
  });
}

void CpuProducts::vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) {
  out.adopt(product_pattern(left.pattern->csr, right.pattern->csr, out.dtype()).pattern);
  allocate(device(), *out.values);
  product_values({left.pattern->csr, right.pattern->csr, out.pattern->csr, left.values->data,
                  right.values->data, out.values->data, out.dtype()})();
}

}  // namespace lacuna::detail
