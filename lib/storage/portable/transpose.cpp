// Patterns whose entries change order.
#include "device/for_each.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// Up to about this row length, ranking an entry by counting the smaller columns of its row is faster than a
/// radix sort.
constexpr Index longest_counted_row = 128;

/// Each entry's mirror image, if the pattern is symmetric. It is then its own transpose, which saves its
/// memory, and makes A + transpose(A) a pass over values.
Array<std::uint32_t> mirror_images(Device& device, CsrView csr) {
  constexpr Index samples = 1024;
  if (csr.rows != csr.cols || csr.nnz == 0) return {};
  const auto lacks_image = [=] LACUNA_HD(Index i) {
    const Index entry = (csr.nnz - 1) * i / samples;
    return csr.find(csr.columns[entry], csr.row_of(entry)) < 0;
  };
  if (find_first(device, samples, lacks_image) >= 0) return {};
  const auto images = device.array<std::uint32_t>(csr.nnz);
  const auto failed = filled_with_bytes<int>(device, 1, 0);
  std::uint32_t* image = images.data();
  int* fails = failed.data();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = csr.columns[entry];
    // In a regular grid, the k-th entry from a row's start mirrors the k-th from the other's end.
    const Index guess = csr.offsets[col + 1] - 1 - (entry - csr.offsets[row]);
    const Index found = guess >= csr.offsets[col] && csr.columns[guess] == row ? guess : csr.find(col, row);
    if (found < 0) atomic_write(fails, 1);
    image[entry] = static_cast<std::uint32_t>(found);
  });
  return device.read(fails) == 0 ? images : Array<std::uint32_t>{};
}

Rearranged build_transpose(Device& device, const CsrView& csr) {
  require_sortable("transpose", csr.nnz);
  if (const auto images = mirror_images(device, csr); images.buffer) return {nullptr, images};
  // A key has the column in its low bits, and above that as much of the entry's position in its row as fits.
  const int bits = bits_for(csr.cols);
  auto keys = device.array<std::uint32_t>(csr.nnz);
  auto rows = device.array<std::uint32_t>(csr.nnz);
  std::uint32_t* unsorted_keys = keys.data();
  std::uint32_t* unsorted_rows = rows.data();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    unsorted_keys[entry] =
        static_cast<std::uint32_t>((entry - csr.offsets[row]) << bits | csr.columns[entry]);
    unsorted_rows[entry] = static_cast<std::uint32_t>(row);
  });
  device.sort_pairs(keys, rows, bits);
  const BufferPtr starts = device.allocate(csr.cols + 1, csr.offsets.wide ? 8 : 4);
  const OffsetWriter offsets{starts->data(), csr.offsets.wide};
  const std::uint32_t column_bits = (1U << bits) - 1;
  std::uint32_t* key = keys.data();
  const std::uint32_t* row_of = rows.data();
  for_each(device, csr.cols + 1, [=] LACUNA_HD(Index col) {
    offsets.set(col, partition_point(0, csr.nnz, [&](Index i) { return (key[i] & column_bits) < col; }));
  });
  // A thread takes a few entries, whose loads overlap.
  constexpr int batch = 4;
  for_each(device, ceil_div(csr.nnz, Index{batch} * warp_lanes) * warp_lanes, [=] LACUNA_HD(Index thread) {
    const Index first = thread / warp_lanes * warp_lanes * batch + thread % warp_lanes;
    std::uint32_t own_keys[batch];
    std::uint32_t own_rows[batch];
    LACUNA_UNROLL
    for (Index n = 0; n < batch; ++n) {
      own_keys[n] = first + n * warp_lanes < csr.nnz ? key[first + n * warp_lanes] : 0;
      own_rows[n] = first + n * warp_lanes < csr.nnz ? row_of[first + n * warp_lanes] : 0;
    }
    LACUNA_UNROLL
    for (Index n = 0; n < batch && first + n * warp_lanes < csr.nnz; ++n) {
      const bool is_whole = csr.length(own_rows[n]) <= Index{1} << (32 - bits);
      key[first + n * warp_lanes] =
          static_cast<std::uint32_t>(is_whole ? csr.offsets[own_rows[n]] + (own_keys[n] >> bits)
                                              : csr.find(own_rows[n], own_keys[n] & column_bits));
    }
  });
  const CsrView transposed{csr.cols,
                           csr.rows,
                           csr.nnz,
                           {offsets.data, offsets.wide},
                           reinterpret_cast<const std::int32_t*>(row_of)};
  return {make_pattern(transposed, starts, rows.buffer), keys};
}

}  // namespace

Array<std::uint32_t> sort_rows(Device& device, const PatternBuilder& builder, const std::int32_t* unsorted,
                               const std::uint32_t* payload) {
  const CsrView csr = builder.csr();
  std::int32_t* columns = builder.columns();
  const auto moved = device.array<std::uint32_t>(csr.nnz);
  std::uint32_t* out = moved.data();
  if (!has_row_beyond(device, csr, longest_counted_row)) {
    for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
      const std::int32_t* others = unsorted + csr.offsets[row];
      const int length = static_cast<int>(csr.length(row));
      const std::int32_t own = unsorted[entry];
      const std::uint32_t carried = payload[entry];
      int position = 0;
      for (int k = 0; k < length; ++k) position += others[k] < own ? 1 : 0;
      columns[csr.offsets[row] + position] = own;
      out[csr.offsets[row] + position] = carried;
    });
    return moved;
  }
  auto keys = device.array<std::uint64_t>(csr.nnz);
  std::uint64_t* key = keys.data();
  const int shift = bits_for(csr.cols);
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    key[entry] = static_cast<std::uint64_t>(row << shift | unsorted[entry]);
  });
  const Array<std::uint32_t> order = device.sort(keys, bits_for(csr.rows) + shift);
  const std::uint32_t* from = order.data();
  for_each(device, csr.nnz, [=] LACUNA_HD(Index entry) {
    columns[entry] = unsorted[from[entry]];
    out[entry] = payload[from[entry]];
  });
  return moved;
}

// A symmetric pattern is its own transpose. The cache holds null in that case, or the pattern would keep
// itself alive.
std::shared_ptr<const Rearranged> known_transpose(const PatternPtr& pattern) {
  const std::shared_ptr<const Rearranged> known = pattern->caches.get<Rearranged>();
  return known && !known->pattern ? std::make_shared<const Rearranged>(Rearranged{pattern, known->sources})
                                  : known;
}

std::shared_ptr<const Rearranged> transposed_pattern(const PatternPtr& pattern) {
  auto made = cached<Rearranged>(pattern, [&] { return build_transpose(pattern->device(), pattern->csr); });
  return made->pattern ? made : std::make_shared<const Rearranged>(Rearranged{pattern, made->sources});
}

}  // namespace lacuna::detail
