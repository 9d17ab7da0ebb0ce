#include "lacuna/ir/tree.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "ir/attention_form.hpp"
#include "ir/placement.hpp"
#include "storage/assembly.hpp"
#include "storage/block_factors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

std::string shape_text(const TreeNode& node) {
  if (node.kind == Kind::vector) return text("a vector of size ", node.rows);
  if (node.kind == Kind::blocks)
    return text(node.block_shape->index.count, " blocks with ", node.block_shape->rows, " rows in all");
  if (node.members) return text(*node.members, " members of ", node.rows, " x ", node.cols);
  return text("a ", node.rows, " x ", node.cols, " matrix");
}

template <class Pointer>
void require_held(const Pointer& pointer) {
  if (!pointer) fail<Error>("this expression was moved from, and has no operands");
}

void set_shape(TreeNode& node, Index rows, Index cols) {
  node.rows = rows;
  node.cols = cols;
}

void set_block_shape(TreeNode& node, BlockShapePtr shape) {
  set_shape(node, shape->values, 1);
  node.block_shape = std::move(shape);
}

/// Whether a mask, or where(), is 0 at absent entries.
bool is_zero_where_absent(const Tree& tree, const TreeNode& node) {
  const auto value = [&](int k) {
    return tree.arg(node, k).kind == Kind::number ? tree.arg(node, k).number() : 0.0;
  };
  switch (node.op) {
    case Op::less:
      return !(value(0).real() < value(1).real());
    case Op::less_equal:
      return !(value(0).real() <= value(1).real());
    case Op::equal:
      return value(0) != value(1);
    case Op::not_equal:
    case Op::either:
      return value(0) == value(1);
    case Op::where:
      return value(2) == 0.0 && (tree.arg(node, 0).kind == Kind::sparse || value(1) == 0.0);
    default:
      return true;
  }
}

/// A sparse result keeps its absent entries at 0, so the function must too.
void check_stays_sparse(const Tree& tree, const TreeNode& node) {
  if (!is_zero_where_absent(tree, node))
    fail<FillInError>(
        name_of(node.op),
        ": this isn't 0 at absent entries, so it would fill in a sparse matrix; assign that to a "
        "Matrix first");
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& arg = tree.arg(node, k);
    if (arg.kind != Kind::number) continue;
    const double bound = arg.number().real();
    const bool is_floor = node.op == Op::maximum || (node.op == Op::clamp && k == 1);
    const bool is_ceiling = node.op == Op::minimum || (node.op == Op::clamp && k == 2);
    if ((node.op == Op::pow && !(bound > 0)) || (node.op == Op::mod && !(std::abs(bound) > 0)) ||
        (is_floor && !(bound <= 0)) || (is_ceiling && !(bound >= 0))) {
      fail<FillInError>(
          name_of(node.op), ": with ", bound,
          " this would fill in a sparse matrix; assign it to a Matrix first, or use elementwise() on "
          "its stored entries");
    }
  }
}

void shape_elementwise(const Tree& tree, TreeNode& node) {
  const TreeNode* first = nullptr;
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& arg = tree.arg(node, k);
    if (!is_array(arg.kind)) continue;
    if (first == nullptr) first = &arg;
    if (arg.rows != first->rows || arg.cols != first->cols ||
        (arg.kind == Kind::blocks && !(*arg.block_shape == *first->block_shape))) {
      fail<ShapeError>(name_of(node.op), ": ", shape_text(*first), " and ", shape_text(arg),
                       " differ in shape");
    }
  }
  if (first == nullptr) return;
  set_shape(node, first->rows, first->cols);
  if (node.kind == Kind::blocks) node.block_shape = first->block_shape;
  if (node.kind == Kind::sparse) check_stays_sparse(tree, node);
}

/// A sparse matrix stands for itself in each member, so only SparseBlocks have a say.
void count_members(const Tree& tree, TreeNode& node) {
  const TreeNode& last = tree.arg(node, node.arg_count - 1);
  if (node.op == Op::with_values) {
    node.members = last.rows;
    return;
  }
  const TreeNode* first = nullptr;
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& arg = tree.arg(node, k);
    if (!arg.members) continue;
    if (first == nullptr) first = &arg;
    if (arg.members != first->members)
      fail<ShapeError>(is_elementwise(node.op) ? name_of(node.op) : "product", ": ", shape_text(*first),
                       " and ", shape_text(arg), " differ in number");
    node.members = arg.members;
  }
}

