// Slices with one byte in place of each value. A value's code is its slot in a hash table, plus one.
#include "formats/compact_format.hpp"
#include "formats/repeats.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

constexpr Index most_values = 255;

template <class V>
Array<std::uint8_t> find_codes(Device& device, Index count, CsrValues values, HashSet set) {
  return tabulate<std::uint8_t>(device, count, [=] LACUNA_HD(Index entry) {
    return set.add(hash_of(values.load<V>(entry)), entry, [](int /*number*/, Index /*slot*/) {}) + 1;
  });
}

template <class V>
void fill_and_check(Device& device, CsrValues values, const unsigned long long* models,
                    const Array<std::uint8_t>& codes, V* table, Misfit misfit) {
  for_each(device, most_values + 1, [=] LACUNA_HD(Index code) {
    const auto model = code > 0 ? static_cast<Index>(models[code - 1]) : -1;
    table[code] = model >= 0 ? values.load<V>(model) : V{};
  });
  const std::uint8_t* code = codes.data();
  for_each(device, codes.size, [=] LACUNA_HD(Index entry) {
    if (!same_value(table[code[entry]], values.load<V>(entry))) misfit.report();
  });
}

struct ValueTableLayout final : CompactLayout {
  CompactFacts facts() const override { return summary; }
  Index value_count() const override { return most_values + 1; }

  void refresh(Device& device, const MatrixValues& matrix, void* kept, Misfit misfit) const override {
    dispatch(matrix.dtype, [&]<class V>(V) {
      fill_and_check(device, matrix.values, models.data(), codes, static_cast<V*>(kept), misfit);
    });
  }

  FormatView view(const MatrixValues& matrix, const void* kept, const int* misfit) const override {
    return CodedMatrix{{matrix.pattern->csr, matrix.values, slices->view(packed_codes.data())}, kept, misfit};
  }

  CompactFacts summary{};
  std::shared_ptr<const SlicedLayout> slices;
  Array<unsigned long long> models;  // The first entry with each code.
  Array<std::uint8_t> codes;         // In CSR order.
  Array<std::uint8_t> packed_codes;
};

}  // namespace

CompactLayoutPtr value_table_layout(Device& device, const MatrixValues& matrix, Format slices) {
  const CsrView csr = matrix.pattern->csr;
  const HashSetArrays arrays(device, most_values);
  auto made = std::make_shared<ValueTableLayout>();
  made->codes = dispatch(matrix.dtype, [&]<class V>(V) {
    return find_codes<V>(device, csr.nnz, matrix.values, arrays.set(most_values));
  });
  const Index distinct = arrays.size();
  if (distinct < 0) return nullptr;
  made->models = arrays.lowest;
  made->slices = layout_of(matrix.pattern, slices);
  made->packed_codes = device.array<std::uint8_t>(made->slices->value_count);
  pack_codes(device, made->slices->view(made->packed_codes.data()), csr, made->codes.data());
  const Analysis analysis = slicing_of(matrix.pattern)->analysis;
  const Footprint footprint = slices == Format::block ? analysis.block : analysis.sliced;
  made->summary = {Format::value_table, footprint.values + footprint.index_bytes, distinct};
  return made;
}

}  // namespace lacuna::detail
