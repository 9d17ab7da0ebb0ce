#include "solve/inner_product.hpp"

#include <deque>

namespace lacuna::detail {

void InnerProduct::run(std::initializer_list<Update> updates) const {
  std::deque<TreeOf> trees;
  std::vector<VectorStatement> statements;
  std::vector<Part> parts;
  for (const Update& update : updates) {
    statements.push_back({&trees.emplace_back(update.value), update.target.state(), update.reduce,
                          update.result, update.partner});
    if (update.result) parts.push_back({update.reduce, update.result});
  }
  evaluate_together(statements);
  if (!parts.empty()) combine(parts);
}

double InnerProduct::norm(const AnyExpression& vector) const {
  const Part part{ReduceOp::norm, reduce(TreeOf(vector), ReduceOp::norm, DType::c128)};
  combine({&part, 1});
  return read_element<std::complex<double>>(*part.value, 0, 0).real();
}

}  // namespace lacuna::detail
