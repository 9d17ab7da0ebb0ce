// Decides where a subexpression that appears twice is computed. If one formula holds all its uses, that keeps
// it in a register. Otherwise it is stored first, and the other rules see a leaf.
#include "lacuna/ir/type_rules.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

/// Whether each use can have the node for no more than a read of its value would cost.
bool is_free(const Tree& tree, const TreeNode& node) {
  if (node.arg_count == 0) return true;
  const bool only_rearranges =
      is_dense(node.kind) && (node.op == Op::reshape || node.op == Op::flatten || node.op == Op::repeat_rows);
  if (!only_rearranges && wrapped_operand(tree, node) == nullptr) return false;
  return is_free(tree, tree.arg(node, 0)) && (node.arg_count == 1 || is_free(tree, tree.arg(node, 1)));
}

bool is_dot_product(const TreeNode& node) {
  return node.op == Op::multiply && std::holds_alternative<ReduceOp>(node.payload);
}

/// A solve needs a block-diagonal matrix as its blocks, and a diagonal one only scales.
bool can_be_stored(const Tree& tree, const TreeNode& node) {
  if (node.op == Op::block_diagonal || node.op == Op::diagonal_matrix) return false;
  if (const TreeNode* operand = node.kind == Kind::sparse ? wrapped_operand(tree, node) : nullptr)
    return can_be_stored(tree, *operand);
  return node.kind != Kind::blocks && !(node.kind == Kind::sparse && uses_operator(tree, node));
}

/// Whether all of a formed node's operands are formed too. A mask or a product may need only a part of one.
bool forms_operands(const Tree& tree, const TreeNode& node) {
  return is_formula(tree, node) || is_sum(node) || wrapped_operand(tree, node) != nullptr ||
         node.op == Op::reduction;
}

/// The rules walk a shared node once for each path to it, and the paths can double at each level. So one with
/// this many nodes below it, counted by paths, is stored.
constexpr Index most_walked_nodes = 1024;

/// What lies below a node.
struct Subtree {
  Index size = 1;
  bool has_product = false;  // Or anything else that may have far more entries than its operands.
  bool has_repeats = false;
  bool is_too_long = false;
};

std::vector<Subtree> subtrees_of(const Tree& tree) {
  std::vector<Subtree> all;
  for (const TreeNode& node : tree.nodes()) {
    Subtree own{
        .has_product = node.op == Op::product || node.op == Op::kron || node.op == Op::linear_operator,
        .has_repeats = node.op == Op::repeat_rows};
    for (int k = 0; k < node.arg_count; ++k) {
      const Subtree& below = all[tree.number_of(tree.arg(node, k))];
      own.size += below.is_too_long ? 1 : below.size;
      own.has_product = own.has_product || below.has_product;
      own.has_repeats = own.has_repeats || below.has_repeats;
    }
    if (is_sum(node) && own.has_repeats &&
        (tree.arg(node, 0).kind == Kind::sparse) != (tree.arg(node, 1).kind == Kind::sparse))
      own.has_product = true;
    own.is_too_long = node.uses > 1 && own.size > most_walked_nodes;
    all.push_back(own);
  }
  return all;
}

/// What a node's users have in common.
struct Users {
  static constexpr int none = -1;
  static constexpr int several = -2;

  int formula = none;    // The number of the top of the one formula that they are all in.
  bool form_it = false;  // Whether one of them needs all of its elements.
};

}  // namespace

bool is_shared(const Tree& tree, const TreeNode& node) { return node.uses > 1 && !is_free(tree, node); }

const TreeNode& compute_shared_nodes(ProgramBuilder& builder) {
  const Tree& tree = builder.tree();
  const std::vector<Subtree> subtrees = subtrees_of(tree);
  std::vector<bool> is_stored_first(subtrees.size());
  std::vector<Users> users(tree.nodes().size());
  users.back().form_it = true;
  for (int number = tree.number_of(tree.root()); number >= 0; --number) {
    const TreeNode& node = tree.nodes()[number];
    const Users own = users[number];
    const bool is_formed = own.form_it || !rules::is_matrix(node.kind) ||
                           (is_elementwise(node.op) && !subtrees[number].has_product);
    is_stored_first[number] =
        subtrees[number].is_too_long || (own.formula == Users::several && is_formed && is_shared(tree, node));
    const auto joins_users = [&] {
      const TreeNode& top = tree.nodes()[own.formula];
      return !is_stored_first[number] && !is_dot_product(top) && is_formula(tree, top) &&
             joins_formula_of(tree, node, top);
    };
    const bool is_in_formula =
        is_formula(tree, node) || (node.op == Op::functor && node.kind != Kind::sparse);
    const int formula = !is_in_formula                      ? Users::several
                        : own.formula >= 0 && joins_users() ? own.formula
                                                            : number;
    for (int k = 0; k < node.arg_count; ++k) {
      Users& theirs = users[tree.number_of(tree.arg(node, k))];
      theirs.formula = theirs.formula == Users::none || theirs.formula == formula ? formula : Users::several;
      theirs.form_it = theirs.form_it || (is_formed && forms_operands(tree, node));
    }
  }
  for (const TreeNode& node : tree.nodes()) {
    if (!is_stored_first[tree.number_of(node)] || !can_be_stored(tree, node)) continue;
    if (node.kind == Kind::sparse) {
      builder.share(node, plain_sparse(builder, sparse_value(builder, node), node.dtype));
    } else {
      builder.share(node, stored_value(builder, node));
    }
  }
  return tree.root();
}

}  // namespace lacuna::detail
