// The table of distinct rows. Each kind of row is read from its model, the first row of that kind.
#include <algorithm>
#include <array>

#include "formats/compact_format.hpp"
#include "formats/repeats.hpp"

namespace lacuna::detail {
namespace {

struct RowKinds {
  Array<std::uint8_t> of_row;
  int bytes;  // Of each.
  Array<std::uint32_t> models;
};

template <class V>
void hash_rows(Device& device, CsrView csr, CsrValues values, HashSet set, std::uint32_t* slot_of_row,
               std::uint32_t* used_slots) {
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) {
    if (csr.length(row) > longest_table_row) set.give_up();
    slot_of_row[row] = static_cast<std::uint32_t>(
        set.add(hash_of_row<V>(csr, values, row), row,
                [&](int number, Index slot) { used_slots[number] = static_cast<std::uint32_t>(slot); }));
  });
}

/// Numbers the kinds as they first appear, so that a warp's are neighbours in the table. Nothing if there are
/// more than `most`.
std::optional<RowKinds> find_kinds(Device& device, const MatrixValues& matrix, Index most) {
  const CsrView csr = matrix.pattern->csr;
  const HashSetArrays arrays(device, 2 * most);
  const HashSet set = arrays.set(most);
  const auto row_slots = device.array<std::uint32_t>(csr.rows);
  auto used_slots = device.array<std::uint32_t>(most);
  dispatch(matrix.dtype, [&]<class V>(V) {
    hash_rows<V>(device, csr, matrix.values, set, row_slots.data(), used_slots.data());
  });
  used_slots.size = arrays.size();
  if (used_slots.size < 0) return std::nullopt;

  const std::uint32_t* unsorted = used_slots.data();
  auto models = tabulate<std::uint32_t>(device, used_slots.size,
                                        [=] LACUNA_HD(Index i) { return set.lowest[unsorted[i]]; });
  device.sort_pairs(models, used_slots, bits_for(csr.rows));
  const std::uint32_t* slot_of_kind = used_slots.data();
  unsigned long long* kind_of_slot = set.lowest;  // Reuses memory that is no longer needed.
  for_each(device, models.size, [=] LACUNA_HD(Index kind) { kind_of_slot[slot_of_kind[kind]] = kind; });

  const int bytes = models.size <= 1 << 8 ? 1 : models.size <= 1 << 16 ? 2 : 4;
  const auto kinds = device.array<std::uint8_t>(csr.rows * bytes);
  void* out = kinds.data();
  const std::uint32_t* slot_of_row = row_slots.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) {
    const auto kind = static_cast<std::uint32_t>(kind_of_slot[slot_of_row[row]]);
    if (bytes == 1) static_cast<std::uint8_t*>(out)[row] = static_cast<std::uint8_t>(kind);
    if (bytes == 2) static_cast<std::uint16_t*>(out)[row] = static_cast<std::uint16_t>(kind);
    if (bytes == 4) static_cast<std::uint32_t*>(out)[row] = kind;
  });
  return RowKinds{kinds, bytes, models};
}

/// The CPU vectorises along runs of rows of one kind. Row by row, it takes up to three times as long as in
/// CSR.
bool has_long_runs(const RowKinds& kinds) {
  const std::uint8_t* bytes = kinds.of_row.data();
  Index changes = 0;
  for (Index i = kinds.bytes; i < kinds.of_row.size; ++i)
    changes += bytes[i] != bytes[i - kinds.bytes] ? 1 : 0;
  return 8 * changes * kinds.bytes <= kinds.of_row.size;
}

struct ModelSizes {
  Array<std::uint8_t> lengths;
  Index longest;
  int period;
};

/// The offset of the middle row's first entry that is at least a warp beyond the diagonal. In a regular grid,
/// that is the length of a grid line.
LACUNA_INLINE Index period_of(const CsrView& csr) {
  const Index row = csr.rows / 2;
  const Index entry = csr.lower_bound(row, lesser(row + warp_lanes, csr.cols));
  return entry < csr.offsets[row + 1] ? csr.columns[entry] - row : 1;
}

/// Waits.
ModelSizes measure_models(Device& device, CsrView csr, const Array<std::uint32_t>& models) {
  std::array<unsigned long long, 2> found{};  // The longest length's complement, and the period.
  const auto results = filled_with_bytes<unsigned long long>(device, 2, 0xff);
  unsigned long long* result = results.data();
  const std::uint32_t* model = models.data();
  const auto lengths = tabulate<std::uint8_t>(device, models.size, [=] LACUNA_HD(Index kind) {
    atomic_lower(result, ~static_cast<unsigned long long>(csr.length(model[kind])));
    if (kind == 0) result[1] = period_of(csr);
    return csr.length(model[kind]);
  });
  device.transfer(found.data(), result, sizeof found);
  return {lengths, static_cast<Index>(~found[0]), static_cast<int>(found[1])};
}

