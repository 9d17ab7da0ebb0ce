#include "solve/system/weak_links.hpp"

#include "solve/system/wide_values.hpp"

namespace lacuna::detail {

AnyVector count_weak_links(const SparseState& matrix, double rounding, double tiny, double strong) {
  constexpr Index most_detours = 256;
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const WideValues values(*matrix.values);
  const auto tallies = filled_with_bytes<int>(device, csr.rows, 0);
  int* counts = tallies.data();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    if (!(values.size(entry) <= tiny && values.size(entry) > rounding)) return;
    const Index other = csr.columns[entry];
    const Index end =
        other < csr.rows ? lesser<Index>(csr.offsets[row + 1], csr.offsets[row] + most_detours) : 0;
    for (Index first = csr.offsets[row]; first < end; ++first) {
      const Index second = values.size(first) >= strong ? csr.find(other, csr.columns[first]) : -1;
      if (second >= 0 && values.size(second) >= strong) return;
    }
    atomic_add(counts + row, 1);
  });
  const AnyVector result = unset_doubles(csr.rows);
  double* out = doubles_of(result);
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) { out[row] = counts[row]; });
  return result;
}

}  // namespace lacuna::detail
