#pragma once

#include "dynamic/any_expression.hpp"

namespace lacuna::detail {

/// For a substitution in a capture, which can't wait: if the solution isn't finite, the next wait throws
/// SingularError.
void report_overflow_later(const DensePtr& solution);

}  // namespace lacuna::detail
