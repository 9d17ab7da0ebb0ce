#pragma once

#include <span>
#include <vector>

#include "lacuna/kernels/operands.hpp"

// What a file holds, in Matrix Market's terms whatever its format.
namespace lacuna::detail {

enum class Field : std::uint8_t { real, complex, pattern };
enum class FileSymmetry : std::uint8_t { general, symmetric, skew, hermitian };

struct Header {
  bool is_vector = false;
  bool is_array = false;
  Field field = Field::real;
  FileSymmetry symmetry = FileSymmetry::general;
  Index rows = 0;
  Index cols = 1;
  Index entries = 0;  // Lines of data.
};

/// Counted from 0.
struct Cell {
  std::int32_t row;
  std::int32_t col;
};

/// Consecutive lines of data. An array has no cells, and a pattern no values.
template <class T>
struct EntryList {
  Index count = 0;
  std::vector<Cell> cells;
  std::vector<T> values;
};

/// Calls visit(row, col, value) for each entry in the file's order, and for its mirror image. An array's
/// lists must start with its first.
template <class T, class Visit>
void each_entry(const Header& header, std::span<const EntryList<T>> lists, Visit visit) {
  const bool mirrors = header.symmetry != FileSymmetry::general;
  const auto first_row = [&](Index col) {
    return !mirrors ? 0 : header.symmetry == FileSymmetry::skew ? col + 1 : col;
  };
  Position next{first_row(0), 0};
  for (const EntryList<T>& list : lists) {
    for (Index k = 0; k < list.count; ++k) {
      const Position at = header.is_array ? next : Position{list.cells[k].row, list.cells[k].col};
      if (header.is_array && ++next.row == header.rows) next = {first_row(next.col + 1), next.col + 1};
      const T value = header.field == Field::pattern ? convert<T>(1) : list.values[k];
      visit(at.row, at.col, value);
      if (mirrors && at.row != at.col)
        visit(at.col, at.row,
              header.symmetry == FileSymmetry::skew
                  ? -value
                  : conjugate(value, header.symmetry == FileSymmetry::hermitian));
    }
  }
}

}  // namespace lacuna::detail
