#pragma once

#include "lower/lower.hpp"
#include "storage/symbolic.hpp"

// What the families of lowering rules offer each other, by file. A rule emits the operations that a node
// needs, and returns where its value will be.
namespace lacuna::detail {

// modifiers.cpp

/// What a node's ancestors apply to it: a conversion to `dtype`, the transposes and conjugates in `flags`,
/// and the factor `weight`.
struct Modifiers {
  DType dtype;
  Weight weight = {};
  Flags flags = {};
};

/// A matrix in a product.
struct Factor {
  const TreeNode* node;
  Flags flags;
};

/// Whether the node is an array times or over a number or a Scalar.
bool has_coefficient(const Tree& tree, const TreeNode& node);
/// The operand of a node that only scales, transposes or conjugates it, or null.
const TreeNode* wrapped_operand(const Tree& tree, const TreeNode& node);
const TreeNode& coefficient_of(const Tree& tree, const TreeNode& node);
/// Steps down through transposes, conjugates, signs and one factor, gathering them in `wanted`. It stops at a
/// division or a second factor, since each must be rounded separately.
const TreeNode& unwrap(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted);
/// Whether the node is the statement's destination, which isn't read if its coefficient is the host number 0.
bool is_destination(const ProgramBuilder& builder, const TreeNode& node, Flags flags = {});
/// The weight must have no factor yet.
void weigh(ProgramBuilder& builder, Modifiers& wanted, const TreeNode& coefficient);
/// `value` times or over the coefficient of a node at which unwrap() stopped, in a pass of its own.
DenseRef with_coefficient(ProgramBuilder& builder, const TreeNode& node, bool conjugated,
                          const DenseRef& value, const DenseSlotPtr& out);
SparseRef with_coefficient(ProgramBuilder& builder, const TreeNode& node, bool conjugated,
                           const SparseRef& value);

inline bool has_precision_of(const TreeNode& node, const Modifiers& wanted) {
  return real_of(node.dtype) == real_of(wanted.dtype);
}

/// Whether the parent's pass can scale and add the node's operands itself, without changing how they round.
inline bool can_share_a_pass(const TreeNode& node, const Modifiers& wanted) {
  return has_precision_of(node, wanted) && !wanted.weight.has_factor();
}

inline bool is_sum(const TreeNode& node) { return node.op == Op::add || node.op == Op::subtract; }

/// `wanted` for the operand with this number of a sum or difference.
inline Modifiers for_operand(const TreeNode& sum, int number, Modifiers wanted) {
  if (sum.op == Op::subtract && number == 1) wanted.weight.sign = -wanted.weight.sign;
  return wanted;
}

/// A matrix that products can use in `result`: of that type, or its real type.
inline DType matrix_type_for(DType matrix, DType result) {
  return is_complex(matrix) ? result : real_of(result);
}

// shared_nodes.cpp

/// Whether the node is used more than once, and computing it again would cost more than reading it.
bool is_shared(const Tree& tree, const TreeNode& node);

// dense_sums.cpp

/// Whether the node's value is an operand as it is stored, so that using it costs nothing.
bool is_stored(const Tree& tree, const TreeNode& node);
Terms terms_of(ProgramBuilder& builder, const TreeNode& node);
/// An operand as it is stored, or else a temporary that holds the node's value.
DenseRef dense_value(ProgramBuilder& builder, const TreeNode& node);
DenseSlotPtr stored_value(ProgramBuilder& builder, const TreeNode& node);  // Always in a temporary.
DenseRef value_of(ProgramBuilder& builder, Sum sum, DType dtype, Index rows, Index cols);
DenseRef as_type(ProgramBuilder& builder, DenseRef ref, DType dtype);
DenseRef without_conjugate(ProgramBuilder& builder, DenseRef ref);
/// The node's function, without its operands.
Map map_of(ProgramBuilder& builder, const TreeNode& node, Output output);
MapOperand coefficient_operand(ProgramBuilder& builder, const TreeNode& node);

// halves.cpp

/// The type of the array that the node only views, and otherwise its own.
DType storage_of(const ProgramBuilder& builder, const TreeNode& node);
/// The type of 16 bits that all are stored in, if `dtype` is its arithmetic type. Otherwise `dtype`.
DType common_storage(const ProgramBuilder& builder, std::initializer_list<const TreeNode*> nodes,
                     DType dtype);
/// As dense_value(), but in the type that storage_of() gives.
DenseRef as_stored(ProgramBuilder& builder, const TreeNode& node);
/// In `dtype`, with each row's elements next to each other.
DenseRef with_whole_rows(ProgramBuilder& builder, const DenseRef& value, DType dtype);
/// Steps down through the roundings that storing in `dtype` repeats.
const TreeNode& before_rounding_to(const Tree& tree, const TreeNode& node, DType dtype);
/// Whether it is a GPU's product of a sparse matrix with a dense one of 16 bits.
bool is_half_product(const ProgramBuilder& builder, const TreeNode& node);
/// False, and nothing is emitted, unless it is one whose kernel can write `out`.
bool half_product_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);