BlockShapePtr diagonal_block_shape(Device& device, const TreeNode& matrix, Index size) {
  if (matrix.rows != matrix.cols || size < 1)
    fail<ShapeError>("diagonal_blocks: takes a square matrix and a positive size, not ", shape_text(matrix),
                     " and ", size);
  if (matrix.rows % size == 0) return uniform_blocks(matrix.rows / size, lesser(size, matrix.rows));
  std::vector<Index> sizes(static_cast<std::size_t>(matrix.rows / size), size);
  sizes.push_back(matrix.rows % size);
  return mixed_blocks(device, sizes);
}

void shape_structural(Device& device, const Tree& tree, TreeNode& node) {
  if (node.op == Op::linear_operator) require_held(node.held<OperatorPtr>());
  if (node.op == Op::linear_operator)
    return set_shape(node, node.held<OperatorPtr>()->rows, node.held<OperatorPtr>()->cols);
  if (node.op == Op::generated_vector || node.op == Op::generated_matrix) {
    const auto [rows, cols] = node.held<Generator>().extents;
    check_dimensions(node.held<Generator>().of == Generator::Of::linspace ? "linspace" : "random numbers",
                     rows, cols);
    return set_shape(node, rows, cols);
  }
  const TreeNode& first = tree.arg(node, 0);
  const Index k = std::clamp(node.diagonal_number(), -largest_dimension - 1, largest_dimension + 1);
  switch (node.op) {
    case Op::with_values:
    case Op::sort:
    case Op::cumsum:
    case Op::row_softmax:
      return set_shape(node, first.rows, first.cols);
    case Op::attention:
      check_attention(tree, node);
      return set_shape(node, first.rows, tree.arg(node, 3).cols);
    case Op::reduction:
      return;
    case Op::reshape: {
      const auto [rows, cols] = node.held<Extents>();
      check_dimensions("reshape", rows, cols);
      if (rows * cols != first.rows * first.cols)
        fail<ShapeError>("reshape: ", shape_text(first), " doesn't have the elements of ", rows, " x ", cols);
      return set_shape(node, rows, cols);
    }
    case Op::flatten:
      set_shape(node, first.rows * first.cols, 1);
      return check_dimensions("flatten", node.rows, 1);
    case Op::repeat_rows:
      set_shape(node, node.held<Index>(), first.rows);
      return check_dimensions("repeating a vector", node.rows, node.cols);
    case Op::row_reduction:
      if (first.cols == 0 && first.rows > 0 && node.held<RowReduction>().seeks_extreme())
        fail<ShapeError>("the maximum or minimum of each row or column: they have no elements");
      return set_shape(node, first.rows, 1);
    case Op::semiring_product:
      require_held(node.held<SemiringPtr>());
      [[fallthrough]];
    case Op::product: {
      const TreeNode& second = tree.arg(node, 1);
      if (first.cols != second.rows)
        fail<ShapeError>("product: ", shape_text(first), " can't multiply ", shape_text(second));
      return set_shape(node, first.rows, second.cols);
    }
    case Op::transpose:
      return set_shape(node, first.cols, first.rows);
    case Op::select: {
      const auto& chosen = node.held<Selections>();
      const Index rows = chosen.rows.within(first.rows, "row").range.count;
      return set_shape(node, rows, chosen.cols.within(first.cols, "column").range.count);
    }
    case Op::row_sums:
      return set_shape(node, first.rows, 1);
    case Op::block_diagonal:
      if (!first.members) return set_shape(node, first.block_shape->rows, first.block_shape->rows);
      set_shape(node, *first.members * first.rows, *first.members * first.cols);
      return check_dimensions("blockdiag", node.rows, node.cols);
    case Op::join_diagonal:
    case Op::concat:
    case Op::block_matrix: {
      const Placement placement = placement_of(tree, node);
      return set_shape(node, placement.rows, placement.cols);
    }
    case Op::diagonal:
      return set_shape(
          node,
          greater<Index>(lesser(first.rows + lesser<Index>(k, 0), first.cols - greater<Index>(k, 0)), 0), 1);
    case Op::diagonal_matrix:
      set_shape(node, first.rows + std::abs(k), first.rows + std::abs(k));
      return check_dimensions("diagonal_matrix", node.rows, node.cols);
    case Op::prune:
      if (const double tolerance = node.held<double>(); !(tolerance >= 0))
        fail<Error>("prune: the tolerance is ", tolerance, ", but must be at least 0");
      [[fallthrough]];
    case Op::band:
      return set_shape(node, first.rows, first.cols);
    case Op::kron:
      set_shape(node, first.rows * tree.arg(node, 1).rows, first.cols * tree.arg(node, 1).cols);
      return check_dimensions("kron", node.rows, node.cols);
    case Op::solve_system: {
      const TreeNode& matrix = tree.arg(node, 1);
      if (matrix.rows != matrix.cols || matrix.rows != first.rows)
        fail<ShapeError>("solve: takes a square matrix and a right-hand side with as many rows, not ",
                         shape_text(matrix), " and ", shape_text(first));
      return set_shape(node, first.rows, first.cols);
    }
    case Op::assemble: {
      const Assembly& assembly = *node.held<AssemblyPtr>();
      if (first.rows != assembly.sources.size)
        fail<ShapeError>("Assembler: it has ", assembly.sources.size, " positions, but there are ",
                         first.rows, " values");
      return set_shape(node, assembly.pattern->csr.rows, assembly.pattern->csr.cols);
    }
    case Op::diagonal_blocks:
      return set_block_shape(node, diagonal_block_shape(device, first, node.held<Index>()));
    default: {
      const auto& factors = node.held<SolvePayload>().factors;
      const Index size = factors ? factors->shape->rows : tree.arg(node, 1).rows;
      if (size != first.rows)
        fail<ShapeError>("solve: the blocks have ", size, " rows in all, but the right-hand side is ",
                         shape_text(first));
      return set_shape(node, first.rows, first.cols);
    }
  }
}

