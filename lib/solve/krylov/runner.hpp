#pragma once

#include "solve/krylov/convergence_rate.hpp"
#include "solve/krylov/krylov.hpp"
#include "solve/system/abilities.hpp"

namespace lacuna::detail {

enum class Status : std::uint8_t { running, converged, at_limit, broke_down };

/// Runs a Krylov method in stretches, and adds its iterations to a report.
class KrylovRunner {
 public:
  /// It refers to the problem and the method.
  KrylovRunner(const KrylovProblem& problem, const MethodChoice& method, const StallLimit& stall_limit)
      : krylov(method.descriptor->make_krylov(problem, method.options)),
        problem_(problem),
        options_(method.options),
        stall_limit_(stall_limit),
        stepper_(
            krylov->control, [this](Index number) { return Stepper::Result{krylov->step(number)}; },
            !krylov->restart()) {}

  /// Shrinks the method's r, of norm 1, to `tolerance`. `start` is the relative size of the residual that it
  /// stands for. The status is still `running` if the callback stopped it, or it gave up.
  Status run(double tolerance, Index limit, double start, SolveReport& report);
  /// The same for a user's capture or loop, with scalars on the device. If `residual` is 0, so is r. Returns
  /// the residual at the end.
  AnyScalar enqueue(const AnyExpression& tolerance, const AnyExpression& limit,
                    const AnyExpression& residual);

  /// Takes a step, if it never has, so that its statements can be recorded.
  void warm_up();

  /// The most iterations in one run.
  Index longest_run() const { return krylov->restart().value_or(std::numeric_limits<Index>::max()); }

  Outcome why_stopped() const { return has_given_up_ ? Outcome::stagnation : Outcome::stopped; }

  /// Solves A * d = right, in as many runs as it takes to shrink the residual by `reduction`. `scale` is the
  /// norm of the system's own right-hand side, and `limit` counts the report's iterations too.
  Outcome solve_correction(AnyVector& d, const AnyVector& right, double reduction, double scale, Index limit,
                           SolveReport& report);

  /// For another right-hand side, whose progress is judged by itself.
  void restart_rate(const SolveReport& report) {
    rate_ = {};
    rate_start_ = report.iterations;
  }

  bool has_costly_steps() const { return abilities_of(problem_.preconditioner).is_costly; }

  /// Whether its steps need nothing from the host.
  bool replays() const {
    return problem_.inner->is_local() && problem_.matrix->can_be_captured &&
           (!problem_.preconditioner || problem_.preconditioner->can_be_captured);
  }

  /// Whether it expects its loop to be resident.
  bool has_one_kernel() const;

  const std::unique_ptr<Krylov> krylov;

 private:
  void take_plain_step();
  Index next_stretch(Index done, double goal) const;

  const KrylovProblem& problem_;
  const IterationOptions& options_;
  StallLimit stall_limit_;
  ConvergenceRate rate_;
  Index rate_start_ = 0;  // The iteration at which it began.
  bool has_given_up_ = false;
  Stepper stepper_;
};

}  // namespace lacuna::detail
