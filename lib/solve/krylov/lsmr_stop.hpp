#pragma once

#include "solve/krylov/lsmr.hpp"

// When LSMR stops.
namespace lacuna::detail {

/// Says when to stop, from the estimated backward error and from how far x still moves.
class StoppingRule {
 public:
  explicit StoppingRule(const LsmrJob& job)
      : job_(job),
        wanted_(greater(job.backward_error, job.epsilon)),
        // Nearer to the rounding of a product, the iteration starts to fit that along null vectors.
        rounding_(greater(1e-14, job.epsilon)),
        goal_(job.change ? 64 * wanted_ : wanted_) {}

  /// It may set x back to an earlier value.
  bool is_met(double backward_error, double a_norm, AnyVector& x) {
    if (!(backward_error <= goal_)) return false;
    if (!job_.change) return true;
    if (earlier_ && fits_rounding(x - *earlier_, a_norm)) {
      x = *earlier_;
      return has_settled_ = true;
    }
    if (earlier_) has_settled_ = is_near(x, *earlier_);
    if (backward_error <= (has_settled_ ? wanted_ : rounding_)) return true;
    earlier_.emplace(vector_of(x, x.state()->rows));
    goal_ = greater(backward_error / 8, rounding_);
    return false;
  }

  /// The estimated residual is LSQR's, and along a small singular vector this method's own falls later. In
  /// single precision, the gradient's rounding would hide that. If x is still catching up, this lowers the
  /// goal.
  bool lags(double estimate, const AnyVector& x, const AnyVector& b) {
    if (wanted_ <= 1e-10 || !job_.change || goal_ < 1e-2 * wanted_) return false;
    const double residual = norm_of(b - job_.a * x) / norm_of(b);
    if (!(residual > 2 * greater(estimate, wanted_) && residual < 0.9 * last_residual_)) return false;
    last_residual_ = residual;
    goal_ /= 16;
    return true;
  }

  /// Halves the goal, after x proved worse than its estimate. False if more iterations won't help.
  bool can_tighten() {
    goal_ /= 2;
    return goal_ >= 1e-4 * lesser(wanted_, job_.change ? rounding_ : wanted_);
  }

  double goal() const { return goal_; }
  bool has_settled() const { return has_settled_; }

 private:
  /// Whether the step is along a vector that is null, but for the rounding of entries in single precision.
  bool fits_rounding(const AnyExpression& step, double a_norm) const {
    return wanted_ > 1e-10 &&
           norm_of(job_.a * step) < 4 * wanted_ * a_norm * norm_of(job_.scales ? step / *job_.scales : step);
  }

  bool is_near(const AnyVector& x, const AnyVector& other) const {
    const double share = job_.change.value();
    return norm_of(x - other) <= share * norm_of(x) &&
           (!job_.scales || norm_of((x - other) / *job_.scales) <= share * norm_of(x / *job_.scales));
  }

  const LsmrJob& job_;
  double wanted_;
  double rounding_;
  double goal_;
  std::optional<AnyVector> earlier_;
  double last_residual_ = HUGE_VAL;
  bool has_settled_ = false;
};

/// The recurrences only estimate the backward error. This computes it.
inline bool is_confirmed(const LsmrJob& job, double a_norm, const AnyVector& x, const AnyVector& b) {
  // The recurrences drift by up to the condition number times rounding.
  const double tolerance = job.change ? greater(job.backward_error, 1e-10) : job.backward_error;
  const AnyVector r = vector_of(b - job.a * x, b.state()->rows);
  const double r_norm = norm_of(r);
  const double b_norm = norm_of(b);
  if (r_norm <= tolerance * b_norm) return true;
  const double rounding =
      8 * job.epsilon * (b_norm + a_norm * norm_of(job.scales ? x / *job.scales : AnyExpression(x)));
  const AnyExpression gradient = job.adjoint * (r / r_norm);
  return norm_of(job.scales ? hadamard(*job.scales, gradient) : gradient) / a_norm <=
         tolerance + rounding / r_norm;
}

}  // namespace lacuna::detail
