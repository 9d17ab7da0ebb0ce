#include "solve/system/inner_product.hpp"

namespace lacuna::detail {

std::vector<AnyScalar> InnerProduct::totals(const std::vector<AnyExpression>& reductions) const {
  std::vector<AnyScalar> results;
  std::vector<Part> parts;
  parts.reserve(reductions.size());
  for (const AnyExpression& each : reductions) {
    parts.push_back({std::get<ReduceOp>(each.payload()), results.emplace_back(each).state()});
  }
  if (!is_local()) current_device().submit_waiting("send messages", [this, parts] { combine(parts); });
  return results;
}

double InnerProduct::reduced(ReduceOp op, const AnyExpression& vector) const {
  const Part part{op, reduce(TreeOf(vector), op, DType::f64)};
  combine({&part, 1});
  return read_element<double>(*part.value, 0, 0);
}

}  // namespace lacuna::detail
