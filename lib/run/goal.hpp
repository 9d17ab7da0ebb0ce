#pragma once

#include "plan/plan.hpp"

namespace lacuna::detail {

/// What a statement does with its tree's root. The numbers are those of its frame.
struct Goal {
  enum class Action : std::uint8_t { assign_dense, assign_sparse, scatter, reduce, factor };

  Action action = Action::assign_dense;
  Layout layout = Layout::row_major;  // Of temporaries.
  int destination = -1;
  int payload = -1;  // A scatter's selections, or the factors.
  ReduceOp reduce = ReduceOp::none;
  int scalar = -1;
  Combine combine = Combine::replace;  // Of a scatter.
};

/// Lowers and plans, without looking in any cache.
Plan plan_for(const Frame& frame, const Goal& goal);

}  // namespace lacuna::detail
