// Lowers products with a sparse result.
#include "backend/stretched_product.hpp"
#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail {
namespace {

struct DiagonalScale {
  DenseRef factors;
  bool by_rows;
};

bool is_main_diagonal(const TreeNode& node) {
  return node.op == Op::diagonal_matrix && node.diagonal_number() == 0;
}

DiagonalScale scale_from(ProgramBuilder& builder, const Factor& diagonal, bool by_rows) {
  return {dense_value(builder, builder.arg(*diagonal.node, 0)) ^ Flags{false, diagonal.flags.conjugated},
          by_rows};
}

/// With one scale or two, which apply in turn.
SparseSlotPtr scaled_rows_or_columns(ProgramBuilder& builder, const SparseRef& given,
                                     const std::vector<DiagonalScale>& scales, DType dtype) {
  const SparseRef matrix = untransposed(builder, given);
  SparseSlotPtr out = shaped_like(builder, matrix.slot, dtype);
  const bool by_rows = scales.front().by_rows;
  Routine routine{by_rows != scales.back().by_rows ? "scale rows and columns"
                  : by_rows                        ? "scale rows"
                                                   : "scale columns",
                  out,
                  {matrix.slot, scales.front().factors.slot, scales.back().factors.slot},
                  [=](Frame& frame) -> Task {
                    frame.allocated(out->values);
                    std::array<Lookup, 2> factors{};
                    for (std::size_t k = 0; k < scales.size(); ++k) {
                      factors.at(k) = frame.lookup(scales[k].factors);
                      factors.at(k).values.col_stride = 0;
                      factors.at(k).transposed = !scales[k].by_rows;
                    }
                    return [&device = frame.device(), to = frame[out->values], from = frame.lookup(matrix),
                            factors] { scale_values(device, to, from, factors[0], factors[1]); };
                  }};
  routine.reads_only_own_entry = true;
  builder.emit(std::move(routine));
  return out;
}

/// A scaled matrix that is scaled again takes one pass.
SparseSlotPtr scaled_matrix(ProgramBuilder& builder, const Factor& matrix, const DiagonalScale& last,
                            DType dtype, Modifiers& wanted) {
  const TreeNode& node = *matrix.node;
  for (int k = 0; k < 2 && node.op == Op::product && node.dtype == dtype; ++k) {
    const TreeNode& given = builder.arg(node, k);
    const bool has_weight =
        given.op == Op::multiply && has_coefficient(builder.tree(), given) && can_share_a_pass(given, wanted);
    if (!is_main_diagonal(has_weight ? *wrapped_operand(builder.tree(), given) : given)) continue;
    wanted.flags = wanted.flags ^ matrix.flags;
    const DiagonalScale first = scale_from(builder, {&unwrap(builder, given, wanted), matrix.flags},
                                           (k == 0) != matrix.flags.transposed);
    return scaled_rows_or_columns(builder, sparse_value(builder, builder.arg(node, 1 - k)) ^ matrix.flags,
                                  {first, last}, dtype);
  }
  return scaled_rows_or_columns(builder, sparse_value(builder, node) ^ matrix.flags, {last}, dtype);
}

}  // namespace

/// Takes the operands' coefficients into `wanted`, and may use up its weight. Its flags are left for the
/// caller.
SparseRef sparse_product(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted) {
  const Flags outer = wanted.flags;
  std::array<Factor, 2> factors{};
  for (const int k : {0, 1}) {
    wanted.flags = outer;
    const TreeNode& bare = unwrap(builder, builder.arg(node, k), wanted);
    factors.at(k) = {&bare, wanted.flags ^ outer};
  }
  const auto value = [&](int k) { return sparse_value(builder, *factors.at(k).node) ^ factors.at(k).flags; };
  for (const int k : {0, 1}) {
    if (!is_main_diagonal(*factors.at(k).node)) continue;
    wanted.flags = outer;
    return {scaled_matrix(builder, factors.at(1 - k), scale_from(builder, factors.at(k), k == 0), node.dtype,
                          wanted)};
  }
  const SparseSlotPtr left = plain_sparse(builder, value(0), node.dtype);
  const SparseSlotPtr right = plain_sparse(builder, value(1), node.dtype);
  const bool takes_weight =
      !outer.conjugated && wanted.dtype == node.dtype && !builder.device().info().prefers_vendor;
  return {multiplied(builder, left, right, takes_weight ? std::exchange(wanted.weight, {}) : Weight{})};
}

SparseSlotPtr multiplied(ProgramBuilder& builder, const SparseSlotPtr& left, const SparseSlotPtr& right,
                         const Weight& weight) {
  SparseSlotPtr out = builder.sparse_temporary(left->dtype(), left->rows, right->cols);
  if (builder.device().info().prefers_vendor) {
    builder.emit(Routine{builder.device().info().is_gpu ? "cuSPARSE sparse product" : "sparse product",
                         out,
                         {left, right},
                         [=](Frame& frame) -> Task {
                           frame.device().require_not_capturing("build a sparsity pattern");
                           frame.backend().products().vendor_sparse_product(frame[out], frame[left],
                                                                            frame[right]);
                           return {};
                         }});
    return out;
  }
  derive(
      builder, "sparse product", out, {left, right}, {Derivation::product},
      [dtype = out->dtype()](Frame& frame, Patterns patterns) {
        return plan_product(frame.backend(), patterns[0], patterns[1], dtype);
      },
      [=](Frame& frame, const SymbolicResult& made) {
        return planned_product(
            frame.backend(),
            {frame[left].pattern->csr, frame[right].pattern->csr, made.pattern->csr, frame[left->values].data,
             frame[right->values].data, frame[out->values].data, out->dtype(), frame.multiplier(weight)},
            made);
      });
  return out;
}

}  // namespace lacuna::detail
