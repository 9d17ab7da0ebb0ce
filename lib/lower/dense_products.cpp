// Lowers products with a dense result. No product of sparse matrices is formed for one.
#include <algorithm>
#include <limits>

#include "ir/attention_form.hpp"
#include "lacuna/ir/type_rules.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

double estimate_entries(const ProgramBuilder& builder, const TreeNode& node) {
  if (node.op == Op::leaf && node.kind == Kind::sparse)
    return static_cast<double>(builder.sparse_leaf(node)->values->rows);
  if (node.kind != Kind::sparse) return is_array(node.kind) ? static_cast<double>(node.rows * node.cols) : 0;
  double entries = 0;
  for (int k = 0; k < node.arg_count; ++k) entries += estimate_entries(builder, builder.arg(node, k));
  return std::min(entries, static_cast<double>(node.rows * node.cols));
}

/// Whether, under any coefficients, it is a dense product that is larger than its two factors.
bool is_thin_product(const Tree& tree, const TreeNode& node) {
  if (const TreeNode* operand = wrapped_operand(tree, node)) return is_thin_product(tree, *operand);
  return node.op == Op::product && node.kind == Kind::matrix && !attention_in(tree, node) &&
         static_cast<double>(node.rows + node.cols) * static_cast<double>(tree.arg(node, 0).cols) <
             static_cast<double>(node.rows * node.cols);
}

/// The factors of a product, and the cheapest order to multiply them in.
class Chain {
 public:
  Chain(const ProgramBuilder& builder, std::vector<Factor> factors) : factors_(std::move(factors)) {
    const std::size_t count = factors_.size();
    for (const Factor& factor : factors_)
      is_applied_.push_back(is_implicit(builder.tree(), *factor.node) ||
                            is_thin_product(builder.tree(), *factor.node));
    if (!has_dense(0, count - 1)) {
      for (std::size_t i = 0; i < count; ++i) is_applied_[i] = factors_[i].node->kind == Kind::sparse;
    }
    if (count == 2) return;
    splits_.resize(count * count);
    std::vector<double> costs(count * count);
    for (std::size_t length = 2; length <= count; ++length) {
      for (std::size_t first = 0, last = length - 1; last < count; ++first, ++last) {
        double& best = costs[first * count + last] = std::numeric_limits<double>::infinity();
        for (std::size_t split = first; split < last && has_dense(first, last); ++split) {
          const double cost = costs[first * count + split] + costs[(split + 1) * count + last] +
                              cost_of(builder, first, split, last);
          if (cost >= best) continue;
          best = cost;
          splits_[first * count + last] = split;
        }
      }
    }
  }

  const Factor& operator[](std::size_t i) const { return factors_[i]; }
  std::size_t size() const { return factors_.size(); }
  /// Whether the factor is applied to a dense one, and never taken as a dense operand itself.
  bool is_applied(std::size_t i) const { return is_applied_[i]; }
  Index rows(std::size_t i) const {
    return factors_[i].flags.transposed ? factors_[i].node->cols : factors_[i].node->rows;
  }
  Index cols(std::size_t i) const {
    return factors_[i].flags.transposed ? factors_[i].node->rows : factors_[i].node->cols;
  }

  /// The last factor of the left operand.
  std::size_t split(std::size_t first, std::size_t last) const {
    return splits_.empty() ? first : splits_[first * size() + last];
  }

 private:
  bool has_dense(std::size_t first, std::size_t last) const {
    for (std::size_t i = first; i <= last; ++i) {
      if (!is_applied(i)) return true;
    }
    return false;
  }

  /// In elements moved through memory.
  double cost_of(const ProgramBuilder& builder, std::size_t first, std::size_t split,
                 std::size_t last) const {
    // While one element moves, an H100 does about 64 dense multiply-adds, or gathers 2 from its cache.
    constexpr double dense_rate = 64;
    constexpr double gather_rate = 2;
    const auto m = static_cast<double>(rows(first));
    const auto k = static_cast<double>(cols(split));
    const auto n = static_cast<double>(cols(last));
    if (first == split && is_applied(first))
      return estimate_entries(builder, *factors_[first].node) * (1.5 + n / gather_rate) + (m + k) * n;
    // An operator may have no transpose, so it takes its operand from the right if there is any way to.
    if (split + 1 == last && is_applied(last) && uses_operator(builder.tree(), *factors_[last].node))
      return 1e100;
    if (split + 1 == last && is_applied(last))
      return estimate_entries(builder, *factors_[last].node) * (1.5 + m / gather_rate) + (n + k) * m;
    return m * k * n / dense_rate + m * k + k * n + m * n;
  }

  std::vector<Factor> factors_;
  std::vector<bool> is_applied_;
  std::vector<std::size_t> splits_;
};

/// Whether it has an operator that may be more than a linear formula.
bool may_solve(const Tree& tree, const TreeNode& node) {
  for (int k = 0; k < node.arg_count; ++k) {
    if (may_solve(tree, tree.arg(node, k))) return true;
  }
  return node.op == Op::linear_operator && !node.held<OperatorPtr>()->can_be_captured;
}

