#pragma once

#include "data/derived.hpp"
#include "lacuna/eval/tree.hpp"
#include "lacuna/expr/node.hpp"
#include "lacuna/expr/operator.hpp"
#include "plan/program.hpp"

namespace lacuna::detail {

/// What the nodes above do to a node: it is wanted in `dtype`, with `flags` applied, times `weight`.
struct Wanted {
  DType dtype;
  Weight weight = {};
  Flags flags = {};
};

/// Turns a tree into a program. The rules are in lower_dense, lower_product, lower_sparse and so on.
class Lowering {
 public:
  /// Dense temporaries and Blocks take `layout`, the destination's.
  Lowering(const Tree& tree, Device& device, Layout layout)
      : tree_(tree), device_(device), layout_(layout), block_layout_(layout) {}

  void dense_into(const TreeNode& node, Output output);
  void reduce_into(const TreeNode& node, ReduceOp op, DensePtr scalar);

  /// Returns the values that the program writes in place, if it does.
  DensePtr sparse_into(const TreeNode& node, const SparsePtr& destination);
  void scatter_into(const TreeNode& node, const DensePtr& out, const Selection& rows, const Selection& cols,
                    bool adds);
  void factor_into(const TreeNode& node, const std::shared_ptr<BlockFactors>& factors, Flags flags,
                   const std::shared_ptr<BlockFlags>& status);

  Program take_program() { return std::move(program_); }

 private:
  struct Factor {
    const TreeNode* node;
    Flags flags;
  };
  class Chain;

  const TreeNode& arg(const TreeNode& node, int number) const { return tree_.arg(node, number); }

  // Dense results.
  DensePtr temporary(DType dtype, Index rows, Index cols) const {
    return dense_shape(dtype, rows, cols, layout_);
  }
  DenseRef dense_value(const TreeNode& node);
  DenseRef as_type(DenseRef ref, DType dtype);
  DenseRef without_conjugate(DenseRef ref);
  DenseRef value_of(Sum sum, DType dtype, Index rows, Index cols);
  bool computes_directly(const TreeNode& node, const Output& output);
  void map_into(const TreeNode& node, Output output);
  MapOperand coefficient_operand(const TreeNode& node);

  /// Steps down through transposes, conjugates, signs and coefficients, gathering them in `wanted`.
  const TreeNode& unwrap(const TreeNode& node, Wanted& wanted);
  void weigh(Wanted& wanted, const TreeNode& coefficient, bool divides);
  void collect(const TreeNode& node, Wanted wanted, Terms& terms, Sum* may_scale);
  void collect_hadamard(const TreeNode& node, const Wanted& wanted, Sum& sum);

  // Products with a dense result.
  void collect_product(const TreeNode& node, Wanted wanted, Terms& terms);
  void flatten(const TreeNode& node, Flags flags, Wanted& wanted, std::vector<Factor>& factors);
  void multiply(const Chain& chain, std::size_t first, std::size_t last, const Wanted& wanted, Terms& terms);
  DenseRef chain_value(const Chain& chain, std::size_t first, std::size_t last, DType dtype);
  void apply(const TreeNode& matrix, Wanted wanted, const DenseRef& right, bool transposed, Terms& terms);
  bool has_operator(const TreeNode& node) const;
  double estimate_entries(const TreeNode& node) const;

  // Sparse results.
  SparseRef sparse_value(const TreeNode& node);
  void collect_sparse(const TreeNode& node, Wanted wanted, std::vector<SparseAddend>& addends);
  SparseAddend weighted_sparse(const TreeNode& node, Wanted wanted);
  SparseRef as_one(std::vector<SparseAddend> addends, DType dtype);
  SparseRef sparse_map(const TreeNode& node);
  std::optional<SparseRef> sampled_product(const TreeNode& node, Wanted& wanted);
  SparsePtr merged(std::vector<SparseAddend> addends, DType dtype);
  SparsePtr sparse_sum(std::vector<SparseAddend> addends, DType dtype);
  SparseRef untransposed(SparseRef ref);
  SparsePtr plain_sparse(const SparseRef& ref, DType dtype);
  SparsePtr shaped_like(const SparsePtr& model, DType dtype);
  SparsePtr combined_shape(const std::vector<SparsePtr>& operands, bool intersects, DType dtype);
  DenseRef values_at(const SparsePtr& shape, const SparseRef& source, DType dtype);
  DenseRef values_at(const SparsePtr& shape, const DenseRef& source);

