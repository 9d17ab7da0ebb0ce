// Draws patterns. The device marks the cells that have an entry.
#include "base/message.hpp"
#include "device/for_each.hpp"
#include "lacuna/io/display.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

struct Picture {
  Index rows;
  Index cols;
  std::vector<std::uint8_t> cells;

  bool has(Index row, Index col) const { return row < rows && col < cols && cells[row * cols + col] != 0; }
};

/// Cells are square, and hold a whole number of rows.
Picture draw(const SparseState& matrix, Index most_cells) {
  const Index scale = greater<Index>(ceil_div(greater(matrix.rows, matrix.cols), most_cells), 1);
  const Index cols = ceil_div(matrix.cols, scale);
  Picture picture{ceil_div(matrix.rows, scale), cols, {}};
  picture.cells.resize(static_cast<std::size_t>(picture.rows * cols));
  if (!matrix.pattern) return picture;
  Device& device = matrix.pattern->device();
  const QueueLock lock(device);
  const auto marks = filled_with_bytes<std::uint8_t>(device, std::ssize(picture.cells), 0);
  std::uint8_t* mark = marks.data();
  const CsrView csr = matrix.pattern->csr;
  for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    atomic_write(mark + row / scale * cols + csr.columns[entry] / scale, std::uint8_t{1});
  });
  device.transfer(picture.cells.data(), mark, marks.size);
  return picture;
}

void check_size(const char* operation, int size) {
  constexpr int largest = 16384;
  if (size < 1 || size > largest)
    fail<ShapeError>(operation, ": the size is ", size, ", but must be from 1 to ", largest);
}

}  // namespace

/// A Braille character has 4 x 2 dots.
std::string spy_text(const SparseState& matrix, int width) {
  check_size("spy", width);
  constexpr std::array<std::array<unsigned, 2>, 4> dots{
      {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}};
  const Picture picture = draw(matrix, 2 * Index{width});
  std::string edge;
  for (Index col = 0; col < picture.cols; col += 2) edge += "─";
  std::string lines = "┌" + edge + "┐\n";
  for (Index row = 0; row < picture.rows; row += 4) {
    lines += "│";
    for (Index col = 0; col < picture.cols; col += 2) {
      unsigned bits = 0;
      for (Index k = 0; k < 8; ++k)
        bits |= picture.has(row + k / 2, col + k % 2) ? dots.at(k / 2).at(k % 2) : 0;
      lines += {'\xe2', static_cast<char>(0xa0 | bits >> 6), static_cast<char>(0x80 | (bits & 63))};
    }
    lines += "│\n";
  }
  return text(lines, "└", edge, "┘\n", matrix.rows, " x ", matrix.cols, ", ", matrix.values->rows,
              " entries\n");
}

std::string spy_svg(const SparseState& matrix, int size) {
  check_size("spy_svg", size);
  const Picture picture = draw(matrix, size);
  std::string path;
  for (Index row = 0; row < picture.rows; ++row) {
    for (Index col = 0; col < picture.cols; ++col) {
      const Index first = col;
      while (picture.has(row, col)) ++col;
      if (col > first) path += text("M", first, " ", row, "h", col - first, "v1h", first - col, "z");
    }
  }
  const Index zoom = size / greater<Index>(greater(picture.rows, picture.cols), 1);
  return text(R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", zoom * picture.cols, R"(" height=")",
              zoom * picture.rows, R"(" viewBox="0 0 )", picture.cols, " ", picture.rows,
              R"(" shape-rendering="crispEdges"><title>)", matrix.rows, " x ", matrix.cols, ", ",
              matrix.values->rows,
              R"( entries</title><rect width="100%" height="100%" fill="#f4f4f4"/><path fill="#1f4e79" d=")",
              path, "\"/></svg>\n");
}

}  // namespace lacuna::detail
