// Dense products on the CPU. The BLAS's own threads would change the bits with their number, so it gets parts
// that depend on the shapes alone, each on one thread.
#include "backend/cpu/dense_product.hpp"

#include <cblas.h>

#include <algorithm>

#include "base/message.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

template <class T>
struct Blas;
#define LACUNA_BLAS(Type, letter)                      \
  template <>                                          \
  struct Blas<Type> {                                  \
    static constexpr auto gemm = cblas_##letter##gemm; \
    static constexpr auto gemv = cblas_##letter##gemv; \
  };
LACUNA_BLAS(float, s)
LACUNA_BLAS(double, d)
LACUNA_BLAS(Complex<float>, c)
LACUNA_BLAS(Complex<double>, z)
#undef LACUNA_BLAS

int blas_size(Index size) {
  if (size > std::numeric_limits<int>::max())
    fail<ShapeError>("a dense product has rows or columns that lie ", size,
                     " elements apart, and the BLAS takes at most 2^31 - 1");
  return static_cast<int>(size);
}

Index row_stride_of(const BlasArray& array) { return array.layout == Layout::row_major ? array.stride : 1; }

template <class T>
T* address_of(const BlasArray& array, Index row, Index col) {
  return static_cast<T*>(array.data) + row * row_stride_of(array) + col * row_stride_of(array.transposed());
}

/// The `number`-th of `parts` equal runs of rows.
template <class T>
BlasArray rows_of(BlasArray array, Index number, Index parts) {
  const Index first = even_cut(array.rows, number, parts);
  array.data = address_of<T>(array, first, 0);
  array.rows = even_cut(array.rows, number + 1, parts) - first;
  return array;
}

template <class T>
BlasArray cols_of(const BlasArray& array, Index number, Index parts) {
  return rows_of<T>(array.transposed(), number, parts).transposed();
}

/// A single row or column may come with any stride, but the BLAS checks it.
int leading_dimension(const BlasArray& array) {
  const BlasArray stored = array.layout == Layout::col_major ? array : array.transposed();
  return blas_size(greater<Index>(stored.cols <= 1 ? stored.rows : greater(stored.stride, stored.rows), 1));
}

/// The BLAS takes real numbers by value, and complex ones by address.
template <class T>
auto blas_number(const T& value) {
  if constexpr (ComplexLike<T>) {
    return &value;
  } else {
    return value;
  }
}

CBLAS_ORDER order_of(const BlasArray& array) {
  return array.layout == Layout::row_major ? CblasRowMajor : CblasColMajor;
}

template <class T>
void call_gemm(T alpha, const BlasArray& left, const BlasArray& right, T beta, const BlasArray& out) {
  const auto operation = [&](const BlasArray& array) {
    return array.layout == out.layout ? CblasNoTrans : array.conjugated ? CblasConjTrans : CblasTrans;
  };
  Blas<T>::gemm(order_of(out), operation(left), operation(right), blas_size(out.rows), blas_size(out.cols),
                blas_size(left.cols), blas_number(alpha), static_cast<const T*>(left.data),
                leading_dimension(left), static_cast<const T*>(right.data), leading_dimension(right),
                blas_number(beta), static_cast<T*>(out.data), leading_dimension(out));
}

template <class T>
void call_gemv(T alpha, BlasArray left, const BlasArray& right, T beta, const BlasArray& out) {
  if (left.rows == 1 && row_stride_of(left.transposed()) == 1) left.layout = Layout::row_major;
  // OpenBLAS 0.3.21 reads one element past a complex vector that multiplies columns, so the last is added
  // here.
  const bool holds_last = ComplexLike<T> && left.layout == Layout::col_major;
  if (holds_last && left.cols == 1) return call_gemm(alpha, left, right, beta, out);
  const Index cols = left.cols - (holds_last ? 1 : 0);
  const auto step = [](const BlasArray& vector) {
    return vector.rows == 1 ? 1 : blas_size(row_stride_of(vector));
  };
  Blas<T>::gemv(order_of(left), CblasNoTrans, blas_size(left.rows), blas_size(cols), blas_number(alpha),
                static_cast<const T*>(left.data), leading_dimension(left), static_cast<const T*>(right.data),
                step(right), blas_number(beta), static_cast<T*>(out.data), step(out));
  if (!holds_last) return;
  const T factor = scaled(alpha, *address_of<T>(right, cols, 0));
  const T* column = address_of<T>(left, 0, cols);
  for (Index row = 0; row < out.rows; ++row) {
    T& sum = *address_of<T>(out, row, 0);
    sum = multiply_add(factor, column[row], sum);
  }
}

