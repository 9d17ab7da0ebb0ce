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
  InOtherUnits(OperatorPtr given, const SystemFacts& facts, bool scales_rows)
      : CompositePreconditioner(*facts.system), given_(std::move(given)) {
    before_ = after_ = 1;
    if (scales_rows) before_ = 1.0 / facts.weights;
    if (!facts.scales) return;
    before_ = before_ / facts.scales->rows;
    after_ = 1.0 / facts.scales->cols;
  }

  std::string describe() const override { return given_->describe(); }

 private:
  void solve(const AnyVector& r, AnyVector& z) override {
    z = hadamard(before_, r);
    answer_ = given_ * z;
    z = hadamard(after_, answer_);
  }

  OperatorPtr given_;
  AnyVector before_ = unset_doubles(rows);
  AnyVector after_ = unset_doubles(rows);
  AnyVector answer_ = unset_vector(dtype, rows);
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
                                  : saddle_point_operator(facts.system, facts.constraints.value());
    return given ? std::make_shared<InOtherUnits>(given, facts, candidate.scales_rows) : nullptr;
  }
  const auto& build = state_of(candidate.preconditioner).build;
  return build ? build(seen) : nullptr;
}

}  // namespace lacuna::detail