void flatten(ProgramBuilder& builder, const TreeNode& wrapped, Flags flags, Modifiers& wanted,
             std::vector<Factor>& factors) {
  wanted.flags = flags;
  const Weight outer = wanted.weight;
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  // A solver must see its operand's own size: for its absolute tolerance, its range and its checks. And
  // solve(S, 0 * b) is quick and can't fail, unlike 0 * solve(S, b).
  const auto follows_solver = [&] {
    return std::ranges::any_of(factors,
                               [&](const Factor& left) { return may_solve(builder.tree(), *left.node); });
  };
  const auto has_operator = [&] {
    return std::ranges::count(builder.tree().nodes(), Op::linear_operator, &TreeNode::op) > 0;
  };
  const bool adds_zero =
      wrapped.kind != Kind::sparse && wanted.weight.has_plain_zero() && !outer.has_plain_zero();
  if ((wanted.weight.has_factor() && !outer.has_factor() && follows_solver()) ||
      (adds_zero && has_operator())) {
    wanted.weight = outer;
    return factors.push_back({&wrapped, flags});
  }
  flags = wanted.flags;
  if (node.op != Op::product || attention_in(builder.tree(), node)) return factors.push_back({&node, flags});
  flatten(builder, builder.arg(node, flags.transposed ? 1 : 0), flags, wanted, factors);
  flatten(builder, builder.arg(node, flags.transposed ? 0 : 1), flags, wanted, factors);
}

DenseRef chain_value(ProgramBuilder& builder, const Chain& chain, std::size_t first, std::size_t last,
                     DType dtype);

void multiply_chain(ProgramBuilder& builder, const Chain& chain, std::size_t first, std::size_t last,
                    const Modifiers& wanted, Terms& terms) {
  const std::size_t split = chain.split(first, last);
  if (split + 1 == last && chain.is_applied(last)) {
    // Dense times sparse is the transpose of sparse times dense.
    const DenseRef left = chain_value(builder, chain, first, split, wanted.dtype);
    return apply_matrix(builder, *chain[last].node,
                        {wanted.dtype, wanted.weight, chain[last].flags ^ transposing}, left ^ transposing,
                        true, terms);
  }
  const DenseRef right = chain_value(builder, chain, split + 1, last, wanted.dtype);
  if (first == split)
    return apply_matrix(builder, *chain[first].node, {wanted.dtype, wanted.weight, chain[first].flags}, right,
                        false, terms);
  terms.emplace_back(Product{wanted.weight, chain_value(builder, chain, first, split, wanted.dtype), right});
}

DenseRef chain_value(ProgramBuilder& builder, const Chain& chain, std::size_t first, std::size_t last,
                     DType dtype) {
  if (first == last)
    return as_type(builder, dense_value(builder, *chain[first].node) ^ chain[first].flags, dtype);
  Sum sum;
  multiply_chain(builder, chain, first, last, {dtype}, sum.terms);
  return value_of(builder, std::move(sum), dtype, chain.rows(first), chain.cols(last));
}

DenseRef sums_of_entries(ProgramBuilder& builder, const TreeNode& matrix, DType dtype) {
  const SparseRef source = untransposed(builder, sparse_value(builder, matrix));
  const DenseSlotPtr out = builder.column(dtype, matrix.rows);
  builder.emit(Routine{"row sums", out, {source.slot}, [=](Frame& frame) -> Task {
                         return [&device = frame.device(), to = frame.allocated(out),
                                 from = frame.lookup(source)] { add_up_rows(device, to, from); };
                       }});
  return {out};
}

}  // namespace