Array<std::int32_t> offsets_of_models(Device& device, CsrView csr, const Array<std::uint32_t>& models,
                                      Index width) {
  const std::uint32_t* model = models.data();
  const Index count = models.size;
  return tabulate<std::int32_t>(device, count * width, [=] LACUNA_HD(Index position) {
    const Index row = model[position % count];
    return position / count < csr.length(row) ? csr.columns[csr.offsets[row] + position / count] - row : 0;
  });
}

template <class V>
void fill_and_check(Device& device, RowTable rows, const std::uint32_t* models, Index elements,
                    Misfit misfit) {
  V* table = static_cast<V*>(const_cast<void*>(rows.table));
  const CsrView csr = rows.csr;
  for_each(device, elements, [=] LACUNA_HD(Index position) {
    const Index row = models[position % rows.kind_count];
    const Index k = position / rows.kind_count;
    table[position] = k < csr.length(row) ? rows.values.load<V>(csr.offsets[row] + k) : V{};
  });
  for_each(device, csr.rows, [=] LACUNA_HD(Index row) {
    const unsigned kind = rows.kind_of(row);
    const Index first = csr.offsets[row];
    const int length = static_cast<int>(csr.length(row));
    bool fits = length == rows.lengths[kind];
    for (int k = 0, end = fits ? length : 0; k < end; ++k) {
      const unsigned position = kind + k * rows.kind_count;
      fits &= same_value(table[position], rows.values.load<V>(first + k)) &
              (rows.offsets[position] == csr.columns[first + k] - row);
    }
    if (!fits) misfit.report();
  });
}

class RowTableLayout final : public CompactLayout {
 public:
  RowTableLayout(RowKinds kinds, Array<std::uint8_t> lengths, Array<std::int32_t> offsets, DType dtype,
                 int period)
      : kinds_(std::move(kinds)),
        lengths_(std::move(lengths)),
        offsets_(std::move(offsets)),
        dtype_(dtype),
        period_(period) {}

  CompactFacts facts() const override {
    return {Format::row_table, kinds_.of_row.size + lengths_.size + offsets_.size * (4 + size_of(dtype_)),
            lengths_.size};
  }
  Index value_count() const override { return offsets_.size; }

  void refresh(Device& device, const MatrixValues& matrix, void* kept, Misfit misfit) const override {
    const auto rows = std::get<RowTable>(view(matrix, kept, misfit.flag));
    dispatch(dtype_, [&]<class V>(V) {
      fill_and_check<V>(device, rows, kinds_.models.data(), offsets_.size, misfit);
    });
  }

  FormatView view(const MatrixValues& matrix, const void* kept, const int* misfit) const override {
    return RowTable{matrix.pattern->csr,
                    matrix.values,
                    kinds_.of_row.data(),
                    kinds_.bytes,
                    static_cast<int>(lengths_.size),
                    lengths_.data(),
                    offsets_.data(),
                    kept,
                    misfit,
                    period_};
  }

 private:
  RowKinds kinds_;
  Array<std::uint8_t> lengths_;
  Array<std::int32_t> offsets_;
  DType dtype_;
  int period_;
};

}  // namespace

CompactLayoutPtr row_table_layout(Device& device, const MatrixValues& matrix, bool is_pinned) {
  // The table must stay in the second-level cache, beside x.
  constexpr Index most_elements = Index{1} << 21;
  constexpr Index least_repeats = 8;
  const CsrView csr = matrix.pattern->csr;
  std::optional<RowKinds> kinds = find_kinds(
      device, matrix, std::clamp<Index>(csr.rows / (is_pinned ? 1 : least_repeats), 1, most_elements));
  if (!kinds || (!is_pinned && !device.info().is_gpu && !has_long_runs(*kinds))) return nullptr;
  const auto [lengths, width, period] = measure_models(device, csr, kinds->models);
  const Index elements = width * lengths.size;
  if (elements > most_elements || (!is_pinned && elements * least_repeats > csr.nnz)) return nullptr;
  const Array<std::int32_t> offsets = offsets_of_models(device, csr, kinds->models, width);
  return std::make_shared<RowTableLayout>(std::move(*kinds), lengths, offsets, matrix.dtype, period);
}

}  // namespace lacuna::detail
