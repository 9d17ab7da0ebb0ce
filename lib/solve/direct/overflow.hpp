#pragma once

#include "dynamic/statements.hpp"

namespace lacuna::detail {

/// For a capture, which can't wait: if the vector isn't finite, the next wait throws the error.
void report_later_unless_finite(const DensePtr& vector, std::exception_ptr error);

/// The same with SingularError, for a substitution.
void report_overflow_later(const DensePtr& solution);

}  // namespace lacuna::detail