template <class T>
void call_blas(T alpha, const BlasArray& left, const BlasArray& right, T beta, const BlasArray& out) {
  if (lesser(out.rows, out.cols) > 1 || left.cols == 0 || left.conjugated || right.conjugated) {
    call_gemm(alpha, left, right, beta, out);
  } else if (out.cols == 1) {
    call_gemv(alpha, left, right, beta, out);
  } else {
    call_gemv(alpha, right.transposed(), left.transposed(), beta, out.transposed());
  }
}

/// Into how many parts the result's rows and columns are cut, or else the sum that makes each element.
struct Parts {
  Index rows = 1;
  Index cols = 1;
  Index depth = 1;
};

Parts parts_of(const VendorProduct& product, bool may_cut_sums) {
  const Index rows = product.out.rows;
  const Index cols = product.out.cols;
  const Index depth = product.right.rows;
  constexpr Index most_parts = 64;
  constexpr Index grain =
      1 << 15;  // Elements read, or 16 times as many multiplications: about 10 microseconds.
  const Index reads = (rows + cols) * depth + rows * cols;
  const auto cost = static_cast<Index>(lesser(
      static_cast<double>(reads) + static_cast<double>(rows * cols) * static_cast<double>(depth) / 16, 1e15));
  const Index wanted = lesser(task_count(cost, grain), most_parts);
  // A longer sum in single precision would lose the digits of its later terms: 8192 equal ones lose 4e-5.
  const Index for_accuracy = has_single_precision(product.dtype) ? depth / 512 : 1;
  // The partial results are then small beside the operands.
  if (const Index longest = greater(rows, cols); may_cut_sums && depth >= 16 * longest)
    return {.depth = lesser(greater(wanted, for_accuracy), depth / (8 * longest))};
  // Each part packs its operands again, which a shorter side wouldn't pay for.
  const Index least_side = lesser(rows, cols) <= 16 ? 32 : 128;
  Parts parts;
  while (2 * parts.rows * parts.cols <= wanted &&
         greater(rows / parts.rows, cols / parts.cols) >= 2 * least_side)
    (rows / parts.rows >= cols / parts.cols ? parts.rows : parts.cols) *= 2;
  return parts;
}

template <class T>
void multiply_in_parts(const VendorProduct& product, const Parts& parts, T* partials) {
  const auto& left = std::get<BlasArray>(product.left);
  const BlasArray& out = product.out;
  const T alpha = convert<T>(product.alpha);
  const T beta = convert<T>(product.beta);
  const Index size = out.rows * out.cols;
  const auto partial = [&](Index part) {
    return part == 0 ? out
                     : BlasArray{partials + (part - 1) * size, out.rows, out.cols,
                                 out.layout == Layout::row_major ? out.cols : out.rows, out.layout};
  };
  share_tasks(parts.rows * parts.cols * parts.depth, [&](Index task, int /*thread*/) {
    const OneThread alone;
    if (parts.depth > 1)
      return call_blas(alpha, cols_of<T>(left, task, parts.depth),
                       rows_of<T>(product.right, task, parts.depth), task == 0 ? beta : T{}, partial(task));
    const Index row = task / parts.cols;
    const Index col = task % parts.cols;
    call_blas(alpha, rows_of<T>(left, row, parts.rows), cols_of<T>(product.right, col, parts.cols), beta,
              cols_of<T>(rows_of<T>(out, row, parts.rows), col, parts.cols));
  });
  // In pairs, so that the error grows only with the logarithm of their number.
  for (Index gap = 1; gap < parts.depth; gap *= 2) {
    for (Index part = 0; part + gap < parts.depth; part += 2 * gap) {
      const BlasArray to = out.layout == Layout::row_major ? partial(part) : partial(part).transposed();
      for (Index row = 0; row < to.rows; ++row) {
        T* sums = address_of<T>(to, row, 0);
        std::transform(sums, sums + to.cols, partials + (part + gap - 1) * size + row * to.cols, sums,
                       std::plus());
      }
    }
  }
}

}  // namespace

Task dense_product(Device& device, const VendorProduct& product) {
  const Index size = product.out.rows * product.out.cols;
  if (size == 0) return [] {};
  const Parts parts = parts_of(product, true);
  const BufferPtr partials =
      parts.depth > 1 ? device.allocate((parts.depth - 1) * size, size_of(product.dtype)) : nullptr;
  return [=] {
    dispatch(product.dtype, [&]<class T>(T) {
      multiply_in_parts(product, parts, partials ? static_cast<T*>(partials->data()) : nullptr);
    });
  };
}

void multiply_dense(const VendorProduct& product) {
  if (product.out.rows * product.out.cols == 0) return;
  const Parts parts = parts_of(product, false);
  dispatch(product.dtype, [&]<class T>(T) { multiply_in_parts<T>(product, parts, nullptr); });
}

}  // namespace lacuna::detail