/// By their bits, since 0 isn't -0.
bool is_same_operand(std::complex<double> a, std::complex<double> b) {
  using Bits = std::array<std::uint64_t, 2>;
  return std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b);
}

/// Each mention of a view, such as x(range(0, n)), has a state of its own.
bool is_same_operand(const DensePtr& a, const DensePtr& b) {
  return a == b ||
         (a->is_view && b->is_view && a->buffer == b->buffer && a->data == b->data && a->dtype == b->dtype &&
          a->rows == b->rows && a->cols == b->cols && a->row_stride == b->row_stride &&
          a->col_stride == b->col_stride && a->layout == b->layout);
}

template <class State>
bool is_same_operand(const std::shared_ptr<State>& a, const std::shared_ptr<State>& b) {
  return a == b;
}

}  // namespace

Tree::Tree(Device& device) : device_(device), nodes_(arena_.get()), args_(arena_.get()) {
  nodes_.reserve(usual_nodes);
  args_.reserve(usual_nodes);
}

Tree::~Tree() = default;

template <class Held>
int Tree::find_leaf(Kind kind, DType dtype, const Held& held) const {
  for (const TreeNode& node : nodes_) {
    const auto* own = std::get_if<Held>(&node.payload);
    if (own != nullptr && (node.members ? Kind::sparse_blocks : node.kind) == kind &&
        node.dtype == arithmetic_type_of(dtype) && is_same_operand(*own, held))
      return number_of(node);
  }
  return -1;
}

/// Equal numbers stay separate leaves, so that a plan doesn't depend on which coefficients happen to agree.
/// An equal node comes after its arrays, so there is usually nothing to search.
int Tree::find_node(Op op, DType dtype, std::span<const int> args, const Payload& payload) const {
  const auto number_in = [&](int arg) { return std::get_if<std::complex<double>>(&nodes()[arg].payload); };
  const auto is_same = [&](int a, int b) {
    return a == b || (number_in(a) != nullptr && number_in(b) != nullptr &&
                      nodes()[a].dtype == nodes()[b].dtype && is_same_operand(*number_in(a), *number_in(b)));
  };
  int first = 0;
  for (const int arg : args) first = number_in(arg) == nullptr ? greater(first, arg + 1) : first;
  for (const TreeNode& node : nodes().subspan(first)) {
    if (node.op == op && node.dtype == arithmetic_type_of(dtype) &&
        std::ranges::equal(args, std::span(args_).subspan(node.first_arg, node.arg_count), is_same) &&
        node.payload == payload)
      return number_of(node);
  }
  return -1;
}

