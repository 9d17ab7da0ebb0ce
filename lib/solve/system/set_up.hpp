#pragma once

#include "dynamic/origin.hpp"
#include "lacuna/solve/solver.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {

/// With `is_applied`, it also has a product that doesn't form it.
SystemMatrix system_from(const AnyExpression& matrix, DType dtype, bool has_operator, bool is_applied);

/// Lasts for a set-up, whose own statements no derivative follows.
struct SetUp {
  explicit SetUp(SystemMatrix given, Origin::Of of = Origin::Of::inverse)
      : matrix(std::move(given)), origin(observer != nullptr ? observer->origin_of(matrix) : nullptr) {
    if (origin) origin->of = of;
  }

  Observer* observer = active_observer();
  Observing unobserved;
  SystemMatrix matrix;
  std::shared_ptr<Origin> origin;
};

}  // namespace lacuna::detail
