#include "solve/system/inner_product.hpp"

#include <deque>

namespace lacuna::detail {

void InnerProduct::run(std::initializer_list<Update> updates) const {
  std::vector<Part> parts;
  run_ahead(updates, parts);
  if (!parts.empty()) combine(parts);
}

void InnerProduct::run_ahead(std::initializer_list<Update> updates, std::vector<Part>& parts) {
  std::deque<TreeOf> trees;
  std::vector<VectorStatement> statements;
  for (const Update& update : updates) {
    statements.push_back({&trees.emplace_back(update.value), update.target.state(), update.reduce,
                          update.result, update.partner});
    if (update.result) parts.push_back({update.reduce, update.result});
  }
  if (!statements.empty()) evaluate_together(statements);
}

double InnerProduct::reduced(ReduceOp op, const AnyExpression& vector) const {
  const Part part{op, reduce(TreeOf(vector), op, DType::f64)};
  combine({&part, 1});
  return read_element<double>(*part.value, 0, 0);
}

}  // namespace lacuna::detail
