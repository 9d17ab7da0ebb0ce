// Lowers the operations that keep values in their order, and give them another shape or pattern.
#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/sparse_writes.hpp"

namespace lacuna::detail {
namespace {

/// The source's memory with other strides. No step writes it.
DenseRef view_of(ProgramBuilder& builder, const DenseRef& source, Index rows, Index cols, Index row_stride,
                 Index col_stride) {
  const DenseSlotPtr from = source.slot;
  const DenseSlotPtr view = builder.temporary(from->dtype, rows, cols, Layout::row_major);
  view->row_stride = row_stride;
  view->col_stride = col_stride;
  view->is_aligned = from->is_aligned;
  view->with_destination = from->with_destination == Overlap::none ? Overlap::none : Overlap::shifted;
  builder.emit(Routine{nullptr, view, {from}, [=](Frame& frame) -> Task {
                         frame[view].buffer = frame[from].buffer;
                         frame[view].data = frame[from].data;
                         return {};
                       }});
  return {view, {false, source.flags.conjugated}};
}

}  // namespace

DenseRef in_shape(ProgramBuilder& builder, DenseRef source, Index rows, Index cols) {
  if (!is_packed(*source.slot, source.flags.transposed ? Layout::col_major : Layout::row_major)) {
    const DenseSlotPtr packed =
        builder.temporary(source.slot->dtype, source.rows(), source.cols(), Layout::row_major);
    builder.emit(Sum{{packed}, only(source)});
    source = {packed};
  }
  return view_of(builder, source, rows, cols, cols, 1);
}

DenseRef as_each_row(ProgramBuilder& builder, const DenseRef& vector, Index rows) {
  return view_of(builder, vector, rows, vector.rows(), 0, strides_of(vector).row_stride);
}

DenseRef rearranged(ProgramBuilder& builder, const TreeNode& node, const DenseRef& source) {
  return node.op == Op::repeat_rows ? as_each_row(builder, source, node.rows)
                                    : in_shape(builder, source, node.rows, node.cols);
}

SparseRef sparse_reshaped(ProgramBuilder& builder, const TreeNode& node) {
  const SparseRef source = untransposed(builder, sparse_value(builder, builder.arg(node, 0)));
  const SparseSlotPtr out = builder.sparse_temporary(source.slot->dtype(), node.rows, node.cols);
  derive(builder, "reshape", out, {source.slot}, {Derivation::reshaped, {node.rows, node.cols}},
         [=](Frame& frame, Patterns patterns) {
           return SymbolicResult{reshaped_pattern(frame.device(), patterns[0]->csr, out->rows, out->cols)};
         });
  builder.emit(Sum{{out->values}, only({source.slot->values, source.flags})});
  return {out};
}

SparseRef with_given_values(ProgramBuilder& builder, const TreeNode& node) {
  const SparseSlotPtr model = untransposed(builder, sparse_value(builder, builder.arg(node, 0))).slot;
  const TreeNode& values = builder.arg(node, 1);
  const auto check = [is_batch = node.members.has_value(),
                      given = node.members ? values.cols : values.rows](const PatternPtr& pattern) {
    if (pattern->csr.nnz == given) return;
    if (is_batch)
      fail<ShapeError>("SparseBlocks: the pattern has ", pattern->csr.nnz,
                       " entries, but each member's row of values has ", given);
    fail<ShapeError>("with_values: the matrix has ", pattern->csr.nnz, " entries, but there are ", given,
                     " values");
  };
  if (model->known_pattern) {
    check(model->known_pattern);
  } else {
    builder.emit(Routine{nullptr, {}, {model}, [=](Frame& frame) -> Task {
                           check(frame[model].pattern);
                           return {};
                         }});
  }
  const SparseSlotPtr out = shaped_like(builder, model, node.dtype, node.members.value_or(1));
  out->values->rows = values.rows * values.cols;
  if (node.members) {
    builder.emit(
        Sum{{out->values}, only(in_shape(builder, dense_value(builder, values), out->values->rows, 1))});
  } else {
    dense_into(builder, values, {out->values});
  }
  return {out};
}

}  // namespace lacuna::detail
