#pragma once

#include "derivative/leaves.hpp"

namespace lacuna::detail::derivative {

/// Tells which nodes have a derivative that isn't 0, given that for containers.
class Dependence {
 public:
  explicit Dependence(std::function<bool(const AnyExpression&)> of_container)
      : of_container_(std::move(of_container)) {}

  bool operator()(const AnyExpression& node);

 private:
  std::function<bool(const AnyExpression&)> of_container_;
  std::unordered_map<const void*, std::pair<AnyExpression, bool>> known_;
};

/// Whether the node's derivative may read this operand's values.
bool reads_operand(const AnyExpression& node, int number, Dependence& depends);

}  // namespace lacuna::detail::derivative
