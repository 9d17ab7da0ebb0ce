#include "solve/system/set_up.hpp"

#include "dynamic/statements.hpp"
#include "ir/sources.hpp"

namespace lacuna::detail {

SystemMatrix system_from(const AnyExpression& matrix, DType dtype, bool has_operator, bool is_applied) {
  SystemMatrix system{.extents = matrix.extents(), .describe = [=](Tree& tree) { matrix.describe(tree); }};
  const auto product_with = [](const AnyExpression& factor) {
    return [factor](const DensePtr& in, const DensePtr& out) { assign_to(out, factor * AnyVector(in)); };
  };
  if (matrix.op() == Op::linear_operator && matrix.dtype() == dtype) {
    system.product = std::get<OperatorPtr>(matrix.payload());
  } else if (has_operator || is_applied) {
    system.product = function_operator(dtype, system.extents, "an expression that isn't formed",
                                       !has_operator, product_with(matrix), product_with(adjoint(matrix)));
  }
  if (!has_operator)
    system.entries = [=] { return formed(matrix.kind() == Kind::sparse ? matrix : prune(matrix), dtype); };
  return system;
}

SetUp::SetUp(SystemMatrix given, Origin::Of of)
    : matrix(std::move(given)), origin(observer != nullptr ? observer->origin_of(matrix) : nullptr) {
  if (origin) origin->of = of;
  if (!matrix.describe) return;
  Tree tree(current_device());
  matrix.describe(tree);
  sources = sources_of(tree);
}

}  // namespace lacuna::detail
