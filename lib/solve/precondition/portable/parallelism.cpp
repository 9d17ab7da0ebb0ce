#include "solve/precondition/parallelism.hpp"

#include "device/for_each.hpp"
#include "dynamic/statements.hpp"
#include "solve/direct/triangle_order.hpp"
#include "solve/system/operators.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {

/// A row's colour is its level modulo a period (Washio and Hayami). If no entry spans that many levels, rows
/// of one colour don't depend on each other.
SparsePtr cyclic_colouring(const PatternPtr& lower) {
  constexpr Index few_levels = 64;
  constexpr Index narrow_band = 8;  // Its incomplete factors are nearly exact, in the given order only.
  constexpr std::uint32_t least_period = 4;
  constexpr std::uint32_t most_period = 32;
  Device& device = current_device();
  const CsrView csr = lower->csr;
  const Index depth = triangle_order_of(lower)->depth;
  if (depth <= few_levels || csr.rows < narrow_band * depth) return nullptr;
  Array<std::uint32_t> keys = levels_of_rows(device, csr, true);
  std::uint32_t* levels = keys.data();
  const auto inverted = filled_with_bytes<unsigned long long>(device, 1, 0xff);
  unsigned long long* longest = inverted.data();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    atomic_lower(longest, ~0ULL - (levels[row] - levels[csr.columns[entry]]));
  });
  const auto period =
      std::clamp(static_cast<std::uint32_t>(~device.read(longest)) + 1, least_period, most_period);
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) { levels[row] %= period; });
  const Array<std::uint32_t> order = device.sort(keys, bits_for(most_period));
  const SparsePtr identity = sparse_identity(DType::f32, csr.rows);
  return make_sparse(make_pattern({csr.rows, csr.rows, csr.rows, identity->pattern->csr.offsets,
                                   reinterpret_cast<const std::int32_t*>(order.data())},
                                  identity->pattern->offsets, order.buffer),
                     identity->values);
}

bool is_sequential(const SparseState& matrix) {
  // A wait between rows takes a GPU a microsecond or more, and the host takes about 200 entries in that time.
  constexpr Index entries_per_step = 200;
  constexpr Index least_steps = 4096;
  constexpr Index near = 8;
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const Index steps = greater(least_steps, csr.nnz / entries_per_step);
  if (csr.rows < steps) return false;
  if (has_row_beyond(device, csr, steps)) return true;
  for (const Index side : {-1, 1}) {
    // A row that needs none of its near neighbours starts a chain.
    const Index chains = total_of(prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) {
      for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
        const Index distance = side * (csr.columns[entry] - row);
        if (distance > 0 && distance <= near) return 0;
      }
      return 1;
    }));
    if (csr.rows >= steps * chains) return true;
  }
  return false;
}

}  // namespace lacuna::detail
