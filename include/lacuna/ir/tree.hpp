#pragma once

#include <complex>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "lacuna/base/arena.hpp"
#include "lacuna/base/payloads.hpp"
#include "lacuna/ir/operator.hpp"
#include "lacuna/kernels/operation.hpp"
#include "lacuna/storage/blocks_state.hpp"

// An expression without its types. Everything from here on is compiled once, in the library.
namespace lacuna::detail {

struct CompiledMap;
using CompiledMapPtr = std::shared_ptr<const CompiledMap>;
struct CompiledSemiring;
using SemiringPtr = std::shared_ptr<const CompiledSemiring>;

class MemberMethod;
using MemberMethodPtr = std::shared_ptr<const MemberMethod>;

/// What a solve node holds besides its operands. Without factors, its second operand is the matrix.
struct SolvePayload {
  std::shared_ptr<BlockFlags> status;
  std::shared_ptr<BlockFactors> factors;
  bool transposed = false;
  bool conjugated = false;
  MemberMethodPtr method = {};  // For SparseBlocks.

  bool operator==(const SolvePayload&) const = default;
};

/// A leaf's value, or what another node holds besides its operands: the double is prune's tolerance, and the
/// Index is the size of diagonal blocks, a diagonal's number, or a count of repeats or of heads. The product
/// of a dot product's operands holds ReduceOp::dot, as its reduction does, and is never formed.
using Payload = std::variant<NoPayload, std::complex<double>, DensePtr, SparsePtr, BlocksPtr, CompiledMapPtr,
                             Selections, Band, Grid, double, Index, AssemblyPtr, SolvePayload, OperatorPtr,
                             SystemSolver, Extents, RowReduction, Generator, SemiringPtr, ReduceOp>;

/// What stands in a tree for a cast to a type of 16 bits.
constexpr Op rounding_to(DType half) {
  return half == DType::f16 ? Op::round_to_half : Op::round_to_bfloat16;
}

/// SparseBlocks are lowered as sparse matrices are. So here they have that kind and one member's extents, and
/// differ only by having a number of members.
struct TreeNode {
  TreeNode(Op operation, Kind result, DType type)
      : op(operation), kind(has_pattern(result) ? Kind::sparse : result), dtype(arithmetic_type_of(type)) {
    if (result == Kind::sparse_blocks) members = 0;
  }

  Op op;
  Kind kind;
  DType dtype;  // That of its arithmetic, even if a leaf holds 16 bits.
  int first_arg = 0;
  int arg_count = 0;
  int uses = 0;  // How often it is an operand.
  Index rows = 1;
  Index cols = 1;
  std::optional<Index> members;
  Payload payload;
  BlockShapePtr block_shape;  // Of Blocks.

  template <class T>
  const T& held() const {
    return std::get<T>(payload);
  }
  /// Of a diagonal, counted upwards from the main one.
  Index diagonal_number() const { return std::holds_alternative<Index>(payload) ? held<Index>() : 0; }
  std::complex<double> number() const { return held<std::complex<double>>(); }
};

/// Nodes in the order they were added, so the last is the root. Adding one checks its shapes. A node that is
/// added again is shared, so a subexpression that appears twice is there once.
class Tree {
 public:
  /// A statement with more nodes than this allocates.
  static constexpr int usual_nodes = 32;

  /// What a shape needs in memory, such as a table of block sizes, is made on `device`.
  explicit Tree(Device& device);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  int leaf(Kind kind, DType dtype, std::complex<double> number);
  int leaf(Kind kind, DType dtype, const DensePtr& state);
  int leaf(Kind kind, DType dtype, const SparsePtr& state);
  int leaf(Kind kind, DType dtype, const BlocksPtr& state);
  int node(Op op, Kind kind, DType dtype, std::span<const int> args, NoPayload none = {});
  int node(Op op, Kind kind, DType dtype, std::span<const int> args, const Payload& payload);

  /// Stands for an operand of which only the shape is known, so that a node above it can be checked.
  int stand_in(Kind kind, DType dtype, Extents extents, const BlockShapePtr& block_shape, Index members);

  /// Replaces the nodes by the other tree's.
  void copy(const Tree& other);

  /// Cuts a node off from its operands, once its value is stored.
  void make_leaf(int number);

  std::span<const TreeNode> nodes() const { return nodes_; }
  const TreeNode& root() const { return nodes_.back(); }
  int number_of(const TreeNode& node) const { return static_cast<int>(&node - nodes_.data()); }
  const TreeNode& arg(const TreeNode& node, int number) const {
    return nodes_[static_cast<std::size_t>(
        args_[static_cast<std::size_t>(node.first_arg) + static_cast<std::size_t>(number)])];
  }

 private:
  template <class Held>
  int find_leaf(Kind kind, DType dtype, const Held& held) const;
  int find_node(Op op, DType dtype, std::span<const int> args, const Payload& payload) const;
  int rounded(Kind kind, DType dtype, int operand);
  int link(TreeNode& node, std::span<const int> args);

  Device& device_;
  Arena<usual_nodes*(sizeof(TreeNode) + sizeof(int))> arena_;
  std::pmr::vector<TreeNode> nodes_;
  std::pmr::vector<int> args_;
};

}  // namespace lacuna::detail
