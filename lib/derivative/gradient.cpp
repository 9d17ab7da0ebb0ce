#include "derivative/gradient.hpp"

#include "storage/assembly.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

PatternPtr pattern_of(const AnyExpression& node) {
  if (const auto* matrix = std::get_if<SparsePtr>(&node.payload())) return (*matrix)->pattern;
  if (const auto* assembly = std::get_if<AssemblyPtr>(&node.payload())) return (*assembly)->pattern;
  const auto is_sparse = [](const AnyExpression& operand) { return has_pattern(operand.kind()); };
  if (node.op() == Op::with_values ||
      (is_elementwise(node.op()) && std::ranges::count_if(node.operands(), is_sparse) == 1))
    return pattern_of(*std::ranges::find_if(node.operands(), is_sparse));
  const Observing unobserved;
  return pattern_of(copied(node));
}

}  // namespace

AnyExpression Gradient::dense_for(const AnyExpression& node) const {
  AnyExpression value = whole();
  if (!is_array(node.kind()) && is_array(value.kind())) value = total(value);
  if (node.kind() == Kind::vector && value.kind() != Kind::vector) value = row_sums(value);
  if (value.kind() == Kind::sparse) {
    const AnyExpression dense(Kind::matrix, dense_shape(value.dtype(), 0, 0));
    assign_container(dense, value);
    value = dense;
  }
  return fitted(value, node.dtype());
}

AnyExpression fitted(const AnyExpression& gradient, DType dtype) {
  return cast(is_complex(dtype) ? gradient : real(gradient), dtype);
}

AnyExpression total(const AnyExpression& array) { return copied(reduction(ReduceOp::sum, array)); }

bool is_finite(const AnyExpression& gradient) {
  const Observing unobserved;
  return std::isfinite(reduced(ReduceOp::abs_max, gradient));
}

Entries::Entries(const AnyExpression& node)
    : Entries(pattern_of(node),
              node.kind() == Kind::sparse_blocks ? std::optional(node.members()) : std::nullopt) {}

AnyExpression Entries::values_of(const AnyExpression& matrix) const {
  const auto* given = std::get_if<SparsePtr>(&matrix.payload());
  SparsePtr own = given != nullptr ? *given : nullptr;
  const Entries single(pattern_, std::nullopt);
  if (!own || own->pattern != pattern_)
    own = std::get<SparsePtr>(copied(hadamard(single.matrix_of(matrix.dtype(), 1), matrix)).payload());
  const bool is_batch = matrix.kind() == Kind::sparse_blocks;
  // A product of two sparse matrices has only the entries that both have.
  if (own->pattern->csr.nnz != count())
    own = std::get<SparsePtr>(copied(single.matrix_of(matrix.dtype(), 0) + leaf_of(own, is_batch)).payload());
  if (is_batch) return {Kind::matrix, member_values(*own)};
  const AnyExpression values(Kind::vector, own->values);
  return members_ ? AnyExpression(Op::repeat_rows, {values}, *members_) : values;
}

AnyExpression Entries::matrix_with(const AnyExpression& values) const {
  const bool is_ready = values.op() == Op::leaf && is_packed(*values_in(values), Layout::row_major);
  const DensePtr packed = values_in(is_ready ? values : copied(values));
  const SparsePtr matrix = make_sparse(
      pattern_, std::make_shared<DenseState>(DenseState{
                    packed->buffer, packed->data, packed->rows * packed->cols, 1, 1, 1, packed->dtype}));
  matrix->members = members_.value_or(1);
  return leaf_of(matrix, members_.has_value());
}

AnyExpression Entries::matrix_of(DType dtype, double value) const {
  return matrix_with(filled(real_of(dtype), {members_.value_or(1), count()}, value, Kind::matrix));
}

}  // namespace lacuna::detail::derivative
