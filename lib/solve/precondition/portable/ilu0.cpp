#include "solve/precondition/ilu0.hpp"

#include "lacuna/run/context.hpp"
#include "solve/direct/dependent_rows.hpp"

namespace lacuna::detail {
namespace {

template <class T>
void eliminate(Device& device, const TriangleOrder& order, RowFlags flags, CsrView csr, T* values) {
  for_each_in_order(device, order, flags, [=] LACUNA_HD(Index row) {
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1] && csr.columns[entry] < row; ++entry) {
      const Index above = csr.columns[entry];
      const Index pivot = csr.find(above, above);
      if (pivot < 0) continue;
      flags.await(above);
      const T multiplier = values[entry] / values[pivot];
      synchronize_lanes();
      one_lane([&] { values[entry] = multiplier; });
      // The shorter of the two rows is walked, and the other searched, so that one long row costs little.
      const bool walks_own = csr.offsets[row + 1] - entry < csr.offsets[above + 1] - pivot;
      each_lane([&](int lane) {
        for (Index walked = (walks_own ? entry : pivot) + 1 + lane;
             walked < csr.offsets[(walks_own ? row : above) + 1]; walked += warp_lanes) {
          const Index found = csr.find(walks_own ? above : row, csr.columns[walked]);
          const Index target = walks_own ? walked : found;
          if (found >= 0)
            values[target] = multiply_add(-multiplier, values[walks_own ? found : walked], values[target]);
        }
      });
      synchronize_lanes();
    }
  });
}

}  // namespace

void factor_incompletely(const SparseState& matrix, const PatternPtr& lower) {
  Device& device = current_device();
  const auto order = triangle_order_of(lower);
  const auto done = device.array<unsigned>(matrix.rows + 1);
  dispatch(matrix.dtype(), [&]<class T>(T) {
    eliminate(device, *order, {done.data()}, matrix.pattern->csr, static_cast<T*>(matrix.values->data));
  });
}

}  // namespace lacuna::detail
