#include "ir/placement.hpp"

#include "base/message.hpp"
#include "lacuna/base/payloads.hpp"

namespace lacuna::detail {
namespace {

/// The heights of a grid's rows, or the widths of its columns.
class BlockSizes {
 public:
  BlockSizes(int count, const char* operation, const char* unit)
      : sizes_(static_cast<std::size_t>(count), -1), operation_(operation), unit_(unit) {}

  void note(int index, Index size, int operand) {
    Index& known = sizes_[static_cast<std::size_t>(index)];
    if (known >= 0 && known != size)
      fail<ShapeError>(operation_, ": operand ", operand, " has ", size, " ", unit_,
                       "s, but its neighbours have ", known);
    known = size;
  }

  Index start(int index) const {
    Index sum = 0;
    for (int k = 0; k < index; ++k) {
      const Index size = sizes_[static_cast<std::size_t>(k)];
      if (size < 0)
        fail<ShapeError>(operation_, ": block ", unit_, " ", k,
                         " has only zeros, so its size is unknown; pass SparseMatrix(rows, cols)");
      sum += size;
    }
    return sum;
  }

 private:
  std::vector<Index> sizes_;
  const char* operation_;
  const char* unit_;
};

}  // namespace

Placement placement_of(const Tree& tree, const TreeNode& node) {
  const bool is_diagonal = node.op == Op::join_diagonal;
  const int cols = is_diagonal ? node.arg_count : node.op == Op::concat ? 1 : node.held<Grid>().cols;
  const int rows = is_diagonal ? cols : node.arg_count / cols;
  const char* operation = is_diagonal ? "blockdiag" : cols == 1 ? "concat" : "block_matrix";
  const auto row_of = [&](int k) { return is_diagonal ? k : k / cols; };
  BlockSizes heights(rows, operation, "row");
  BlockSizes widths(cols, operation, "column");
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& part = tree.arg(node, k);
    if (is_array(part.kind)) {
      heights.note(row_of(k), part.rows, k);
      widths.note(k % cols, part.cols, k);
    } else if (part.number() != 0.0) {
      fail<ShapeError>(operation, ": operand ", k, " is the number ", part.number().real(),
                       ", but only 0 can stand for a block");
    }
  }
  Placement placement{heights.start(rows), widths.start(cols)};
  check_dimensions(operation, placement.rows, placement.cols);
  for (int k = 0; k < node.arg_count; ++k) {
    if (!is_array(tree.arg(node, k).kind)) continue;
    placement.parts.push_back(&tree.arg(node, k));
    placement.corners.push_back({heights.start(row_of(k)), widths.start(k % cols)});
  }
  return placement;
}

}  // namespace lacuna::detail
