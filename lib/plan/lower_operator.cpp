// Lowers products with operators, and solve(A, b). They write a temporary, so a failure changes nothing.
#include "core/message.hpp"
#include "plan/lowering.hpp"
#include "solve/strategy.hpp"

namespace lacuna::detail {
namespace {

/// A real operator takes the two parts of a complex column in turn.
void apply_to_columns(Operator& matrix, const DenseState& in, const DenseState& out) {
  const Index parts = in.dtype == matrix.dtype ? 1 : 2;
  const auto column_of = [&](const DenseState& array, Index number) {
    DenseState column = part_of(array, {0, array.rows, 1}, {number / parts, 1, 1});
    column.data = static_cast<char*>(column.data) + number % parts * size_of(matrix.dtype);
    column.row_stride *= parts;
    column.dtype = matrix.dtype;
    return Column(std::make_shared<DenseState>(column));
  };
  const auto is_plain = [](const Column& column) { return is_packed(*column.state(), Layout::row_major); };
  for (Index number = 0; number < in.cols * parts && in.rows > 0; ++number) {
    const Column from = column_of(in, number);
    Column to = column_of(out, number);
    Column x = is_plain(from) ? from : Column(matrix.dtype, in.rows);
    const Column y = is_plain(to) ? to : Column(matrix.dtype, in.rows);
    if (!is_plain(from)) x = from;
    matrix.apply(x.state(), y.state());
    if (!is_plain(to)) to = y;
  }
}

}  // namespace

/// `make` is called when the step runs.
DenseRef Lowering::applied(const char* name, std::string why, std::vector<AnyState> inputs,
                           const DenseRef& right, const std::function<OperatorPtr()>& make) {
  const DenseRef in = without_conjugate(right);
  const DensePtr out = dense_shape(in.state->dtype, in.rows(), in.cols(), Layout::col_major);
  inputs.emplace_back(in.state);
  Routine routine{name, out, std::move(inputs), [=](Backend& backend) -> Task {
                    allocate(backend.device(), *out);
                    apply_to_columns(*make(), in.flags.transposed ? transposed(*in.state) : *in.state, *out);
                    return {};
                  }};
  routine.why = std::move(why);
  program_.emplace_back(std::move(routine));
  return {out};
}

DenseRef Lowering::operator_times(const OperatorPtr& matrix, const Wanted& wanted, const DenseRef& right) {
  if (wanted.flags.transposed)
    fail<Error>(
        "product: an operator only multiplies from the left, and has no transpose; make a solver or operator "
        "for the transposed matrix");
  if (real_of(matrix->dtype) != real_of(wanted.dtype))
    fail<Error>(
        "product: this operator works in single precision, but its statement in double; cast the operand, "
        "and assign the product alone");
  if (!matrix->can_be_captured) device_.require_not_capturing("call an operator or solver that may wait");
  return applied("operator", matrix->describe(), {}, right ^ wanted.flags, [=] { return matrix; }) ^
         wanted.flags;
}

DenseRef Lowering::solved_system(const TreeNode& node) {
  device_.require_not_capturing("wait to choose and check a method");
  const TreeNode& given = arg(node, 1);
  const SparsePtr matrix = plain_sparse(sparse_value(given), matrix_type_for(given.dtype, node.dtype));
  return applied("solve", automatic_rule(), {matrix}, as_type(dense_value(arg(node, 0)), node.dtype),
                 [=] { return solver_for_one_use(matrix); });
}

}  // namespace lacuna::detail
