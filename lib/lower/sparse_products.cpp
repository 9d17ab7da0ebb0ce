// Lowers products with a sparse result.
#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail {
namespace {

SparseSlotPtr scaled_rows_or_columns(ProgramBuilder& builder, const SparseRef& matrix, const DenseRef& scale,
                                     bool by_rows, DType dtype) {
  SparseSlotPtr out = shaped_like(builder, matrix.slot, dtype);
  Routine routine{
      by_rows ? "scale rows" : "scale columns", out, {matrix.slot, scale.slot}, [=](Frame& frame) -> Task {
        frame.allocated(out->values);
        Lookup factors = frame.lookup(scale);
        factors.values.col_stride = 0;
        factors.transposed = !by_rows;
        return [&device = frame.device(), to = frame[out->values], from = frame.lookup(matrix), factors] {
          scale_values(device, to, from, factors);
        };
      }};
  routine.reads_only_own_entry = true;
  builder.emit(std::move(routine));
  return out;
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
    if (factors.at(k).node->op != Op::diagonal_matrix || factors.at(k).node->diagonal_number() != 0) continue;
    const DenseRef scale = dense_value(builder, builder.arg(*factors.at(k).node, 0)) ^
                           Flags { false, factors.at(k).flags.conjugated };
    return {scaled_rows_or_columns(builder, untransposed(builder, value(1 - k)), scale, k == 0, node.dtype)};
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
        return frame.backend().products().product_pattern(patterns[0]->csr, patterns[1]->csr, dtype);
      },
      [=](Frame& frame, const SymbolicResult& made) {
        return frame.backend().products().product_values(
            {frame[left].pattern->csr, frame[right].pattern->csr, made.pattern->csr, frame[left->values].data,
             frame[right->values].data, frame[out->values].data, out->dtype(), frame.multiplier(weight),
             made.pieces.data(), made.pieces.size, made.longest_row, made.has_short_rows,
             made.positions.data(), made.first_positions.data(),
             reinterpret_cast<const std::uint8_t*>(made.short_positions.data()), made.run_starts.data(),
             made.first_run_starts.data()});
      });
  return out;
}

}  // namespace lacuna::detail
