// Chooses between solving all members of SparseBlocks at once, and solving them one by one.
#include "run/context_state.hpp"
#include "solve/automatic/messages.hpp"
#include "solve/batch/solvers.hpp"

namespace lacuna::detail {
namespace batch {
namespace {

class ChosenMethod final : public MemberMethod {
 public:
  ChosenMethod(MethodChoice method, PreconditionerChoice preconditioner)
      : method_(std::move(method)), preconditioner_(std::move(preconditioner)) {}

  std::shared_ptr<MemberSolver> solver_for(const SparseState& members) const override {
    const AnalysisPtr analysis = analysis_of(members);
    const EliminationPtr elimination = analysis ? analysis->elimination(current_device(), members) : nullptr;
    return elimination ? joint_solver(analysis, elimination, members, method_)
                       : separate_solvers(members, method_, preconditioner_);
  }

  Task solve(const SparseState& members, const MemberSides& sides, const BufferPtr& failed,
             bool may_wait) const override {
    // Planning an elimination takes about as long as an ordinary solver does for one large member in every
    // 5e6 operations.
    constexpr double operations_per_solver = 5e6;
    const AnalysisPtr analysis = analysis_of(members);
    const bool pays = analysis && (!may_wait || analysis->has_elimination() ||
                                   least_operations(*analysis) <
                                       operations_per_solver * static_cast<double>(members.members + 4));
    const EliminationPtr elimination = pays ? analysis->elimination(current_device(), members) : nullptr;
    return elimination ? solve_jointly(analysis, elimination, members, sides, failed, may_wait)
                       : solve_separately(members, sides, failed);
  }

 private:
  static double least_operations(const Analysis& analysis) {
    return lesser(analysis.structure.diagonal_order.fill.operations,
                  analysis.structure.of_columns.order.fill.operations);
  }

  /// Null unless the members can be solved at once.
  AnalysisPtr analysis_of(const SparseState& members) const {
    constexpr Index most_rows = 1 << 17;  // Finding a member's own pivots takes rows^2 / 32 steps.
    constexpr Index most_entries = 1 << 27;
    const bool has_form = method_.descriptor->batched != BatchedForm::none && !method_.options.callback &&
                          (!preconditioner_.build || preconditioner_.is_diagonal);
    if (!has_form || members.members * members.rows == 0 || members.rows > most_rows ||
        members.pattern->csr.nnz > most_entries)
      return nullptr;
    AnalysisPtr analysis = cached<Analysis>(members.pattern, [&] { return Analysis(*members.pattern); });
    return least_operations(*analysis) <= most_operations ? analysis : nullptr;
  }

  MethodChoice method_;
  PreconditionerChoice preconditioner_;
};

}  // namespace
}  // namespace batch

MemberMethodPtr member_method(const MethodChoice& method, const PreconditionerChoice& preconditioner) {
  // It refuses what an ordinary solver would, such as a negative tolerance.
  check_choice(method, preconditioner);
  return std::make_shared<batch::ChosenMethod>(method, preconditioner);
}

MemberMethodPtr automatic_member_method() {
  static const auto* const method = new MemberMethodPtr(member_method({}, {}));  // Outlives static solvers.
  return *method;
}

}  // namespace lacuna::detail
