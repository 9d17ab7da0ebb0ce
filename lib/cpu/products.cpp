// What stands in for cuBLAS and cuSPARSE on the CPU.
#include <omp.h>

#include <Eigen/Core>
#include <algorithm>

#include "cpu/cpu_backend.hpp"
#include "data/sparse.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// The array as it lies in memory: itself if column-major, and otherwise its transpose.
template <class T>
Eigen::Map<Dense<T>, 0, Eigen::OuterStride<>> stored(const BlasArray& array) {
  const BlasArray by_columns = array.layout == Layout::col_major ? array : array.transposed();
  return {static_cast<T*>(array.data), by_columns.rows, by_columns.cols, Eigen::OuterStride<>(array.stride)};
}

/// Each mix of layouts would be another instance of Eigen's product, at seconds of build time each, so other
/// operands are copied. That is small beside the product's arithmetic.
template <class T>
Eigen::Ref<const Dense<T>> by_columns(const BlasArray& array, Dense<T>& copy) {
  if (array.layout == Layout::col_major && !array.conjugated) return stored<T>(array);
  copy = stored<T>(array);
  if (array.layout == Layout::row_major) copy.transposeInPlace();
  if (array.conjugated) copy = copy.conjugate();
  return copy;
}

template <class T>
void multiply_dense(BlasArray left, BlasArray right, const BlasArray& out, T alpha, T beta) {
  if (out.layout == Layout::row_major) left = std::exchange(right, left.transposed()).transposed();
  Dense<T> left_copy;
  Dense<T> right_copy;
  auto result = stored<T>(out);
  if (beta == T{}) result.setZero();
  if (beta != T{} && beta != T{1}) result *= beta;
  result.noalias() += alpha * by_columns(left, left_copy) * by_columns(right, right_copy);
}

template <class T>
void multiply_sparse(const VendorSparse& left, const BlasArray& right, const BlasArray& out, T alpha,
                     T beta) {
  const auto at = [](const BlasArray& array, Index row, Index col) -> T& {
    return static_cast<T*>(
        array.data)[array.layout == Layout::row_major ? row * array.stride + col : col * array.stride + row];
  };
  const CsrValues values{left.values, nullptr, left.conjugated};
  for (Index col = 0; col < out.cols; ++col) {
    for (Index row = 0; row < out.rows; ++row)
      at(out, row, col) = beta == T{} ? T{} : beta * at(out, row, col);
    for (Index row = 0; row < left.csr.rows; ++row) {
      for (Index entry = left.csr.offsets[row]; entry < left.csr.offsets[row + 1]; ++entry) {
        const Position place =
            left.transposed ? Position{left.csr.columns[entry], row} : Position{row, left.csr.columns[entry]};
        at(out, place.row, col) =
            multiply_add(alpha * values.load<T>(entry), at(right, place.col, col), at(out, place.row, col));
      }
    }
  }
}

/// Calls visit(entry of left, entry of right) for each product that adds to one row of left * right.
template <class Visit>
void for_each_pair(const CsrView& left, const CsrView& right, Index row, Visit visit) {
  for (Index a = left.offsets[row]; a < left.offsets[row + 1]; ++a) {
    const Index end = right.offsets[left.columns[a] + 1];
    for (Index b = right.offsets[left.columns[a]]; b < end; ++b) visit(a, b);
  }
}

/// Gustavson's method: each thread marks the columns that its row has met.
class RowMerger {
 public:
  RowMerger(Device& device, const CsrView& left, const CsrView& right)
      : left_(left), right_(right), marks_(device.array<std::int32_t>(right.cols * omp_get_max_threads())) {}

  /// Calls visit(row, marks) for each row. Marks start at -1.
  template <class Visit>
  void each_row(Visit visit) const {
    std::fill_n(marks_.data(), marks_.size, -1);
#pragma omp parallel for schedule(dynamic, 64)
    for (Index row = 0; row < left_.rows; ++row)
      visit(row, marks_.data() + right_.cols * omp_get_thread_num());
  }

