// What stands in for cuBLAS and cuSPARSE on the CPU, and the sampled product.
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/dense_product.hpp"
#include "backend/cpu/simd/kernels.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

// Only plans that were made for a GPU come to these.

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
        const Position element =
            left.transposed ? Position{left.csr.columns[entry], row} : Position{row, left.csr.columns[entry]};
        at(out, element.row, col) = multiply_add(alpha * values.load<T>(entry), at(right, element.col, col),
                                                 at(out, element.row, col));
      }
    }
  }
}

template <class S>
void sample_halves(const SampledProduct& job) {
  for (Index entry = 0; entry < job.csr.nnz; ++entry) {
    const Index row = job.csr.row_of(entry);
    double sum = 0;
    for (Index k = 0; k < job.depth; ++k)
      sum += job.left.element<S>({row, k}) * job.right.element<S>({job.csr.columns[entry], k});
    job.finish(entry, static_cast<float>(sum));
  }
}

}  // namespace

Task CpuProducts::vendor_product(const VendorProduct& product) {
  if (std::holds_alternative<BlasArray>(product.left)) return counted(dense_product(device(), product));
  return counted([=] {
    dispatch(product.dtype, [&]<class T>(T) {
      multiply_sparse(std::get<VendorSparse>(product.left), product.right, product.out,
                      convert<T>(product.alpha), convert<T>(product.beta));
    });
  });
}

Task CpuProducts::sampled_product(const SampledProduct& product) {
  return counted([=] {
    if (is_half(product.factor_type))
      return dispatch<half_types>(product.factor_type, [&]<class S>(S) { sample_halves<S>(product); });
    constexpr Index grain = 32768;  // Multiplications.
    share_rows(product.csr, ceil_div(grain, product.depth + 8),
               [&](Index begin, Index end, int /*thread*/) { simd().sampled(product, begin, end); });
  });
}

}  // namespace lacuna::detail
