#pragma once

#include "derivative/tape.hpp"

// A zero has a derivative like any other element, so sparse() and prune() keep those that depend on an
// operand. The value mustn't change for that, so the few operations that read a pattern don't see them.
namespace lacuna::detail::derivative {

bool drops_only_zeros(const AnyExpression& node);

/// The same value, which must have no solves left in it.
AnyExpression keeping_zeros(Tape& tape, const AnyExpression& root);

/// The pattern that the value has outside a derivative, or null if it keeps no zeros.
PatternPtr pattern_without_kept_zeros(Tape& tape, const AnyExpression& value);

/// Notes that only this part of the matrix's entries are to be seen.
void hide_kept_zeros(SparseState& matrix, const PatternPtr& visible);

}  // namespace lacuna::detail::derivative
