#include "formats/row_profile.hpp"

#include <algorithm>
#include <array>

#include "formats/slicing.hpp"
#include "kernels/element_products.hpp"
#include "storage/row_chunks.hpp"

namespace lacuna::detail {
namespace {

struct LongestRow {
  Index length;
};

/// Whether, for most of a sample of entries, the next row has the next column.
bool runs_along_diagonals(Device& device, CsrView csr) {
  constexpr Index sample_size = 256;
  if (csr.nnz == 0) return false;
  const auto found = tabulate<bool>(device, sample_size, [=] LACUNA_HD(Index i) {
    const Index entry = (csr.nnz - 1) * i / sample_size;
    const Index row = csr.row_of(entry);
    return row + 1 < csr.rows && csr.find(row + 1, Index{csr.columns[entry]} + 1) >= 0;
  });
  std::array<bool, sample_size> host{};
  device.transfer(host.data(), found.data(), sample_size);
  return 4 * std::count(host.begin(), host.end(), true) >= 3 * sample_size;
}

/// Among the rows of `count` chunks, or without chunks the first `count` rows.
Index longest_among(Device& device, CsrView csr, const RowChunk* chunk, Index count) {
  if (count == 0) return 0;
  const auto inverted = filled_with_bytes<unsigned long long>(device, 1, 0xff);
  unsigned long long* least = inverted.data();
  for_each(device, count, [=] LACUNA_HD(Index i) {
    atomic_lower(least, ~static_cast<unsigned long long>(csr.length(chunk != nullptr ? chunk[i].row : i)));
  });
  return static_cast<Index>(~device.read(least));
}

RowProfile build_profile(Device& device, CsrView csr) {
  const Array<RowChunk> chunks = cut_long_rows(
      device, csr, Spmm::chunk_span, [=] LACUNA_HD(Index row) { return csr.length(row) > Spmm::chunk_span; });
  const int block_size = detect_block_size(device, csr);
  return {
      {block_size, runs_along_diagonals(device, csr), longest_among(device, csr, chunks.data(), chunks.size)},
      chunks,
      block_size % tile_side == 0 ? block_columns(device, csr, tile_side) : Array<std::uint32_t>{}};
}

}  // namespace

std::optional<Index> known_longest_row(const PatternPtr& pattern) {
  const auto known = pattern->caches.get<LongestRow>();
  return known ? std::optional(known->length) : std::nullopt;
}

Index longest_row_of(const PatternPtr& pattern) {
  return cached<LongestRow>(
             pattern,
             [&] {
               return LongestRow{longest_among(pattern->device(), pattern->csr, nullptr, pattern->csr.rows)};
             })
      ->length;
}

std::shared_ptr<const RowProfile> row_profile_of(const PatternPtr& pattern) {
  return cached<RowProfile>(pattern, [&] { return build_profile(pattern->device(), pattern->csr); });
}

}  // namespace lacuna::detail
