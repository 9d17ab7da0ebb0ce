#pragma once

#include "solve/krylov/krylov.hpp"

// GMRES and BiCGSTAB can stall if the rows' norms differ greatly: correcting a small row, such as one of the
// identity, raises the residual of its large neighbours. So they get a second try with equilibrated rows.
namespace lacuna::detail {

struct EquilibratedProblem {
  KrylovProblem problem;
  AnyVector row_norms;  // They divide the right-hand side.
};

/// Absent if the entries aren't known, or the rows are about even already.
std::optional<EquilibratedProblem> with_equilibrated_rows(const KrylovProblem& given);

}  // namespace lacuna::detail