// attention.cpp

SparseRef sparse_softmax(ProgramBuilder& builder, const TreeNode& node);
void dense_softmax_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
/// False, and nothing is emitted, unless the node is attention, and its kernel can write `out`.
bool attention_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);

// formulas.cpp

/// is_formula says whether the node can be the root of a formula of built-in functions, and has_nonlinear_top
/// whether that formula is more than a linear combination, or shares a subexpression.
bool is_formula(const Tree& tree, const TreeNode& node);
bool has_nonlinear_top(const Tree& tree, const TreeNode& node);
/// Arithmetic on Scalars is a formula of its own, and an input of any formula on arrays.
bool joins_formula_of(const Tree& tree, const TreeNode& node, const TreeNode& parent);

/// Whether a formula's kernel can compute the node's elements, though it isn't element-wise.
bool can_feed_a_formula(const TreeNode& node);
/// Whether everything under the node is element-wise, down to stored operands and those that can feed it.
bool is_pointwise_on_operands(const Tree& tree, const TreeNode& node);
void formula_into(ProgramBuilder& builder, const TreeNode& node, Output output);
/// Reduces or widens a node that can feed a formula.
void computed_into(ProgramBuilder& builder, const TreeNode& node, Output output);
/// The node alone, which may be a formula from the user's file.
void function_into(ProgramBuilder& builder, const TreeNode& node, Output output);

// dense_products.cpp

bool uses_operator(const Tree& tree, const TreeNode& node);
/// Whether the matrix contains an operator, which has no entries, or a product, which could have far more
/// entries than its operands.
bool has_product(const Tree& tree, const TreeNode& node);
/// Whether the product has a kernel of its own, and so isn't a part of a sum or of a chain.
bool stands_alone(const ProgramBuilder& builder, const TreeNode& product);
/// Adds matrix * right, or if `transposed` its transpose, to the terms of a sum.
void apply_matrix(ProgramBuilder& builder, const TreeNode& matrix, Modifiers wanted, const DenseRef& right,
                  bool transposed, Terms& terms);
/// The same in a temporary, without a weight.
DenseRef matrix_times(ProgramBuilder& builder, const TreeNode& matrix, const Modifiers& wanted,
                      const DenseRef& right, std::optional<Layout> layout = {});
DenseRef ones(ProgramBuilder& builder, DType dtype, Index size);
/// Adds a product or row sums to the terms of a sum.
void collect_product(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted, Terms& terms);

// implicit_matrices.cpp

/// Whether the matrix is sparse, or is dense but described by far fewer numbers, so that a product doesn't
/// form it.
bool is_implicit(const Tree& tree, const TreeNode& node);
/// Whether it is a sum with a term that is far larger than its operands, or is such a term.
bool has_large_term(const Tree& tree, const TreeNode& node);
/// The product with a Kronecker product, a repeated vector, or an implicit matrix that one scales. Otherwise
/// nothing.
std::optional<DenseRef> implicit_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                                       const DenseRef& right);

// sparse_sums.cpp

SparseRef sparse_value(ProgramBuilder& builder, const TreeNode& node);
SparseAddend weighted_sparse(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted);
SparseRef as_one(ProgramBuilder& builder, std::vector<SparseAddend> addends, DType dtype);
/// Unless it `is_result`, it may borrow the transpose that an operand keeps.
SparseRef untransposed(ProgramBuilder& builder, SparseRef ref, bool is_result = false);
SparseSlotPtr plain_sparse(ProgramBuilder& builder, const SparseRef& ref, DType dtype);
/// A dense matrix's elements at the entries of `shape`.
DenseRef values_at(ProgramBuilder& builder, const SparseSlotPtr& shape, const DenseRef& source);

// patterns.cpp

/// With its operands' patterns, the key under which a symbolic result is cached.
struct Recipe {
  Derivation kind;
  std::vector<Index> numbers = {};
  std::vector<SelectionSlot> lists = {};
};

using Patterns = std::span<const PatternPtr>;
using BuildPattern = std::function<SymbolicResult(Frame&, Patterns)>;
using FillValues = std::function<Task(Frame&, const SymbolicResult&)>;

/// Gives `out` a pattern, which is built only if it isn't cached. Without `fill`, a later step writes the
/// values.
void derive(ProgramBuilder& builder, const char* name, const SparseSlotPtr& out,
            const std::vector<SparseSlotPtr>& inputs, const Recipe& recipe, const BuildPattern& build,
            const FillValues& fill = {});
