#include "storage/index_checks.hpp"

#include "base/message.hpp"
#include "device/for_each.hpp"

namespace lacuna::detail {

void check_value_count(const char* operation, Index expected, Index given) {
  if (given != expected)
    fail<ShapeError>(operation, ": the indices describe ", expected, " values, but there are ", given);
}

void check_range(const char* operation, const StagedIndices& indices, Index count, Index extent,
                 const char* dimension) {
  const IndexView view = indices.view;
  const Index bad = find_first(indices.buffer->device(), count,
                               [=] LACUNA_HD(Index i) { return view.is_outside(i, extent); });
  if (bad >= 0) {
    fail<IndexError>(operation, ": ", dimension, " index ", indices.written(bad), " at position ", bad,
                     " is outside the ", extent, " ", dimension, "s, counted from ", view.base);
  }
}

Compressed stage_compressed(const char* operation, Device& device, const SparseInput& input,
                            CompressedShape shape) {
  if (input.major.size != shape.count + 1) {
    fail<ShapeError>(operation, ": ", shape.count, " ", shape.major_name, "s take ", shape.count + 1,
                     " offsets, but there are ", input.major.size);
  }
  Compressed arrays{{device, input.major, input.base}, {device, input.minor, input.base}};
  const IndexView offsets = arrays.offsets.view;
  const Index last = shape.count;
  const Index entries = input.minor.size;
  const Index bad = find_first(device, last + 1, [=] LACUNA_HD(Index i) {
    return (i == 0 ? offsets[0] != 0 : offsets[i] < offsets[i - 1]) || (i == last && offsets[i] != entries);
  });
  if (bad >= 0) {
    fail<IndexError>(operation, ": offset ", bad, " is ", arrays.offsets.written(bad),
                     ", but offsets must rise from ", offsets.base, " to ", entries + offsets.base);
  }
  check_range(operation, arrays.indices, entries, shape.length, shape.index_name);
  return arrays;
}

Index first_unsorted(Device& device, const Compressed& arrays, Index rows, Index entries) {
  const IndexView offsets = arrays.offsets.view;
  const IndexView columns = arrays.indices.view;
  const auto first = filled_with_bytes<unsigned long long>(device, 1, 0xff);
  unsigned long long* found = first.data();
  const auto from_zero = tabulate<Index>(device, rows + 1, [=] LACUNA_HD(Index row) { return offsets[row]; });
  for_each_entry(device, CsrView{rows, 0, entries, {from_zero.data(), true}},
                 [=] LACUNA_HD(Index row, Index i) {
                   if (i > offsets[row] && columns[i] <= columns[i - 1])
                     atomic_lower(found, static_cast<unsigned long long>(i));
                 });
  return static_cast<Index>(device.read(found));
}

}  // namespace lacuna::detail
