#include "solve/direct/triangle_order.hpp"

#include "solve/direct/dependent_rows.hpp"
#include "solve/system/properties.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// A row's level is one more than the highest among the rows it needs, and 0 until it is known.
struct LevelSearch {
  CsrView csr;
  bool is_lower;
  std::uint32_t* levels;  // And after them the count of thread blocks that have started.

  /// It polls and never blocks, since the rows that it needs may belong to its own warp.
  LACUNA_HD void operator()(Index number) const {
    constexpr int batch = 4;
    const Index row = is_lower ? number : csr.rows - 1 - number;
    const Index end = csr.offsets[row + 1];
    std::uint32_t highest = 0;
    for (Index first = csr.offsets[row]; first <= end;) {
      bool are_known = true;
      LACUNA_UNROLL
      for (Index entry = first; entry < first + batch; ++entry) {
        if (entry >= end || csr.columns[entry] == row) continue;
        const std::uint32_t level = atomic_read(levels + csr.columns[entry]);
        are_known = are_known && level > 0;
        highest = greater(highest, level);
      }
      if (are_known) first += batch;
      if (first > end) *static_cast<volatile std::uint32_t*>(levels + row) = highest + 1;
    }
  }
};

#ifdef __CUDACC__
__global__ void __launch_bounds__(loop_threads) level_kernel(LevelSearch search) {
  const Index number = number_by_start(search.levels + search.csr.rows);
  if (number < search.csr.rows) search(number);
}
#endif

TriangleOrder order_rows(const PatternPtr& pattern) {
  using Side = TriangleOrder::Side;
  Device& device = pattern->device();
  const CsrView csr = pattern->csr;
  const Side side = has_only_triangle(csr, true)    ? Side::lower
                    : has_only_triangle(csr, false) ? Side::upper
                                                    : Side::neither;
  if (side == Side::neither) return {};
  Array<std::uint32_t> levels = levels_of_rows(device, csr, side == Side::lower);
  TriangleOrder order{side, {device.sort(levels, bits_for(csr.rows + 1)).buffer, csr.rows}};
  const std::uint32_t* sorted = levels.data();
  order.depth = csr.rows > 0 ? device.read(sorted + csr.rows - 1) : 0;
  // A launch takes about as long as a wait between rows, and an H100 has warps for 8448 waiting rows.
  constexpr Index wide_level = 2048;
  if (csr.rows == 0 || csr.rows < wide_level * order.depth) return order;
  const Array<Index> found = device.array<Index>(order.depth);
  Index* starts = found.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index k) {
    if (k == 0 || sorted[k] != sorted[k - 1]) starts[sorted[k] - 1] = k;
  });
  order.level_starts.assign(order.depth + 1, csr.rows);
  device.transfer(order.level_starts.data(), starts, order.depth * Index{sizeof(Index)});
  return order;
}

}  // namespace

Array<std::uint32_t> levels_of_rows(Device& device, const CsrView& csr, bool is_lower) {
  const auto levels = filled_with_bytes<std::uint32_t>(device, csr.rows + 1, 0);
  const LevelSearch search{csr, is_lower, levels.data()};
#ifdef __CUDACC__
  if (device.is_cuda()) {
    check(launch_kernel(level_kernel, static_cast<unsigned>(csr.rows / loop_threads + 1), loop_threads, 0,
                        device.stream(), search),
          "ordering rows");
    return {levels.buffer, csr.rows};
  }
#endif
  for (Index number = 0; number < csr.rows; ++number) search(number);
  return {levels.buffer, csr.rows};
}

std::shared_ptr<const TriangleOrder> triangle_order_of(const PatternPtr& pattern) {
  return cached<TriangleOrder>(pattern, [&] { return order_rows(pattern); });
}

}  // namespace lacuna::detail