  /// Calls found(column) once for each column of the row.
  template <class Found>
  void each_column(Index row, std::int32_t* marks, Found found) const {
    for_each_pair(left_, right_, row, [&](Index /*a*/, Index b) {
      if (std::exchange(marks[right_.columns[b]], static_cast<std::int32_t>(row)) != row)
        found(right_.columns[b]);
    });
  }

 private:
  CsrView left_;
  CsrView right_;
  Array<std::int32_t> marks_;
};

PatternPtr product_pattern(Device& device, const RowMerger& merger, Index rows, Index cols) {
  const Array<Index> starts = device.array<Index>(rows + 1);
  Index* start = starts.data();
  std::fill_n(start, rows + 1, 0);
  merger.each_row([&](Index row, std::int32_t* marks) {
    merger.each_column(row, marks, [&](std::int32_t /*col*/) { ++start[row]; });
  });
  device.exclusive_scan(start, rows + 1);
  const PatternBuilder builder(device, rows, cols, start[rows]);
  for (Index row = 0; row <= rows; ++row) builder.offsets().set(row, start[row]);
  merger.each_row([&](Index row, std::int32_t* marks) {
    std::int32_t* next = builder.columns() + start[row];
    merger.each_column(row, marks, [&](std::int32_t col) { *next++ = col; });
    std::sort(builder.columns() + start[row], next);
  });
  return builder.finish();
}

}  // namespace

Task CpuBackend::vendor_product(const VendorProduct& product) {
  return counted([=] {
    dispatch(product.dtype, [&]<class T>(T) {
      using Standard = TypeFor<dtype_of<T>>;
      if (const auto* sparse = std::get_if<VendorSparse>(&product.left)) {
        multiply_sparse(*sparse, product.right, product.out, convert<T>(product.alpha),
                        convert<T>(product.beta));
      } else {
        multiply_dense(std::get<BlasArray>(product.left), product.right, product.out,
                       convert<Standard>(product.alpha), convert<Standard>(product.beta));
      }
    });
  });
}

Task CpuBackend::sampled_product(const SampledProduct& product) {
  return counted([=] {
    dispatch(product.dtype, [&]<class T>(T) {
#pragma omp parallel for schedule(dynamic, 64)
      for (Index row = 0; row < product.csr.rows; ++row) {
        for (Index entry = product.csr.offsets[row]; entry < product.csr.offsets[row + 1]; ++entry) {
          T sum{};
          for (Index k = 0; k < product.depth; ++k)
            sum = multiply_add(product.left.load<T>({row, k}),
                               product.right.load<T>({product.csr.columns[entry], k}), sum);
          product.finish(entry, sum);
        }
      }
    });
  });
}

void CpuBackend::sparse_product(SparseState& out, const SparseState& left, const SparseState& right) {
  const CsrView a = left.pattern->csr;
  const CsrView b = right.pattern->csr;
  const RowMerger merger(device(), a, b);
  out.adopt(product_pattern(device(), merger, a.rows, b.cols));
  allocate(device(), *out.values);
  const CsrView c = out.pattern->csr;
  dispatch(out.dtype(), [&]<class T>(T) {
    const auto* a_values = static_cast<const T*>(left.values->data);
    const auto* b_values = static_cast<const T*>(right.values->data);
    merger.each_row([&](Index row, std::int32_t* places) {
      T* values = static_cast<T*>(out.values->data) + c.offsets[row];
      for (std::int32_t k = 0; k < c.length(row); ++k) {
        places[c.columns[c.offsets[row] + k]] = k;
        values[k] = T{};
      }
      for_each_pair(a, b, row, [&](Index i, Index j) {
        values[places[b.columns[j]]] = multiply_add(a_values[i], b_values[j], values[places[b.columns[j]]]);
      });
    });
  });
}

}  // namespace lacuna::detail
