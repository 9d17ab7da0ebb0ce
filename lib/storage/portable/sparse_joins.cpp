#include "storage/sparse_joins.hpp"

#include "device/for_each.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

struct KronSources {
  Index left;
  Index right;
};

/// The operands' entries behind the one with this number in its row.
LACUNA_INLINE KronSources kron_sources(const CsrView& left, const CsrView& right, Index row, Index number) {
  const Index inner = row % right.rows;
  return {left.offsets[row / right.rows] + number / right.length(inner),
          right.offsets[inner] + number % right.length(inner)};
}

template <class T>
void kron_typed(Device& device, CsrView csr, T* out, Lookup left, Lookup right) {
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const KronSources from = kron_sources(left.csr, right.csr, row, entry - csr.offsets[row]);
    out[entry] = scaled(left.stored<T>(from.left), right.stored<T>(from.right));
  });
}

template <class T>
void place_typed(Device& device, CsrView csr, T* out, Lookup part, Position corner) {
  for_each_entry(device, part.csr, [=] LACUNA_HD(Index row, Index entry) {
    out[csr.lower_bound(corner.row + row, corner.col) + entry - part.csr.offsets[row]] =
        part.stored<T>(entry);
  });
}

void add_lengths(Device& device, Index* totals, CsrView part) {
  for_each(device, part.rows, [=] LACUNA_HD(Index row) { totals[row] += part.length(row); });
}

}  // namespace

PatternPtr kron_pattern(Device& device, const CsrView& left, const CsrView& right) {
  const PatternBuilder builder(device, left.rows * right.rows, left.cols * right.cols, left.nnz * right.nnz);
  const OffsetWriter offsets = builder.offsets();
  const CsrView csr = builder.csr();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) {
    if (row == csr.rows) return offsets.set(row, csr.nnz);
    const Index outer = row / right.rows;
    offsets.set(row, left.offsets[outer] * right.nnz + left.length(outer) * right.offsets[row % right.rows]);
  });
  std::int32_t* columns = builder.columns();
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const KronSources from = kron_sources(left, right, row, entry - csr.offsets[row]);
    columns[entry] =
        static_cast<std::int32_t>(left.columns[from.left] * right.cols + right.columns[from.right]);
  });
  return builder.finish();
}

void kron_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& left,
                 const Lookup& right) {
  dispatch(out.dtype, [&]<class T>(T) { kron_typed(device, csr, static_cast<T*>(out.data), left, right); });
}

PatternPtr placed_pattern(Device& device, Index rows, Index cols, std::span<const PatternPtr> parts,
                          std::span<const Position> corners) {
  const auto cursors = filled_with_bytes<Index>(device, rows + 1, 0);
  Index nnz = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    add_lengths(device, cursors.data() + corners[k].row, parts[k]->csr);
    nnz += parts[k]->csr.nnz;
  }
  device.exclusive_scan(cursors.data(), cursors.size);
  const PatternBuilder builder(device, rows, cols, nnz);
  builder.copy_offsets(cursors.data());
  std::int32_t* columns = builder.columns();
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const CsrView part = parts[k]->csr;
    const auto first_col = static_cast<std::int32_t>(corners[k].col);
    Index* cursor = cursors.data() + corners[k].row;
    for_each_entry(device, part, [=] LACUNA_HD(Index row, Index entry) {
      columns[cursor[row] + entry - part.offsets[row]] = first_col + part.columns[entry];
    });
    add_lengths(device, cursor, part);
  }
  return builder.finish();
}

void place_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& part,
                  Position corner) {
  dispatch(out.dtype, [&]<class T>(T) { place_typed(device, csr, static_cast<T*>(out.data), part, corner); });
}

}  // namespace lacuna::detail
