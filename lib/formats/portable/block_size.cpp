#include <numeric>

#include "device/for_each.hpp"
#include "device/warp.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

constexpr int largest_block = 32;

/// A thread walks a whole row, so a pattern with a longer one is taken to have no blocks.
constexpr Index longest_walk = 1 << 14;

/// Of the sizes in `sizes` (bit b - 1 for size b), those that divide `boundary`.
LACUNA_INLINE std::uint32_t keep_divisors(std::uint32_t sizes, std::uint32_t boundary) {
  for (std::uint32_t size = 2; size <= largest_block && sizes >> (size - 1) != 0; ++size) {
    if ((sizes >> (size - 1) & 1U) != 0 && boundary % size != 0) sizes &= ~(1U << (size - 1));
  }
  return sizes;
}

/// A block size must divide both ends of every run of columns, and every row that differs from the last.
LACUNA_INLINE std::uint32_t sizes_for_row(const CsrView& csr, Index row, std::uint32_t sizes) {
  const Index length = csr.length(row);
  if (length > longest_walk) return 1;
  const std::int32_t* columns = csr.columns + csr.offsets[row];
  bool repeats = row > 0 && csr.length(row - 1) == length;
  for (Index k = 0; k < length && repeats; ++k) repeats = columns[k] == columns[k - length];
  if (repeats) return sizes;
  sizes = keep_divisors(keep_divisors(sizes, static_cast<std::uint32_t>(row)),
                        static_cast<std::uint32_t>(length));
  for (Index k = 0; k < length && sizes > 1; ++k) {
    if (k > 0 && columns[k] == columns[k - 1] + 1) continue;
    sizes = keep_divisors(keep_divisors(sizes, static_cast<std::uint32_t>(columns[k])),
                          static_cast<std::uint32_t>(k));
  }
  return sizes;
}

}  // namespace

int detect_block_size(Device& device, const CsrView& csr) {
  const auto common = static_cast<std::uint32_t>(std::gcd(std::gcd(csr.rows, csr.cols), csr.nnz));
  const std::uint32_t possible = keep_divisors(~0U, common);
  if (possible == 1 || csr.nnz == 0) return 1;
  const auto remaining = filled_with_bytes<std::uint32_t>(device, 1, 0xff);
  std::uint32_t* shared = remaining.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) {
    const std::uint32_t before = atomic_read(shared) & possible;
    if (before == 1) return;
    const std::uint32_t after = sizes_for_row(csr, row, before);
    if (after != before && (atomic_read(shared) & possible & ~after) != 0) atomic_keep(shared, after);
  });
  return largest_block - __builtin_clz(device.read(shared) & possible);
}

Array<std::uint32_t> block_columns(Device& device, CsrView csr, int size) {
  const Index area = Index{size} * size;
  auto columns = device.array<std::uint32_t>(csr.nnz / area);
  std::uint32_t* column = columns.data();
  for_each<warp_lanes>(device, csr.rows / size, [=] LACUNA_HD(Index block_row) {
    const Index first = csr.offsets[block_row * size];
    const Index count = csr.length(block_row * size) / size;
    each_lane([&](int lane) {
      for (Index k = lane; k < count; k += warp_lanes)
        column[first / area + k] = static_cast<std::uint32_t>(csr.columns[first + k * size]);
    });
  });
  return columns;
}

}  // namespace lacuna::detail
