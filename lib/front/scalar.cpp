#include "lacuna/front/scalar.hpp"

#include <algorithm>

#include "base/serial_number.hpp"
#include "lacuna/ir/tree.hpp"

namespace lacuna::detail {

struct ScalarArithmetic {
  std::function<int(Tree&)> describe;
  Index done_at;  // A serial number, to compare with DenseState::written_at.
};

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
  const DensePtr result = temporary.lock();
  return result ? tree.leaf(Kind::scalar, dtype, result) : arithmetic->describe(tree);
}

}  // namespace lacuna::detail