  // Steps that make a pattern. Without `fill`, a later step allocates and writes the values.
  using Patterns = std::span<const PatternPtr>;
  using BuildPattern = std::function<Derived(Backend&, Patterns)>;
  using FillValues = std::function<Task(Backend&, const Derived&)>;
  void derive(const char* name, const SparsePtr& out, const std::vector<SparsePtr>& inputs,
              const DerivedKey& key, const BuildPattern& build, const FillValues& fill = {});
  void derive_gathered(const char* name, const SparsePtr& out, const SparsePtr& source, const DerivedKey& key,
                       const BuildPattern& build);
  DensePtr store_sparse(const SparsePtr& result, const SparsePtr& destination);

  // Products with a sparse result.
  SparseRef sparse_product(const TreeNode& node, Wanted& wanted);
  SparsePtr scaled_lines(const SparseRef& matrix, const DenseRef& scale, bool by_rows, DType dtype);
  SparsePtr multiplied(const SparsePtr& left, const SparsePtr& right, const Weight& weight);

  // Selections.
  void select_into(const TreeNode& node, const DensePtr& out, const DenseRef& source);
  SparseRef selected(const SparseRef& source, Selections chosen);
  void collect_selected(const TreeNode& wrapped, const Selections& chosen, Wanted wanted,
                        std::vector<SparseAddend>& addends);
  void collect_selection(const TreeNode& node, const Wanted& wanted, std::vector<SparseAddend>& addends);
  std::optional<Addend> selection_times(const TreeNode& node, Wanted wanted, const DenseRef& right);

  // Cutting up and putting together.
  AnyRef any_value(const TreeNode& node);
  void structure_into(const TreeNode& node, const DensePtr& out);
  SparseRef as_sparse(const TreeNode& node);
  SparseRef sparse_placement(const TreeNode& node);
  SparseRef sparse_kron(const TreeNode& node);
  SparseRef sparse_band(const TreeNode& node);
  SparseRef diagonal_matrix(const TreeNode& node);
  SparseRef pruned(const TreeNode& node);
  SparseRef assembled(const TreeNode& node);

  // Operators and solvers.
  DenseRef applied(const char* name, std::string why, std::vector<AnyState> inputs, const DenseRef& right,
                   const std::function<OperatorPtr()>& make);
  DenseRef operator_times(const OperatorPtr& matrix, const Wanted& wanted, const DenseRef& right);
  DenseRef solved_system(const TreeNode& node);

  // Blocks.
  DenseRef block_values(const BlocksPtr& blocks, Layout layout);
  BlocksPtr blocks_value(const TreeNode& node);
  BlocksRef blocks_as_type(BlocksRef blocks, DType dtype, const Weight& weight = {});
  BlocksRef solved_blocks(const TreeNode& matrix, DType dtype, Flags flags);
  SparseRef sparse_blocks(const TreeNode& node);
  void diagonal_blocks_into(const TreeNode& node, const DensePtr& out);
  void solve_into(const TreeNode& node, const DensePtr& out);
  void check_blocks(const std::shared_ptr<BlockFlags>& flags);

  const Tree& tree_;
  Device& device_;
  Layout layout_;
  Layout block_layout_;
  Program program_;
};

template <class State>
std::shared_ptr<State> leaf_state(const TreeNode& node) {
  return std::static_pointer_cast<State>(node.state);
}

/// The operand of a node that unwrap() steps through, or null.
const TreeNode* wrapped_operand(const Tree& tree, const TreeNode& node);

inline const OperatorPtr& operator_of(const TreeNode& node) {
  return *static_cast<const OperatorPtr*>(node.payload);
}

inline bool is_sum(const TreeNode& node) { return node.op == Op::add || node.op == Op::subtract; }

/// `wanted` for the operand with this number of a sum or difference.
inline Wanted for_operand(const TreeNode& sum, int number, Wanted wanted) {
  if (sum.op == Op::subtract && number == 1) wanted.weight.host = -wanted.weight.host;
  return wanted;
}

/// A matrix that products can use in `result`: of that type, or its real type.
inline DType matrix_type_for(DType matrix, DType result) {
  return is_complex(matrix) ? result : real_of(result);
}

}  // namespace lacuna::detail
