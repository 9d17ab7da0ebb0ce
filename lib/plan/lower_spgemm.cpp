// Lowers products with a sparse result.
#include "core/message.hpp"
#include "plan/lookups.hpp"
#include "plan/lowering.hpp"
#include "portable/patterns.hpp"
#include "portable/sparse_algebra.hpp"

namespace lacuna::detail {

/// Takes the operands' coefficients into `wanted`, and may use up its weight. Its flags are left for the
/// caller.
SparseRef Lowering::sparse_product(const TreeNode& node, Wanted& wanted) {
  const Flags outer = wanted.flags;
  std::array<Factor, 2> factors{};
  for (const int k : {0, 1}) {
    wanted.flags = outer;
    const TreeNode& bare = unwrap(arg(node, k), wanted);
    factors.at(k) = {&bare, wanted.flags ^ outer};
  }
  const auto value = [&](int k) { return sparse_value(*factors.at(k).node) ^ factors.at(k).flags; };
  for (const int k : {0, 1}) {
    if (factors.at(k).node->op != Op::diagonal_matrix) continue;
    const DenseRef scale =
        dense_value(arg(*factors.at(k).node, 0)) ^ Flags { false, factors.at(k).flags.conjugated };
    return {scaled_lines(untransposed(value(1 - k)), scale, k == 0, node.dtype)};
  }
  const SparsePtr left = plain_sparse(value(0), node.dtype);
  const SparsePtr right = plain_sparse(value(1), node.dtype);
  const bool takes_weight = !outer.conjugated && wanted.dtype == node.dtype && !wanted.weight.is_zero() &&
                            !device_.info().prefers_vendor;
  return {multiplied(left, right, takes_weight ? std::exchange(wanted.weight, {}) : Weight{})};
}

SparsePtr Lowering::scaled_lines(const SparseRef& matrix, const DenseRef& scale, bool by_rows, DType dtype) {
  SparsePtr out = shaped_like(matrix.state, dtype);
  Routine routine{by_rows ? "scale rows" : "scale columns",
                  out,
                  {matrix.state, scale.state},
                  [=](Backend& backend) -> Task {
                    allocate(backend.device(), *out->values);
                    Lookup factors = lookup_in(scale);
                    factors.values.col_stride = 0;
                    factors.transposed = !by_rows;
                    return [&device = backend.device(), to = *out->values, from = lookup_in(matrix),
                            factors] { scale_values(device, to, from, factors); };
                  }};
  routine.reads_only_own_entry = true;
  program_.emplace_back(std::move(routine));
  return out;
}

SparsePtr Lowering::multiplied(const SparsePtr& left, const SparsePtr& right, const Weight& weight) {
  SparsePtr out = sparse_shape(left->dtype(), left->rows, right->cols);
  if (device_.info().prefers_vendor) {
    program_.emplace_back(Routine{device_.info().is_gpu ? "cuSPARSE sparse product" : "sparse product",
                                  out,
                                  {left, right},
                                  [=](Backend& backend) -> Task {
                                    backend.device().require_not_capturing("build a sparsity pattern");
                                    backend.vendor_sparse_product(*out, *left, *right);
                                    return {};
                                  }});
    return out;
  }
  derive(
      "sparse product", out, {left, right}, {Derivation::product},
      [dtype = out->dtype()](Backend& backend, Patterns patterns) {
        return backend.product_pattern(patterns[0]->csr, patterns[1]->csr, dtype);
      },
      [=](Backend& backend, const Derived& made) {
        return backend.product_values({left->pattern->csr, right->pattern->csr, made.pattern->csr,
                                       left->values->data, right->values->data, out->values->data,
                                       out->dtype(), multiplier(weight), made.pieces.data(), made.pieces.size,
                                       made.longest_row, made.has_short_rows, made.places.data(),
                                       made.first_places.data()});
      });
  return out;
}

}  // namespace lacuna::detail
