// Lowers products with operators, and solve(A, b). They write a temporary, so a failure changes nothing.
#include "base/message.hpp"
#include "device/recording.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

using Application = std::function<void(Frame&, const DensePtr& in, const DensePtr& out)>;

DenseRef applied(ProgramBuilder& builder, Routine routine, Index rows, const DenseRef& right,
                 const Application& apply) {
  const DenseRef in = without_conjugate(builder, right);
  const DenseSlotPtr out = builder.temporary(in.slot->dtype, rows, in.cols(), Layout::col_major);
  routine.output = out;
  routine.inputs.emplace_back(in.slot);
  routine.prepare = [=](Frame& frame) -> Task {
    frame.allocated(out);
    apply(frame, std::make_shared<DenseState>(frame.oriented(in)), frame.state(out));
    return {};
  };
  builder.emit(std::move(routine));
  return {out};
}

/// conj(A) * x is conj(A * conj(x)), and the transpose is the conjugate of the adjoint.
Flags flags_around(const Modifiers& wanted) {
  return {false, wanted.flags.conjugated != wanted.flags.transposed};
}

void call_operator(Device& device, const OperatorPtr& given, bool transposed, const DensePtr& in,
                   const DensePtr& out) {
  const auto call = [=] { transposed ? given->apply_adjoint(in, out) : given->apply(in, out); };
  const Recording* capture = device.recording();
  const bool loops =
      given->loops_when_captured && !transposed && (capture == nullptr || !capture->is_internal());
  given->can_be_captured || loops ? call()
                                  : device.submit_waiting("call an operator or solver that may wait", call);
}

/// With `skips_wide`, an operator that takes double precision gives zeros.
DenseRef operator_product(ProgramBuilder& builder, const TreeNode& node, bool transposed,
                          const DenseRef& right, bool skips_wide) {
  const Operator& matrix = *node.held<OperatorPtr>();
  return applied(
      builder, {.name = "operator", .why = matrix.describe(), .waits = !matrix.can_be_captured},
      transposed ? matrix.cols : matrix.rows, right,
      [=, number = builder.number_of(node)](Frame& frame, const DensePtr& in, const DensePtr& out) {
        const OperatorPtr& given = frame.payload<OperatorPtr>(number);
        Device& device = frame.device();
        if (!skips_wide || !given->takes_double_precision)
          return call_operator(device, given, transposed, in, out);
        device.submit(
            [&device, out] { device.fill_bytes(out->data, 0, out->rows * out->cols * size_of(out->dtype)); });
      });
}

/// The operand is scaled to a size of 1 first, so that single precision's range doesn't matter.
DenseSlotPtr in_single_precision(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                                 const DenseRef& right) {
  const auto like = [&](const DenseRef& model) {
    return builder.temporary(wanted.dtype, model.rows(), model.cols());
  };
  const DenseSlotPtr largest = builder.temporary(DType::f64, 1, 1);
  builder.emit(Sum{{like(right), ReduceOp::abs_max, largest}, only(right)});
  const DenseRef size =
      value_of(builder, {{}, {Addend{{}, {largest}}, Addend{{std::numeric_limits<double>::min()}, {}}}},
               DType::f64, 1, 1);
  const DenseSlotPtr unit = like(right);
  builder.emit(Map{{unit}, Op::divide, {{right}, {size, -1, true}}});
  const DType narrow = is_complex(wanted.dtype) ? DType::c64 : DType::f32;
  const DenseRef product =
      operator_product(builder, node, wanted.flags.transposed, as_type(builder, {unit}, narrow), true);
  const DenseSlotPtr out = builder.temporary(wanted.dtype, product.rows(), product.cols(), Layout::col_major);
  builder.emit(Map{{out}, Op::multiply, {{product}, {size, -1, true}}});
  return out;
}

/// A plan serves every operator of its type, so only the run can tell whether this one takes double
/// precision.
DenseRef with_wider_operand(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                            const DenseRef& right) {
  const Operator& matrix = *node.held<OperatorPtr>();
  const DenseRef in = without_conjugate(builder, right);
  const DenseSlotPtr out = in_single_precision(builder, node, wanted, in);
  if (matrix.can_be_captured || !matrix.has_adjoint) return {out};
  builder.emit(Routine{
      nullptr,
      out,
      {in.slot, out},
      [=, transposed = wanted.flags.transposed, number = builder.number_of(node)](Frame& frame) -> Task {
        const OperatorPtr& given = frame.payload<OperatorPtr>(number);
        if (given->takes_double_precision)
          call_operator(frame.device(), given, transposed, std::make_shared<DenseState>(frame.oriented(in)),
                        frame.state(out));
        return {};
      }});
  return {out};
}

}  // namespace

DenseRef operator_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                        const DenseRef& right) {
  const Operator& matrix = *node.held<OperatorPtr>();
  if (wanted.flags.transposed && !matrix.has_adjoint)
    fail<Error>(
        "product: this operator only multiplies from the left, and has no transpose; make it for the "
        "transposed matrix, or give linear_operator() the adjoint's product too");
  const Flags around = flags_around(wanted);
  return (real_of(matrix.dtype) == real_of(wanted.dtype)
              ? operator_product(builder, node, wanted.flags.transposed, right ^ around, false)
              : with_wider_operand(builder, node, wanted, right ^ around)) ^
         around;
}

DenseRef solved_system(ProgramBuilder& builder, const TreeNode& node) {
  const TreeNode& given = builder.arg(node, 1);
  const SparseSlotPtr matrix =
      plain_sparse(builder, sparse_value(builder, given), matrix_type_for(given.dtype, node.dtype));
  return applied(
      builder, {.name = "solve", .inputs = {matrix}, .why = node.held<SystemSolver>().rule, .waits = true},
      node.rows, as_type(builder, dense_value(builder, builder.arg(node, 0)), node.dtype),
      [matrix, number = builder.number_of(node)](Frame& frame, const DensePtr& in, const DensePtr& out) {
        frame.device().submit_waiting(
            "wait to choose and check a method",
            [solver = frame.payload<SystemSolver>(number), entries = frame.state(matrix), in, out] {
              solver.inverse_of(entries)->apply(in, out);
            });
      });
}

}  // namespace lacuna::detail
