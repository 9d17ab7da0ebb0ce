// Lowers products with a dense result. No sparse matrix is ever formed for one.
#include <algorithm>
#include <limits>

#include "plan/lowering.hpp"

namespace lacuna::detail {

/// The factors of a product, and the cheapest order to multiply them in.
class Lowering::Chain {
 public:
  Chain(const Lowering& lowering, std::vector<Factor> factors) : factors_(std::move(factors)) {
    const std::size_t count = factors_.size();
    if (count == 2) return;
    splits_.resize(count * count);
    std::vector<double> costs(count * count);
    for (std::size_t length = 2; length <= count; ++length) {
      for (std::size_t first = 0, last = length - 1; last < count; ++first, ++last) {
        double& best = costs[first * count + last] = std::numeric_limits<double>::infinity();
        for (std::size_t split = first; split < last && has_dense(first, last); ++split) {
          const double cost = costs[first * count + split] + costs[(split + 1) * count + last] +
                              cost_of(lowering, first, split, last);
          if (cost >= best) continue;
          best = cost;
          splits_[first * count + last] = split;
        }
      }
    }
  }

  const Factor& operator[](std::size_t i) const { return factors_[i]; }
  std::size_t size() const { return factors_.size(); }
  bool is_sparse(std::size_t i) const { return factors_[i].node->kind == Kind::sparse; }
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
      if (!is_sparse(i)) return true;
    }
    return false;
  }

  /// In elements moved through memory.
  double cost_of(const Lowering& lowering, std::size_t first, std::size_t split, std::size_t last) const {
    // While one element moves, an H100 does about 64 dense multiply-adds, or gathers 2 from its cache.
    constexpr double dense_rate = 64;
    constexpr double gather_rate = 2;
    const auto m = static_cast<double>(rows(first));
    const auto k = static_cast<double>(cols(split));
    const auto n = static_cast<double>(cols(last));
    if (first == split && is_sparse(first))
      return lowering.estimate_entries(*factors_[first].node) * (1.5 + n / gather_rate) + (m + k) * n;
    // An operator has no transpose, so it takes its operand from the right if there is any way to.
    if (split + 1 == last && is_sparse(last) && lowering.has_operator(*factors_[last].node)) return 1e100;
    if (split + 1 == last && is_sparse(last))
      return lowering.estimate_entries(*factors_[last].node) * (1.5 + m / gather_rate) + (n + k) * m;
    return m * k * n / dense_rate + m * k + k * n + m * n;
  }

  std::vector<Factor> factors_;
  std::vector<std::size_t> splits_;
};

bool Lowering::has_operator(const TreeNode& node) const {
  for (int k = 0; k < node.arg_count; ++k) {
    if (has_operator(arg(node, k))) return true;
  }
  return node.op == Op::opaque;
}

double Lowering::estimate_entries(const TreeNode& node) const {
  if (node.op == Op::leaf && node.kind == Kind::sparse)
    return static_cast<double>(leaf_state<SparseState>(node)->values->rows);
  if (node.kind != Kind::sparse) return is_array(node.kind) ? static_cast<double>(node.rows * node.cols) : 0;
  double entries = 0;
  for (int k = 0; k < node.arg_count; ++k) entries += estimate_entries(arg(node, k));
  return std::min(entries, static_cast<double>(node.rows * node.cols));
}

void Lowering::flatten(const TreeNode& wrapped, Flags flags, Wanted& wanted, std::vector<Factor>& factors) {
  wanted.flags = flags;
  const TreeNode& node = unwrap(wrapped, wanted);
  flags = wanted.flags;
  if (node.op != Op::product) return factors.push_back({&node, flags});
  flatten(arg(node, flags.transposed ? 1 : 0), flags, wanted, factors);
  flatten(arg(node, flags.transposed ? 0 : 1), flags, wanted, factors);
}

void Lowering::collect_product(const TreeNode& node, Wanted wanted, Terms& terms) {
  if (node.op == Op::row_sums) {
    const DenseRef ones = value_of({{}, only({})}, wanted.dtype, arg(node, 0).cols, 1);
    const bool transposed = std::exchange(wanted.flags.transposed, false);
    return apply(arg(node, 0), wanted, ones, transposed, terms);
  }
  std::vector<Factor> factors;
  factors.reserve(4);
  flatten(node, wanted.flags, wanted, factors);
  if (wanted.weight.is_zero()) return;
  const Chain chain(*this, std::move(factors));
  multiply(chain, 0, chain.size() - 1, wanted, terms);
}

