#include "lacuna/front/scalar.hpp"

#include <algorithm>

#include "base/serial_number.hpp"
#include "device/device.hpp"
#include "lacuna/ir/tree.hpp"
#include "lacuna/run/evaluate.hpp"
#include "plan/plan.hpp"

namespace lacuna::detail {

struct ScalarArithmetic {
  std::function<int(Tree&)> describe;
  Index done_at;  // A serial number, to compare with DenseState::written_at.
};

namespace {

thread_local bool is_explaining = false;

}  // namespace

ArithmeticPtr remember_arithmetic(std::function<int(Tree&)> describe) {
  return std::make_shared<ScalarArithmetic>(ScalarArithmetic{std::move(describe), next_serial_number()});
}

ScalarSource source_of_temporary(const DensePtr& state, const ArithmeticPtr& arithmetic) {
  if (!arithmetic || state->written_at > arithmetic->done_at) return {state};
  // A function may have changed an operand before it returned the result, as in beta = next / rho; rho =
  // next.
  Tree tree(current_device());
  arithmetic->describe(tree);
  const bool is_outdated = std::ranges::any_of(tree.nodes(), [&](const TreeNode& node) {
    const auto* operand = std::get_if<DensePtr>(&node.payload);
    return operand != nullptr && (*operand)->written_at > arithmetic->done_at;
  });
  return is_outdated ? ScalarSource{state} : ScalarSource{nullptr, state, arithmetic};
}

int ScalarSource::describe(Tree& tree, DType dtype) const {
  if (!arithmetic) return tree.leaf(Kind::scalar, dtype, state);
  const DensePtr result = is_explaining ? nullptr : temporary.lock();
  return result ? tree.leaf(Kind::scalar, dtype, result) : arithmetic->describe(tree);
}

std::string explain_scalar(const DensePtr& state, const ArithmeticPtr& arithmetic,
                           const DensePtr& destination) {
  Tree tree(current_device());
  const ScalarSource source = source_of_temporary(state, arithmetic);
  is_explaining = true;
  try {
    source.describe(tree, state->dtype);
  } catch (...) {
    is_explaining = false;
    throw;
  }
  is_explaining = false;
  std::string lines;
  for (const TreeNode& node : tree.nodes()) {
    const auto* operand = std::get_if<DensePtr>(&node.payload);
    if (operand != nullptr && (*operand)->reduced_by && (*operand)->written_at == 0)
      lines += "reduction on " + current_device().info().name + ", " +
               describe_plan(*(*operand)->reduced_by, nullptr);
  }
  if (!destination && !source.arithmetic && !lines.empty()) return lines;
  return lines + explain(tree, destination ? destination : dense_shape(state->dtype, 1, 1));
}

}  // namespace lacuna::detail
