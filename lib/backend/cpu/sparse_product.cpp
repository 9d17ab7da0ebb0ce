// Gustavson's method: each thread has a mark for each column.
#include <algorithm>
#include <array>
#include <span>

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
    constexpr Index ahead = 12;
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

  /// Calls note(column, whether it is new) for the columns of the row's products.
  template <class Note>
  void each_column(Index row, std::int32_t* marks, Note note) const {
    const auto mark = static_cast<std::int32_t>(row);
    const std::int32_t* columns = right_.columns;
    std::span<const std::int32_t> before;
    each_term(row, [&](Index /*a*/, Index first, Index end) {
      const std::span own(columns + first, columns + end);
      constexpr std::size_t worth_comparing = 12;
      if (own.size() >= worth_comparing && own.size() == before.size() && own[0] == before[0] &&
          std::ranges::equal(own, before))
        return;
      before = own;
      for (const std::int32_t col : own) note(col, std::exchange(marks[col], mark) != mark);
    });
  }

 private:
  CsrView left_;
  CsrView right_;
  int threads_;
  Array<std::int32_t> marks_;
};

template <class T>
void multiply_merged(const RowMerger& merger, const SparseProduct& job) {
  const auto* a_values = static_cast<const T*>(job.a_values);
  const auto* b_values = static_cast<const T*>(job.b_values);
  const std::int32_t* b_columns = job.b.columns;
  const T weight = job.weight.as<T>();
  merger.each_run([&, b_values, b_columns](Index row, Index end_row, std::int32_t* positions) {
    for (; row < end_row; ++row) {
      T* values = static_cast<T*>(job.out) + job.c.offsets[row];
      const auto columns = columns_of(job.c, row);
      for (std::int32_t k = 0; k < std::ssize(columns); ++k) {
        positions[columns[k]] = k;
        values[k] = T{};
      }
      const auto add_row = [=](Index a, Index first, Index end) {
        const T factor = a_values[a];
        for (Index b = first; b < end; ++b) {
          T& sum = values[positions[b_columns[b]]];
          sum = multiply_add(factor, b_values[b], sum);
        }
      };
      merger.each_term(row, add_row, b_values);
      if (weight == convert<T>(1)) continue;
      for (T& value : std::span(values, columns.size())) value = scaled(weight, value);
    }
  });
}

}  // namespace

SymbolicResult CpuProducts::product_pattern(const CsrView& left, const CsrView& right, DType dtype) {
  const RowMerger merger(device(), left, right);
  const Array<Index> starts = device().array<Index>(left.rows + 1);
  Index* start = starts.data();
  start[left.rows] = 0;
  merger.clear_marks();
  merger.each_run([&](Index begin, Index end, std::int32_t* marks) {
    Index length = 0;
    for (Index row = begin; row < end; ++row) {
      if (row == begin || !repeats_row_before(left, row)) {
        length = 0;
        merger.each_column(row, marks, [&](std::int32_t /*col*/, bool is_new) { length += Index{is_new}; });
      }
      start[row] = length;
    }
  });
  device().exclusive_scan(start, starts.size);
  const PatternBuilder builder =
      product_builder(device(), left.rows, right.cols, start[left.rows], size_of(dtype));
  builder.copy_offsets(start);
  merger.clear_marks();
  merger.each_run([&](Index begin, Index end, std::int32_t* marks) {
    const auto sort = simd().sort_distinct;
    for (Index row = begin; row < end; ++row) {
      std::int32_t* columns = builder.columns() + start[row];
      const Index length = start[row + 1] - start[row];
      if (row > begin && repeats_row_before(left, row)) {
        std::copy_n(columns - length, length, columns);
        continue;
      }
      // Writing every column, and keeping the new ones, saves a branch that can't be predicted.
      Index found = 0;
      merger.each_column(row, marks, [&found, columns, length](std::int32_t col, bool is_new) {
        if (found < length) columns[found] = col;
        found += Index{is_new};
      });
      sort(columns, length);
    }
  });
  return {builder.finish()};
}

Task CpuProducts::product_values(const SparseProduct& job) {
  return counted([job, merger = RowMerger(device(), job.a, job.b)] {
    dispatch(job.dtype, [&]<class T>(T) { multiply_merged<T>(merger, job); });
  });
}

void CpuProducts::vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) {
  out.adopt(product_pattern(left.pattern->csr, right.pattern->csr, out.dtype()).pattern);
  allocate(device(), *out.values);
  product_values({left.pattern->csr, right.pattern->csr, out.pattern->csr, left.values->data,
                  right.values->data, out.values->data, out.dtype()})();
}

}  // namespace lacuna::detail