/// The same where each value is one of the source's.
void derive_gathered(ProgramBuilder& builder, const char* name, const SparseSlotPtr& out,
                     const SparseSlotPtr& source, const Recipe& recipe, const BuildPattern& build);
/// A temporary with the model's pattern, and by default its number of members.
SparseSlotPtr shaped_like(ProgramBuilder& builder, const SparseSlotPtr& model, DType dtype,
                          std::optional<Index> members = {});
void store_sparse(ProgramBuilder& builder, const SparseSlotPtr& result, const SparseSlotPtr& destination);

// sparse_products.cpp and sampled_products.cpp

SparseRef sparse_product(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted);
SparseSlotPtr multiplied(ProgramBuilder& builder, const SparseSlotPtr& left, const SparseSlotPtr& right,
                         const Weight& weight);
/// With `only_for_sum`, the result may have more entries than the statement says, which are 0.
std::optional<SparseRef> sampled_product(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted,
                                         bool only_for_sum = false);

// selections.cpp

void select_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
void collect_selection(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                       std::vector<SparseAddend>& addends);
std::optional<Addend> selection_times(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted,
                                      const DenseRef& right);

// structure.cpp

void structure_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
SparseRef sparse_placement(ProgramBuilder& builder, const TreeNode& node);
SparseRef sparse_kron(ProgramBuilder& builder, const TreeNode& node);
SparseRef sparse_band(ProgramBuilder& builder, const TreeNode& node);
SparseRef sparse_diagonal_matrix(ProgramBuilder& builder, const TreeNode& node);
SparseRef pruned(ProgramBuilder& builder, const TreeNode& node);
SparseRef assembled(ProgramBuilder& builder, const TreeNode& node);

// reshapes.cpp

/// A reshaped or repeated array, as a view where that can be.
DenseRef rearranged(ProgramBuilder& builder, const TreeNode& node, const DenseRef& source);
DenseRef in_shape(ProgramBuilder& builder, DenseRef source, Index rows, Index cols);
DenseRef as_each_row(ProgramBuilder& builder, const DenseRef& vector, Index rows);
SparseRef sparse_reshaped(ProgramBuilder& builder, const TreeNode& node);
SparseRef with_given_values(ProgramBuilder& builder, const TreeNode& node);

// reductions_and_sequences.cpp

AnyRef any_value(ProgramBuilder& builder, const TreeNode& node);
/// Emits a routine that writes an array, and a copy from that to `out` if they can't be the same.
using ArrayWork = std::function<Task(Frame&, const DenseState&)>;
void emit_writing(ProgramBuilder& builder, const char* name, const DenseSlotPtr& out,
                  const std::vector<AnyRef>& inputs, const ArrayWork& work, const std::string& why = {});
void row_reduction_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
Computation computed_row_reduction(ProgramBuilder& builder, const TreeNode& node);
Computation computed_generator(ProgramBuilder& builder, const TreeNode& node);
/// False, and nothing is emitted, unless the matrix has a product that can be left unformed.
bool product_diagonal_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
/// A generator, a sort or running sums.
void sequence_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);

// semirings.cpp

/// With a dense result.
bool is_builtin_semiring_product(const TreeNode& node);
/// Whether it can run in the matrix's fastest format, as an ordinary product would.
bool has_semiring_traversal(const ProgramBuilder& builder, const TreeNode& node);
Product semiring_traversal(ProgramBuilder& builder, const TreeNode& node);
Computation computed_semiring_product(ProgramBuilder& builder, const TreeNode& node);
void semiring_product_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
SparseRef sparse_semiring_product(ProgramBuilder& builder, const TreeNode& node);

// operators.cpp

DenseRef operator_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                        const DenseRef& right);
DenseRef solved_system(ProgramBuilder& builder, const TreeNode& node);

// sparse_blocks.cpp

/// Fills in `out`, which has its pattern. Where a term has no entry, it adds nothing.
void sum_members_into(ProgramBuilder& builder, const SparseSlotPtr& out,
                      const std::vector<SparseAddend>& terms);
SparseRef member_products(ProgramBuilder& builder, const TreeNode& node);
/// The matrix that blockdiag() stands for.
SparseRef joined_members(ProgramBuilder& builder, const TreeNode& node);
/// The product with that matrix, which isn't formed.
DenseRef members_times(ProgramBuilder& builder, const SparseRef& members, const DenseRef& right);

// block_diagonals.cpp

DenseRef block_values(ProgramBuilder& builder, const BlocksSlotPtr& blocks, Layout layout);
BlocksSlotPtr blocks_value(ProgramBuilder& builder, const TreeNode& node);
BlocksRef blocks_as_type(ProgramBuilder& builder, BlocksRef blocks, DType dtype, const Weight& weight = {});
SparseRef sparse_blocks(ProgramBuilder& builder, const TreeNode& node);
void diagonal_blocks_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);
void solve_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out);

}  // namespace lacuna::detail
