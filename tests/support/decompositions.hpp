#pragma once

#include "support/support.hpp"

// Eigen's dense answers, in one file since they take long to compile.
namespace test {

/// Ascending. Only the lower triangle is read.
Reference hermitian_eigenvalues(const Reference& matrix);
/// By falling magnitude.
Reference eigenvalues(const Reference& matrix);
Reference inverse_of(const Reference& matrix);

}  // namespace test
