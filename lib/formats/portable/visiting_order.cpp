#include "formats/visiting_order.hpp"

#include "device/for_each.hpp"
#include "device/scramble.hpp"
#include "formats/locality.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

/// Whether most entries of a sample link rows that are visited within a few waves of each other.
bool keeps_links_near(Device& device, CsrView csr, const std::int32_t* rows) {
  constexpr Index samples = 256;
  const Index reach = lesser<Index>(csr.rows / 16, 16384);
  const auto all_turns = device.array<std::int32_t>(csr.rows);
  std::int32_t* turns = all_turns.data();
  for_each(device, csr.rows,
           [=] LACUNA_HD(Index turn) { turns[rows[turn]] = static_cast<std::int32_t>(turn); });
  const auto count = filled_with_bytes<int>(device, 1, 0);
  int* near = count.data();
  for_each(device, samples, [=] LACUNA_HD(Index i) {
    const auto entry = static_cast<Index>(scramble(i) % csr.nnz);
    const Index gap = turns[csr.row_of(entry)] - turns[csr.columns[entry]];
    if (greater(gap, -gap) <= reach) atomic_add(near, 1);
  });
  return Index{2} * device.read(near) > samples;
}

VisitingOrder find_visiting_order(Device& device, CsrView csr) {
  const Index block_size = detect_block_size(device, csr);
  if (!is_scattered(device, csr, block_size)) return {};
  const Array<std::int32_t> order = find_locality_order(device, csr, block_size)->values;
  const std::int32_t* rows = order.data();
  if (!keeps_links_near(device, csr, rows)) return {};
  return {order, prefix_sums(device, csr.rows, [=] LACUNA_HD(Index turn) { return csr.length(rows[turn]); })};
}

struct OrderByLength : VisitingOrder {};

OrderByLength sort_by_length(Device& device, CsrView csr) {
  constexpr int bits = 9;  // Longer rows are cut into chunks.
  auto keys = tabulate<std::uint64_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    return greater<Index>((1 << bits) - 1 - csr.length(row), 0);
  });
  const Array<std::uint32_t> rows = device.sort(keys, bits);
  return {{{rows.buffer, rows.size}, {}}};
}

}  // namespace

std::shared_ptr<const VisitingOrder> rows_by_length(const PatternPtr& pattern) {
  return cached<OrderByLength>(pattern, [&] { return sort_by_length(pattern->device(), pattern->csr); });
}

std::shared_ptr<const VisitingOrder> visiting_order_for(Device& device, const PatternPtr& pattern,
                                                        Index row_bytes) {
  constexpr Index cached_bytes = Index{32} << 20;  // A smaller operand stays in an H100's second-level cache.
  // On an H100 the order takes 0.8 ns for each row, which is as long as two products that read this much.
  constexpr Index least_bytes_per_row = 1024;
  constexpr Index least_row_bytes = 64;  // With fewer, reading the matrix out of order costs what is gained.
  const CsrView& csr = pattern->csr;
  if (!device.info().is_gpu || csr.rows != csr.cols || row_bytes < least_row_bytes ||
      csr.cols * row_bytes < cached_bytes || csr.nnz * row_bytes < csr.rows * least_bytes_per_row ||
      csr.nnz < 2 * csr.rows)
    return nullptr;
  const auto order =
      device.recording() != nullptr
          ? pattern->caches.get<VisitingOrder>()
          : cached<VisitingOrder>(pattern, [&] { return find_visiting_order(pattern->device(), csr); });
  return order && order->rows.size > 0 ? order : nullptr;
}

}  // namespace lacuna::detail
