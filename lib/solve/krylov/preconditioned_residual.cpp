#include "solve/krylov/preconditioned_residual.hpp"

namespace lacuna::detail {
namespace {

std::optional<MixedPrecisionCore> mixed_precision_core_of(const KrylovProblem& problem) {
  const auto& core = abilities_of(problem.preconditioner).mixed_precision_core;
  return core && problem.preconditioner->dtype == problem.dtype && problem.inner->is_local() ? core()
                                                                                             : std::nullopt;
}

AnyExpression output_of(const MixedPrecisionCore& core) {
  return hadamard(cast(core.scales, DType::f64), core.output);
}

}  // namespace

PreconditionedResidual::PreconditionedResidual(const KrylovProblem& problem, const AnyVector& r)
    : problem_(problem),
      r_(r),
      core_(mixed_precision_core_of(problem)),
      stored_(problem.preconditioner && !core_ ? problem.column() : r) {}

PreconditionedResidual::Result PreconditionedResidual::compute() {
  const InnerProduct& inner = *problem_.inner;
  const auto root = [](const AnyScalar& squares) { return sqrt(real(squares)); };
  if (!problem_.preconditioner) {
    const AnyScalar squares = inner.total(dot(r_, r_));
    return {r_, real(squares), root(squares)};
  }
  if (core_) {
    const AnyScalar squares = inner.total(dot(r_, r_));
    core_->input = hadamard(core_->scales, r_);
    core_->run();
    return {output_of(*core_), real(inner.total(dot(core_->input, core_->output))), root(squares)};
  }
  stored_ = problem_.preconditioner * r_;
  const std::vector<AnyScalar> sums = inner.totals({dot(r_, stored_), dot(r_, r_)});
  return {stored_, real(sums[0]), root(sums[1])};
}

Krylov::Multiple PreconditionedResidual::last() const {
  return core_ ? Krylov::Multiple{core_->multiple(), output_of(*core_)} : Krylov::Multiple{1, stored_};
}

}  // namespace lacuna::detail