int Tree::stand_in(Kind kind, DType dtype, Extents extents, const BlockShapePtr& block_shape, Index members) {
  TreeNode& node = nodes_.emplace_back(Op::leaf, kind, dtype);
  if (node.members) node.members = members;
  set_shape(node, extents.rows, extents.cols);
  node.block_shape = block_shape;
  return number_of(node);
}

void Tree::copy(const Tree& other) {
  nodes_ = other.nodes_;
  args_ = other.args_;
}

void Tree::make_leaf(int number) {
  TreeNode& node = nodes_[static_cast<std::size_t>(number)];
  node.op = Op::leaf;
  node.arg_count = 0;
}

int Tree::leaf(Kind kind, DType dtype, std::complex<double> number) {
  TreeNode& node = nodes_.emplace_back(Op::leaf, kind, dtype);
  node.payload.emplace<std::complex<double>>(number);
  return number_of(node);
}

int Tree::leaf(Kind kind, DType dtype, const DensePtr& state) {
  require_held(state);
  if (const int known = find_leaf(kind, dtype, state); known >= 0) return known;
  if (kind == Kind::scalar && !state->buffer)
    fail<ShapeError>("Scalar: an operand was moved from, and has no value");
  TreeNode& node = nodes_.emplace_back(Op::leaf, kind, dtype);
  // An empty vector's state may not have its one column.
  auto& held = node.payload.emplace<DensePtr>(state);
  if (kind == Kind::vector && state->cols == 0) held = dense_shape(dtype, 0, 1);
  set_shape(node, state->rows, kind == Kind::vector ? 1 : state->cols);
  return number_of(node);
}

int Tree::leaf(Kind kind, DType dtype, const SparsePtr& state) {
  require_held(state);
  if (const int known = find_leaf(kind, dtype, state); known >= 0) return known;
  TreeNode& node = nodes_.emplace_back(Op::leaf, kind, dtype);
  auto& held = node.payload.emplace<SparsePtr>(state);
  if (!state->pattern) {
    held = sparse_zero(device_, dtype, 0, 0);
    if (node.members) held->members = 0;
  }
  if (node.members) node.members = held->members;
  set_shape(node, state->rows, state->cols);
  return number_of(node);
}

int Tree::leaf(Kind kind, DType dtype, const BlocksPtr& state) {
  require_held(state);
  if (const int known = find_leaf(kind, dtype, state); known >= 0) return known;
  TreeNode& node = nodes_.emplace_back(Op::leaf, kind, dtype);
  node.payload.emplace<BlocksPtr>(state);
  set_block_shape(node, state->shape);
  return number_of(node);
}

int Tree::node(Op op, Kind kind, DType dtype, std::span<const int> args, NoPayload none) {
  if (op == Op::cast && is_half(dtype)) return rounded(kind, dtype, args.front());
  if (const int known = find_node(op, dtype, args, none); known >= 0) return known;
  return link(nodes_.emplace_back(op, kind, dtype), args);
}

int Tree::node(Op op, Kind kind, DType dtype, std::span<const int> args, const Payload& payload) {
  if (op == Op::cast && is_half(dtype)) return rounded(kind, dtype, args.front());
  if (const int known = find_node(op, dtype, args, payload); known >= 0) return known;
  TreeNode& made = nodes_.emplace_back(op, kind, dtype);
  made.payload = payload;
  return link(made, args);
}

/// It rounds in the operand's precision, so that a double is rounded once too.
int Tree::rounded(Kind kind, DType dtype, int operand) {
  const DType given = nodes()[operand].kind == Kind::number ? DType::f64 : nodes()[operand].dtype;
  const int number = node(rounding_to(dtype), kind, given, std::array{operand});
  return given == DType::f32 ? number : node(Op::cast, kind, DType::f32, std::array{number});
}

int Tree::link(TreeNode& made, std::span<const int> args) {
  made.first_arg = static_cast<int>(args_.size());
  made.arg_count = static_cast<int>(args.size());
  for (const int arg : args) {
    args_.push_back(arg);
    ++nodes_[static_cast<std::size_t>(arg)].uses;
  }
  if (made.members) count_members(*this, made);
  if (is_elementwise(made.op)) {
    shape_elementwise(*this, made);
  } else {
    shape_structural(device_, *this, made);
  }
  return number_of(made);
}

}  // namespace lacuna::detail
