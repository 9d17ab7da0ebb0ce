#include "solve/automatic/preconditioning.hpp"

#include "solve/multigrid/multigrid.hpp"
#include "solve/precondition/block_preconditioners.hpp"
#include "solve/precondition/composite.hpp"
#include "solve/precondition/jacobi_sweeps.hpp"

namespace lacuna::detail {
namespace {

/// Multigrid on a block needs the given units, in which a constant is nearly null. This makes a
/// preconditioner for the given system serve a scaled one.
class InOtherUnits final : public CompositePreconditioner {
 public:
  /// The system was scaled by `scales`, or else its rows by `weights`.
  InOtherUnits(OperatorPtr given, const SystemFacts& facts)
      : CompositePreconditioner(*facts.system),
        given_(std::move(given)),
        of_rows_(facts.scales ? facts.scales->rows : facts.weights),
        of_cols_(facts.scales ? std::optional(facts.scales->cols) : std::nullopt) {}

  std::string describe() const override { return given_->describe(); }

 private:
  Coverage coverage() const override { return coverage_of(given_); }

  void solve(const AnyVector& r, AnyVector& z) override {
    z = r / of_rows_;
    assign_product(z, given_, z);
    if (of_cols_) z = z / *of_cols_;
  }

  OperatorPtr given_;
  AnyExpression of_rows_;
  std::optional<AnyVector> of_cols_;
};

}  // namespace

OperatorPtr preconditioner_for(const Candidate& candidate, const SystemFacts& facts, const SystemPtr& seen) {
  const Role role = candidate.role;
  if (role == Role::sweeps) return jacobi_sweeps_operator(*seen);
  if (is_multigrid(role))
    return multigrid_operator(seen, {.is_hermitian = facts.is_hermitian,
                                     .expects_updates = false,
                                     .resolves_weak_links = role == Role::fine_multigrid,
                                     .limits_fill = candidate.most_seconds == 0});
  if (role == Role::saddle_point || role == Role::cpr) {
    const OperatorPtr given = role == Role::cpr
                                  ? cpr_operator(*facts.system, facts.cells)
                                  : saddle_point_operator(facts.system, facts.constraints.value().mask());
    return given ? std::make_shared<InOtherUnits>(given, facts) : nullptr;
  }
  const auto& build = state_of(candidate.preconditioner).build;
  return build ? build(seen) : nullptr;
}

}  // namespace lacuna::detail
