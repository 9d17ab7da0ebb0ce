#include "solve/direct/triangular.hpp"

#include "solve/direct/dependent_rows.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {
namespace {

template <int Lanes, class T>
void substitute_by_levels(Device& device, const TriangleOrder& order, CsrView csr, const T* values,
                          const T* b, T* x) {
  const Index skipped = order.side == TriangleOrder::Side::lower ? 0 : 1;
  for (Index level = 0; level < order.depth; ++level) {
    const std::int32_t* rows = order.rows.data() + order.level_starts[level];
    for_each<Lanes>(device, order.level_starts[level + 1] - order.level_starts[level],
                    [=] LACUNA_HD(Index k) {
                      const Index row = rows[k];
                      const Index first = csr.offsets[row] + skipped;
                      const Index end = first + csr.length(row) - 1;
                      const T sum = sum_over_lanes<Lanes, T>(first, end, [&](Index entry, T partial) {
                        return multiply_add(values[entry], x[csr.columns[entry]], partial);
                      });
                      if (is_first_lane<Lanes>())
                        x[row] = (b[row] - sum) / values[skipped == 0 ? end : first - 1];
                    });
  }
}

template <class T>
void substitute(Device& device, const TriangleOrder& order, RowFlags flags, CsrView csr, const T* values,
                const T* b, T* x) {
  if (device.info().is_gpu && !order.level_starts.empty())
    return (csr.nnz <= 5 * csr.rows ? substitute_by_levels<1, T>
                                    : substitute_by_levels<8, T>)(device, order, csr, values, b, x);
  const bool is_lower = order.side == TriangleOrder::Side::lower;
  for_each_in_order(device, order, flags, [=] LACUNA_HD(Index row) {
    // The entries farthest from the diagonal come first, since their unknowns are ready soonest.
    const Index first = is_lower ? csr.offsets[row] : csr.offsets[row + 1] - 1;
    const Index step = is_lower ? 1 : -1;
    const Index count = csr.length(row) - 1;
    const T right = b[row];
    const T pivot = values[first + count * step];
    const T sum = sum_over_lanes<warp_lanes, T>(0, count, [&](Index k, T partial) {
      const Index col = csr.columns[first + k * step];
      const T value = values[first + k * step];
      flags.await(col);
      return multiply_add(value, x[col], partial);
    });
    if (is_first_lane<warp_lanes>()) x[row] = (right - sum) / pivot;
  });
}

}  // namespace

OperatorPtr triangular_inverse(const SparsePtr& matrix) {
  const auto order = triangle_order_of(matrix->pattern);
  Device& device = current_device();
  const auto done = device.array<unsigned>(device.is_cuda() ? matrix->rows + 1 : 0);
  return function_operator(matrix->dtype(), {matrix->rows, matrix->cols}, "substitution", true,
                           [=, &device](const DensePtr& in, const DensePtr& out) {
                             device.submit([=, &device, b = *in, x = *out] {
                               dispatch(x.dtype, [&]<class T>(T) {
                                 substitute(device, *order, {done.data()}, matrix->pattern->csr,
                                            static_cast<const T*>(matrix->values->data),
                                            static_cast<const T*>(b.data), static_cast<T*>(x.data));
                               });
                             });
                           });
}

}  // namespace lacuna::detail
