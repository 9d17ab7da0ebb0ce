#pragma once

#include "derivative/tape.hpp"
#include "dynamic/origin.hpp"

// Operators as a tape holds them.
namespace lacuna::detail::derivative {

/// The operator as it is now, with its origin held. One that could change unseen is first applied to a random
/// vector, which also shows whether it reads an operand.
OperatorPtr kept(Tape& tape, const OperatorPtr& given);

/// Throws Error if one of the expression's kept operators no longer gives the same products.
void require_unchanged(const AnyExpression& value);

/// adjoint(inverse) * gradient, stored. `matrix` is what it inverts, if that is known.
AnyExpression adjoint_product(const AnyExpression& inverse, const AnyExpression& gradient,
                              const std::optional<AnyExpression>& matrix);

/// The live product, which is the frozen one whenever a kept operator uses it.
OperatorPtr freezable(const OperatorPtr& live, const OperatorPtr& frozen);

/// What solve(A, b) sets up. It shares the saved entries, and sets up again if those have had to move.
OperatorPtr inverse_sharing(const SystemSolver& choice, const SparsePtr& entries,
                            const AnyExpression& matrix);

/// Null unless it was set up for a derivative.
std::shared_ptr<const Origin> origin_of(const OperatorPtr& given);

/// Whether it is kept, and reads an operand in code that has no derivative.
bool hides_operand(const Operator& given);

}  // namespace lacuna::detail::derivative
