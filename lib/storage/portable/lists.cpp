// Searches lists of indices, and makes them from masks.
#include "storage/lists.hpp"

#include "base/message.hpp"
#include "storage/masks.hpp"

namespace lacuna::detail {
namespace {

ListLookup build_lookup(Device& device, const IndicesState& list) {
  // A table costs at most this many times the list, which keeps a selection's cost in line with its size.
  constexpr Index table_factor = 32;
  const std::int32_t* values = list.values.data();
  const Index size = list.values.size;
  if (list.largest < table_factor * size) {
    const auto table = filled_with_bytes<std::int32_t>(device, list.largest + 1, 0xff);
    std::int32_t* position_of = table.data();
    for_each(device, size,
             [=] LACUNA_HD(Index i) { atomic_write(position_of + values[i], static_cast<std::int32_t>(i)); });
    if (list.ascending ||
        find_first(device, size, [=] LACUNA_HD(Index i) { return position_of[values[i]] != i; }) < 0)
      return {table, {}, {}};
  }
  if (list.ascending) return {};
  auto sorted = tabulate<std::uint32_t>(device, size, [=] LACUNA_HD(Index i) { return values[i]; });
  const auto positions = device.sort(sorted, bits_for(list.largest + 1));
  return {{}, sorted, positions};
}

Array<std::int32_t> marked_positions(Device& device, const Mask& mask, Index count) {
  auto list = device.array<std::int32_t>(total_of(mask.before));
  std::int32_t* out = list.data();
  const MaskView marked = mask.view();
  for_each(device, count, [=] LACUNA_HD(Index i) {
    if (marked.has(i)) out[marked.rank(i)] = static_cast<std::int32_t>(i);
  });
  return list;
}

Mask mark_nonzeros(Device& device, Strided values, DType dtype, Index count) {
  return mark(device, count, [=] LACUNA_HD(Index i) {
    return !(load_as<Complex<double>>(values, dtype, {i, 0}) == Complex<double>{});
  });
}

Mask mark_unlisted(Device& device, Matches listed, Index count) {
  return mark(device, count, [=] LACUNA_HD(Index i) { return listed.of(i).count == 0; });
}

}  // namespace

Matches matches_of(Device& user, const Selection& selection) {
  if (!selection.list || selection.range.count == 0) return {selection.range};
  const IndicesState& list = *selection.list;
  std::shared_ptr<const ListLookup> lookup = list.caches.get<ListLookup>();
  if (!lookup) {
    Device& device = list.values.buffer->device();
    device.require_not_capturing("analyse a list of indices on its first use");
    auto built = std::make_shared<ListLookup>(build_lookup(device, list));
    if (&device != &user) device.wait();
    lookup = list.caches.offer(std::move(built));
  }
  const auto* sorted =
      list.ascending ? reinterpret_cast<const std::uint32_t*>(list.values.data()) : lookup->sorted.data();
  return {selection.range, lookup->position_of.data(), list.largest, sorted, lookup->positions.data()};
}

bool same_indices(Device& device, const IndicesState& a, const IndicesState& b) {
  if (&a == &b) return true;
  if (a.values.size != b.values.size || a.largest != b.largest || a.ascending != b.ascending) return false;
  const std::int32_t* left = a.values.data();
  const std::int32_t* right = b.values.data();
  return find_first(device, a.values.size, [=] LACUNA_HD(Index i) { return left[i] != right[i]; }) < 0;
}

Array<std::int32_t> nonzero_positions(Device& device, const DenseState& vector) {
  return marked_positions(device, mark_nonzeros(device, strided(vector), vector.dtype, vector.rows),
                          vector.rows);
}

Array<std::int32_t> unlisted_positions(Device& device, const Selection& listed, Index size) {
  return marked_positions(device, mark_unlisted(device, matches_of(device, listed), size), size);
}

}  // namespace lacuna::detail