void apply_matrix(ProgramBuilder& builder, const TreeNode& matrix, Modifiers wanted, const DenseRef& right,
                  bool transposed, Terms& terms) {
  const TreeNode& node = unwrap(builder, matrix, wanted);
  const Index rows = wanted.flags.transposed ? node.cols : node.rows;
  const auto add_value = [&](const DenseRef& value) {
    terms.emplace_back(Addend{wanted.weight, value ^ Flags{transposed, false}});
  };
  const auto product_with = [&](const TreeNode& part) { return matrix_times(builder, part, wanted, right); };
  if (has_coefficient(builder.tree(), node)) {
    const DenseRef value = product_with(*wrapped_operand(builder.tree(), node));
    return add_value(with_coefficient(builder, node, wanted.flags.conjugated, value,
                                      builder.temporary(wanted.dtype, rows, right.cols())));
  }
  if (const std::optional<DenseRef> value = implicit_times(builder, node, wanted, right))
    return add_value(*value);
  const bool is_implicit_and_dense = node.kind == Kind::matrix && is_implicit(builder.tree(), node);
  // Distributing over dense matrices would repeat the arithmetic, unless the right operand is a vector.
  const bool distributes = node.kind == Kind::sparse || is_implicit_and_dense || right.cols() == 1;
  // A sum of entries is formed, so that it rounds as written. One with a product or an operator can't be.
  if (is_sum(node) && distributes && is_array(builder.arg(node, 0).kind) &&
      is_array(builder.arg(node, 1).kind) && (is_implicit_and_dense || has_product(builder.tree(), node))) {
    if (!terms.empty() || wanted.weight.has_factor()) return add_value(product_with(node));
    for (const int k : {0, 1})
      apply_matrix(builder, builder.arg(node, k), for_operand(node, k, wanted), right, transposed, terms);
    return;
  }
  if (node.op == Op::product && (distributes || is_thin_product(builder.tree(), node)) &&
      !attention_in(builder.tree(), node)) {
    const DenseRef partial = product_with(builder.arg(node, wanted.flags.transposed ? 0 : 1));
    return apply_matrix(builder, builder.arg(node, wanted.flags.transposed ? 1 : 0), wanted, partial,
                        transposed, terms);
  }

  if (node.op == Op::select && node.kind == Kind::sparse && right.cols() == 1) {
    if (const std::optional<Addend> value = selection_times(builder, node, wanted, right)) {
      terms.emplace_back(Addend{value->weight, value->source ^ Flags{transposed, false}});
      return;
    }
  }
  const SparseSlotPtr known = node.op == Op::linear_operator && node.held<OperatorPtr>()->matrix
                                  ? builder.sparse_leaf(node)
                                  : nullptr;
  if (node.op == Op::linear_operator && !known) {
    return add_value(operator_times(builder, node, wanted, right));
  }
  if (node.op == Op::block_diagonal && builder.arg(node, 0).members)
    return add_value(members_times(builder, sparse_value(builder, builder.arg(node, 0)) ^ wanted.flags,
                                   as_type(builder, right, wanted.dtype)));
  Product product{wanted.weight, {}, right, transposed};
  const DType matrix_type = matrix_type_for(node.dtype, wanted.dtype);
  if (node.op == Op::block_diagonal) {
    product.left =
        blocks_as_type(builder, {blocks_value(builder, builder.arg(node, 0)), wanted.flags}, matrix_type);
  } else if (node.kind == Kind::sparse) {
    SparseRef left = (known ? SparseRef{known} : sparse_value(builder, node)) ^ wanted.flags;
    if (left.slot->dtype() != matrix_type) left.slot = plain_sparse(builder, {left.slot}, matrix_type);
    product.facts = builder.facts(left, right.cols());
    product.left = std::move(left);
  } else {
    product.left = as_type(builder, dense_value(builder, node) ^ wanted.flags, wanted.dtype);
  }
  terms.emplace_back(std::move(product));
}

DenseRef matrix_times(ProgramBuilder& builder, const TreeNode& matrix, const Modifiers& wanted,
                      const DenseRef& right, std::optional<Layout> layout) {
  Terms terms;
  apply_matrix(builder, matrix, {wanted.dtype, {}, wanted.flags}, right, false, terms);
  const Index rows = wanted.flags.transposed ? matrix.cols : matrix.rows;
  const DenseSlotPtr out = layout ? builder.temporary(wanted.dtype, rows, right.cols(), *layout)
                                  : builder.temporary(wanted.dtype, rows, right.cols());
  builder.emit(Sum{{out}, std::move(terms)});
  return {out};
}

DenseRef ones(ProgramBuilder& builder, DType dtype, Index size) {
  return value_of(builder, {{}, only({})}, dtype, size, 1);
}

bool has_product(const Tree& tree, const TreeNode& node) {
  if (node.op == Op::product || node.op == Op::kron || node.op == Op::linear_operator) return true;
  for (int k = 0; k < node.arg_count; ++k) {
    if (!rules::is_matrix(tree.arg(node, k).kind) || tree.arg(node, k).members) continue;
    if (has_product(tree, tree.arg(node, k))) return true;
  }
  return false;
}

bool stands_alone(const ProgramBuilder& builder, const TreeNode& product) {
  return attention_in(builder.tree(), product) || is_half_product(builder, product);
}

bool uses_operator(const Tree& tree, const TreeNode& node) {
  for (int k = 0; k < node.arg_count; ++k) {
    if (uses_operator(tree, tree.arg(node, k))) return true;
  }
  return node.op == Op::linear_operator;
}

void collect_product(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted, Terms& terms) {
  if (node.op == Op::row_sums) {
    const TreeNode& matrix = builder.arg(node, 0);
    // A product with ones is fastest, unless the ones would outweigh the matrix.
    if (matrix.kind == Kind::sparse && !has_product(builder.tree(), matrix) &&
        static_cast<double>(matrix.cols) >
            4 * (estimate_entries(builder, matrix) + static_cast<double>(matrix.rows))) {
      terms.emplace_back(
          Addend{wanted.weight, sums_of_entries(builder, matrix, wanted.dtype) ^ wanted.flags});
      return;
    }
    const bool transposed = std::exchange(wanted.flags.transposed, false);
    return apply_matrix(builder, matrix, wanted, ones(builder, wanted.dtype, matrix.cols), transposed, terms);
  }
  std::vector<Factor> factors;
  factors.reserve(4);
  flatten(builder, node, wanted.flags, wanted, factors);
  const Chain chain(builder, std::move(factors));
  multiply_chain(builder, chain, 0, chain.size() - 1, wanted, terms);
}

}  // namespace lacuna::detail
