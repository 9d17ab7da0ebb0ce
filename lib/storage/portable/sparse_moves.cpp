#include "storage/sparse_moves.hpp"

#include "device/for_each.hpp"
#include "kernels/element_products.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

template <class T>
void sample_entries(Device& device, CsrView entries, T* out, Lookup source) {
  for_each_entry(device, entries, [=] LACUNA_HD(Index row, Index entry) {
    out[entry] = source.at<T>({row, entries.columns[entry]});
  });
}

template <class T>
void sample_block_values(Device& device, BlockIndex index, Index count, T* out, Lookup source) {
  for_each(device, count, [=] LACUNA_HD(Index i) {
    const BlockElement element = locate_value(index, i);
    const Index first = index.first_row(element.block);
    out[i] = source.at<T>({first + element.outer, first + element.inner});
  });
}

template <class T>
void add_typed_entries(Device& device, Strided out, Multiplier weight, Lookup sparse) {
  for_each_entry(device, sparse.csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = sparse.csr.columns[entry];
    T& element = out.element<T>(sparse.transposed ? Position{col, row} : Position{row, col});
    element = element + scaled(weight.as<T>(), sparse.stored<T>(entry));
  });
}

template <class T>
void add_up_typed(Device& device, T* out, Lookup sparse) {
  for_each<warp_lanes>(device, sparse.csr.rows, [=] LACUNA_HD(Index row) {
    const T sum = sum_over_lanes<warp_lanes, T>(
        sparse.csr.offsets[row], sparse.csr.offsets[row + 1],
        [&](Index entry, T partial) { return partial + sparse.stored<T>(entry); });
    if (is_first_lane<warp_lanes>()) out[row] = sum;
  });
}

}  // namespace

void add_up_rows(Device& device, const DenseState& out, const Lookup& sparse) {
  dispatch(out.dtype, [&]<class T>(T) { add_up_typed(device, static_cast<T*>(out.data), sparse); });
}

void sample(Device& device, const CsrView& entries, const DenseState& out, const Lookup& source) {
  dispatch<stored_types>(
      out.dtype, [&]<class T>(T) { sample_entries(device, entries, static_cast<T*>(out.data), source); });
}

void sample_blocks(Device& device, const BlockShape& shape, Layout layout, const DenseState& out,
                   const Lookup& source) {
  Lookup oriented = source;
  oriented.transposed = source.transposed != (layout == Layout::col_major);
  dispatch(out.dtype, [&]<class T>(T) {
    sample_block_values(device, shape.index, shape.values, static_cast<T*>(out.data), oriented);
  });
}

void add_entries(Device& device, const DenseState& out, const Multiplier& weight, const Lookup& sparse) {
  dispatch(out.dtype, [&]<class T>(T) { add_typed_entries<T>(device, strided(out), weight, sparse); });
}

PatternPtr block_diagonal_pattern(Device& device, const BlockShape& shape) {
  const PatternBuilder builder(device, shape.rows, shape.rows, shape.values);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const BlockIndex index = shape.index;
  const CsrView csr = builder.csr();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) {
    if (row == csr.rows) return offsets.set(row, csr.nnz);
    const Index k = block_of_row(index, row);
    offsets.set(row, index.first_value(k) + (row - index.first_row(k)) * index.size(k));
  });
  for_each(device, csr.nnz, [=] LACUNA_HD(Index entry) {
    const BlockElement element = locate_value(index, entry);
    columns[entry] = static_cast<std::int32_t>(index.first_row(element.block) + element.inner);
  });
  return builder.finish();
}

}  // namespace lacuna::detail