void Lowering::multiply(const Chain& chain, std::size_t first, std::size_t last, const Wanted& wanted,
                        Terms& terms) {
  const std::size_t split = chain.split(first, last);
  if (split + 1 == last && chain.is_sparse(last)) {
    // Dense times sparse is the transpose of sparse times dense.
    const DenseRef left = chain_value(chain, first, split, wanted.dtype);
    return apply(*chain[last].node, {wanted.dtype, wanted.weight, chain[last].flags ^ transposing},
                 left ^ transposing, true, terms);
  }
  const DenseRef right = chain_value(chain, split + 1, last, wanted.dtype);
  if (first == split)
    return apply(*chain[first].node, {wanted.dtype, wanted.weight, chain[first].flags}, right, false, terms);
  terms.products.push_back({wanted.weight, chain_value(chain, first, split, wanted.dtype), right});
}

DenseRef Lowering::chain_value(const Chain& chain, std::size_t first, std::size_t last, DType dtype) {
  if (first == last) return as_type(dense_value(*chain[first].node) ^ chain[first].flags, dtype);
  Sum sum;
  multiply(chain, first, last, {dtype}, sum.terms);
  return value_of(std::move(sum), dtype, chain.rows(first), chain.cols(last));
}

void Lowering::apply(const TreeNode& matrix, Wanted wanted, const DenseRef& right, bool transposed,
                     Terms& terms) {
  const TreeNode& node = unwrap(matrix, wanted);
  if (wanted.weight.is_zero()) return;
  // Distributing over dense matrices would repeat the arithmetic, unless the right operand is a vector.
  const bool distributes = node.kind == Kind::sparse || right.cols() == 1;
  if (is_sum(node) && distributes && is_array(arg(node, 0).kind) && is_array(arg(node, 1).kind)) {
    for (const int k : {0, 1}) apply(arg(node, k), for_operand(node, k, wanted), right, transposed, terms);
    return;
  }
  if (node.op == Op::product && distributes) {
    const TreeNode& inner = arg(node, wanted.flags.transposed ? 0 : 1);
    Sum sum;
    apply(inner, {wanted.dtype, {}, wanted.flags}, right, false, sum.terms);
    const DenseRef partial = value_of(std::move(sum), wanted.dtype,
                                      wanted.flags.transposed ? inner.cols : inner.rows, right.cols());
    return apply(arg(node, wanted.flags.transposed ? 1 : 0), wanted, partial, transposed, terms);
  }

  if (node.op == Op::select && node.kind == Kind::sparse && right.cols() == 1) {
    if (const std::optional<Addend> value = selection_times(node, wanted, right)) {
      if (!value->weight.is_zero())
        terms.addends.push_back({value->weight, value->source ^ Flags{transposed, false}});
      return;
    }
  }
  const SparsePtr known = node.op == Op::opaque ? operator_of(node)->matrix : nullptr;
  if (node.op == Op::opaque && !known) {
    return terms.addends.push_back(
        {wanted.weight, operator_times(operator_of(node), wanted, right) ^ Flags{transposed, false}});
  }
  Product product{wanted.weight, {}, right, transposed};
  const DType matrix_type = matrix_type_for(node.dtype, wanted.dtype);
  if (node.op == Op::block_diagonal) {
    product.left = blocks_as_type({blocks_value(arg(node, 0)), wanted.flags}, matrix_type);
  } else if (node.kind == Kind::sparse) {
    SparseRef left = (known ? SparseRef{known} : sparse_value(node)) ^ wanted.flags;
    if (left.state->dtype() != matrix_type) left.state = plain_sparse({left.state}, matrix_type);
    product.facts = facts_of(device_, *left.state, left.flags.transposed, right.cols());
    product.left = std::move(left);
  } else {
    product.left = as_type(dense_value(node) ^ wanted.flags, wanted.dtype);
  }
  terms.products.push_back(std::move(product));
}

}  // namespace lacuna::detail
