#include "run/goal.hpp"

#include "lower/lower.hpp"

namespace lacuna::detail {

Plan plan_for(const Frame& frame, const Goal& goal) {
  ProgramBuilder builder(frame, goal.layout);
  const TreeNode& root = compute_shared_nodes(builder);
  const auto array = [&](int number) { return number >= 0 ? builder.dense_operand(number) : nullptr; };
  switch (goal.action) {
    case Goal::Action::assign_dense:
      dense_into(builder, root, {array(goal.destination)});
      break;
    case Goal::Action::assign_sparse:
      sparse_into(builder, root, builder.sparse_operand(goal.destination));
      break;
    case Goal::Action::scatter:
      scatter_into(builder, root, array(goal.destination), goal.payload, goal.combine);
      break;
    case Goal::Action::reduce:
      reduce_into(builder, root, goal.reduce, array(goal.scalar));
      break;
    case Goal::Action::factor:
      factor_into(builder, root, goal.payload);
      break;
  }
  return make_plan(builder.finish(), frame.device().info());
}

}  // namespace lacuna::detail
