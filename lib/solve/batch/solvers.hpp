#pragma once

#include "solve/batch/analysis.hpp"
#include "solve/system/method.hpp"
#include "storage/member_solver.hpp"

// The two kinds of solver for SparseBlocks.
namespace lacuna::detail::batch {

// All members at once, without waiting.
std::shared_ptr<MemberSolver> joint_solver(const AnalysisPtr& analysis, const EliminationPtr& elimination,
                                           const SparseState& members, const MethodChoice& method);
Task solve_jointly(const AnalysisPtr& analysis, const EliminationPtr& elimination, const SparseState& members,
                   const MemberSides& sides, const BufferPtr& failed, bool may_wait);

// One by one, each with an ordinary solver. These wait.
std::shared_ptr<MemberSolver> separate_solvers(const SparseState& members, const MethodChoice& method,
                                               const PreconditionerChoice& preconditioner);
Task solve_separately(const SparseState& members, const MemberSides& sides, const BufferPtr& failed);

}  // namespace lacuna::detail::batch
