// Gustavson's method: each thread has a mark for each column.
#include <omp.h>

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {
namespace {

class RowMerger {
 public:
  /// There are only as many threads as keep their marks within the operands' size, or 1 MB.
  RowMerger(Device& device, const CsrView& left, const CsrView& right)
      : left_(left),
        right_(right),
        threads_(static_cast<int>(std::clamp<Index>(
            greater<Index>(left.nnz + right.nnz, 1 << 18) / (right.cols + 1), 1, omp_get_max_threads()))),
        marks_(device.array<std::int32_t>(right.cols * threads_)) {}

  /// Calls visit(row, marks) for each row. Marks start at -1.
  template <class Visit>
  void each_row(Visit visit) const {
    std::fill_n(marks_.data(), marks_.size, -1);
#pragma omp parallel for schedule(dynamic, 64) num_threads(threads_) if (left_.nnz > 1024)
    for (Index row = 0; row < left_.rows; ++row)
      visit(row, marks_.data() + right_.cols * omp_get_thread_num());
  }

  /// Calls visit(entry of left, entry of right) for each product that adds to the row.
  template <class Visit>
  void each_pair(Index row, Visit visit) const {
    for (Index a = left_.offsets[row]; a < left_.offsets[row + 1]; ++a) {
      const Index end = right_.offsets[Index{left_.columns[a]} + 1];
      for (Index b = right_.offsets[left_.columns[a]]; b < end; ++b) visit(a, b);
    }
  }

  /// Calls found(column) once for each column of the row.
  template <class Found>
  void each_column(Index row, std::int32_t* marks, Found found) const {
    each_pair(row, [&](Index /*a*/, Index b) {
      if (std::exchange(marks[right_.columns[b]], static_cast<std::int32_t>(row)) != row)
        found(right_.columns[b]);
    });
  }

 private:
  CsrView left_;
  CsrView right_;
  int threads_;
  Array<std::int32_t> marks_;
};

template <class T>
void multiply(const RowMerger& merger, const SparseProduct& job) {
  const auto* a_values = static_cast<const T*>(job.a_values);
  const auto* b_values = static_cast<const T*>(job.b_values);
  const T weight = job.weight.as<T>();
  merger.each_row([&](Index row, std::int32_t* positions) {
    T* values = static_cast<T*>(job.out) + job.c.offsets[row];
    const Index length = job.c.length(row);
    for (std::int32_t k = 0; k < length; ++k) positions[job.c.columns[job.c.offsets[row] + k]] = k;
    std::fill_n(values, length, T{});
    merger.each_pair(row, [&](Index i, Index j) {
      T& sum = values[positions[job.b.columns[j]]];
      sum = multiply_add(a_values[i], b_values[j], sum);
    });
    for (Index k = 0; k < length; ++k) values[k] = scaled(weight, values[k]);
  });
}

}  // namespace

SymbolicResult CpuProducts::product_pattern(const CsrView& left, const CsrView& right, DType dtype) {
  const RowMerger merger(device(), left, right);
  const Array<Index> starts = device().array<Index>(left.rows + 1);
  Index* start = starts.data();
  std::fill_n(start, starts.size, 0);
  merger.each_row([&](Index row, std::int32_t* marks) {
    merger.each_column(row, marks, [&](std::int32_t /*col*/) { ++start[row]; });
  });
  device().exclusive_scan(start, starts.size);
  const PatternBuilder builder =
      product_builder(device(), left.rows, right.cols, start[left.rows], size_of(dtype));
  builder.copy_offsets(start);
  merger.each_row([&](Index row, std::int32_t* marks) {
    std::int32_t* next = builder.columns() + start[row];
    merger.each_column(row, marks, [&](std::int32_t col) { *next++ = col; });
    std::sort(builder.columns() + start[row], next);
  });
  return {builder.finish()};
}

Task CpuProducts::product_values(const SparseProduct& job) {
  return counted([job, merger = RowMerger(device(), job.a, job.b)] {
    dispatch(job.dtype, [&]<class T>(T) { multiply<T>(merger, job); });
  });
}

void CpuProducts::vendor_sparse_product(SparseState& out, const SparseState& left, const SparseState& right) {
  out.adopt(product_pattern(left.pattern->csr, right.pattern->csr, out.dtype()).pattern);
  allocate(device(), *out.values);
  product_values({left.pattern->csr, right.pattern->csr, out.pattern->csr, left.values->data,
                  right.values->data, out.values->data, out.dtype()})();
}

}  // namespace lacuna::detail
