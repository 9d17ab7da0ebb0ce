#pragma once

#include "dynamic/origin.hpp"
#include "lacuna/ir/operator.hpp"
#include "lacuna/solve/solver.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {

/// With `is_applied`, it also has a product that doesn't form it.
SystemMatrix system_from(const AnyExpression& matrix, DType dtype, bool has_operator, bool is_applied);

/// Lasts for a set-up, whose own statements no derivative follows.
struct SetUp {
  explicit SetUp(SystemMatrix given, Origin::Of of = Origin::Of::inverse);

  /// Notes in the operator what it was set up from.
  void mark(Operator& made) const { std::tie(made.origin, made.sources) = std::tie(origin, sources); }

  Observer* observer = active_observer();
  Observing unobserved;
  SystemMatrix matrix;
  std::shared_ptr<Origin> origin;
  std::shared_ptr<const Sources> sources;
};

}  // namespace lacuna::detail
