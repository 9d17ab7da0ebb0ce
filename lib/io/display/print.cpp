// Prints containers for people. Only what is shown is read from the device.

#include "base/message.hpp"
#include "lacuna/io/display.hpp"
#include "storage/blocks.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

constexpr Index gap = -1;

/// All indices below `size` if there are few, and otherwise some at each end, around a gap.
std::vector<Index> shown(Index size) {
  constexpr Index most = 10;
  constexpr Index edge = 3;
  std::vector<Index> indices;
  for (Index i = 0; i < size; ++i) {
    const bool skips = size > most && i == edge;
    indices.push_back(skips ? gap : i);
    if (skips) i = size - edge - 1;
  }
  return indices;
}

std::string element_text(const std::ostream& like, const DenseState& array, Index row, Index col) {
  std::ostringstream out;
  out.flags(like.flags());
  out.precision(like.precision());
  out.imbue(like.getloc());
  dispatch<stored_types>(array.dtype, [&]<class T>(T) {
    const T value = read_element<T>(array, row, col);
    out << real_part(value);
    if constexpr (ComplexLike<T>) out << std::showpos << value.im << 'i';
  });
  return out.str();
}

template <class Cell>
void print_table(std::ostream& out, Index rows, Index cols, Cell cell) {
  std::vector<std::vector<std::string>> table;
  std::vector<std::size_t> widths(shown(cols).size());
  for (const Index row : shown(cols > 0 ? rows : 0)) {
    std::vector<std::string>& line = table.emplace_back();
    for (const Index col : shown(cols)) {
      line.push_back(row == gap || col == gap ? "..." : cell(row, col));
      widths[line.size() - 1] = greater(widths[line.size() - 1], line.back().size());
    }
  }
  for (const auto& line : table) {
    out << '\n';
    for (std::size_t k = 0; k < line.size(); ++k)
      out << std::string(2 + widths[k] - line[k].size(), ' ') << line[k];
  }
}

void print_values(std::ostream& out, const DenseState& array) {
  print_table(out, array.rows, array.cols,
              [&](Index row, Index col) { return element_text(out, array, row, col); });
}

}  // namespace

void print(std::ostream& out, Kind kind, const DensePtr& array) {
  if (kind == Kind::matrix) {
    out << text(array->rows, " x ", array->cols, " matrix");
    return print_values(out, *array);
  }
  const std::vector<Index> indices = shown(array->rows);
  std::string line;
  for (const Index i : indices)
    line += text(line.empty() ? "" : ", ", i == gap ? "..." : element_text(out, *array, i, 0));
  out << text("[", line, "]", std::ssize(indices) < array->rows ? text(" (", array->rows, " elements)") : "");
}

/// A small matrix is a table, with a dot for an absent entry. A large one is a list of entries.
void print(std::ostream& out, Kind kind, const SparsePtr& matrix) {
  if (kind == Kind::sparse_blocks) {
    const Index count = size_of(*matrix).members;
    out << text(count, " sparse blocks");
    for (const Index k : shown(count)) {
      out << (k == gap ? "\n..." : text("\nmember ", k, ": "));
      if (k != gap) print(out, Kind::sparse, member_view(*matrix, k));
    }
    return;
  }
  const DenseState& values = *matrix->values;
  out << text(matrix->rows, " x ", matrix->cols, " sparse matrix with ", values.rows,
              values.rows == 1 ? " entry" : " entries");
  if (std::ssize(shown(matrix->rows)) == matrix->rows && std::ssize(shown(matrix->cols)) == matrix->cols) {
    return print_table(out, matrix->rows, matrix->cols, [&](Index row, Index col) {
      const Index entry = find_entry(*matrix, row, col);
      return entry < 0 ? "." : element_text(out, values, entry, 0);
    });
  }
  const CsrView csr = matrix->pattern->csr;
  Device& device = matrix->pattern->device();
  const QueueLock lock(device);
  const auto offset = [&](Index row) {
    return csr.offsets.wide ? device.read(static_cast<const std::int64_t*>(csr.offsets.data) + row)
                            : device.read(static_cast<const std::int32_t*>(csr.offsets.data) + row);
  };
  print_table(out, values.rows, 2, [&](Index entry, Index part) {
    if (part == 1) return element_text(out, values, entry, 0);
    return text("(", partition_point(0, csr.rows, [&](Index row) { return offset(row + 1) <= entry; }), ", ",
                device.read(csr.columns + entry), ")");
  });
}

void print(std::ostream& out, Kind /*kind*/, const BlocksPtr& blocks) {
  out << text(blocks->shape->index.count, " blocks with ", blocks->shape->rows, " rows in all");
  for (const Index k : shown(blocks->shape->index.count)) {
    out << (k == gap ? "\n..." : text("\nblock ", k));
    if (k != gap) print_values(out, *block_view(*blocks, k));
  }
}

}  // namespace lacuna::detail
