// In a power-law graph a few thousand columns hold half the entries. Their part of x can stay in shared
// memory.
#include "device/for_each.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

// Gathering R-MAT's 32 million entries on an H100 takes 238 microseconds with no hot column, and 224, 198,
// 180 and 166 with 4, 8, 16 and 24 thousand. This many fit in complex double precision too.
constexpr Index most_hot_columns = 14 * Index{1024};

constexpr Index sample_stride = 7;
constexpr int heat_bits = 16;
constexpr std::uint32_t largest_count = (1U << heat_bits) - 1;

/// Counts saturate, which also spares the hottest columns most of the atomics.
LACUNA_INLINE void count_one(std::uint32_t* count) {
  if (atomic_read(count) < largest_count) atomic_add(count, 1U);
}

}  // namespace

HotColumns find_hot_columns(Device& device, const CsrView& csr) {
  const Index count = lesser(most_hot_columns, device.info().shared_bytes_per_block / 16 - 64);
  // Every multiprocessor loads all hot columns, so each must use them several times.
  const Index least_entries = greater(2 * count * device.info().multiprocessors, csr.nnz / 5);
  // Sorting the columns takes 16 bytes for each. With few columns, the first-level cache does as well.
  if (count <= 0 || csr.cols < 2 * count || csr.nnz < least_entries || 4 * csr.cols > csr.nnz) return {};

  auto keys = filled_with_bytes<std::uint32_t>(device, csr.cols, 0);
  std::uint32_t* counts = keys.data();
  const std::int32_t* columns = csr.columns;
  for_each(device, csr.nnz / sample_stride,
           [=] LACUNA_HD(Index i) { count_one(counts + columns[i * sample_stride]); });
  for_each(device, csr.cols,
           [=] LACUNA_HD(Index col) { counts[col] = largest_count - lesser(counts[col], +largest_count); });
  const Array<std::uint32_t> by_heat = device.sort(keys, heat_bits);
  const std::uint32_t* coldness = keys.data();
  const Index entries =
      sample_stride *
      total_of(prefix_sums(device, count, [=] LACUNA_HD(Index i) { return largest_count - coldness[i]; }));
  if (entries < least_entries) return {};

  const std::uint32_t* hottest = by_heat.data();
  HotColumns hot{tabulate<std::uint32_t>(device, count, [=] LACUNA_HD(Index i) { return hottest[i]; }),
                 lesser(entries, csr.nnz)};
  device.sort(hot.columns, bits_for(csr.cols));
  return hot;
}

}  // namespace lacuna::detail
