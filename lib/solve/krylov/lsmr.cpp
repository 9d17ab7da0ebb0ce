// Fong and Saunders' LSMR.
#include "solve/krylov/lsmr.hpp"

#include <array>

#include "base/watcher.hpp"
#include "solve/system/inner_product.hpp"

namespace lacuna::detail {
namespace {

/// The vectors and norms of Golub and Kahan's bidiagonalisation. It runs a few steps ahead, so that it seldom
/// waits.
class Bidiagonalisation {
 public:
  struct Step {
    double beta;
    double alpha;
    AnyVector v;  // Times the columns' scales, so that it is in the units of x.
  };

  /// The first step normalises `start`, which it overwrites.
  Bidiagonalisation(const LsmrJob& job, const AnyVector& start, Index cols)
      : job_(job),
        u_(start),
        unscaled_(unset_vector(start.dtype(), job.scales ? cols : 0)),
        norms_(unset_doubles(2 * Index{ahead})) {
    for (int k = 0; k < ahead; ++k) v_.push_back(unset_vector(start.dtype(), cols));
  }

  Step next() {
    const int position = static_cast<int>(taken_ % ahead);
    if (position == 0) {
      for (int k = 0; k < ahead; ++k) enqueue(k, taken_ + k == 0);
      read_dense(*norms_.state(), Layout::row_major, known_.data());
    }
    ++taken_;
    const double beta = known_.at(2 * static_cast<std::size_t>(position));
    return {beta, beta == 0 ? 0 : known_.at(2 * static_cast<std::size_t>(position) + 1), v_[position]};
  }

 private:
  static constexpr int ahead = 4;

  void enqueue(int position, bool is_first) {
    const int before = (position + ahead - 1) % ahead;
    const auto norm_at = [&](int k) { return elements_of(norms_, k, 1).state(); };
    const auto scalar = [&](int k) { return AnyExpression(Kind::scalar, norm_at(k)); };
    const InnerProduct inner;
    inner.run({with_norm(u_, is_first ? AnyExpression(u_) : job_.a * v_[before] - scalar(2 * before + 1) * u_,
                         norm_at(2 * position))});
    const AnyExpression beta = scalar(2 * position);
    const AnyExpression alpha = scalar(2 * position + 1);
    u_ = u_ / beta;
    const AnyExpression image =
        job_.scales ? hadamard_of(*job_.scales, job_.adjoint * u_) : job_.adjoint * u_;
    // With scales, the next step divides by alpha, which saves a pass.
    const AnyVector& next = job_.scales ? unscaled_ : v_[position];
    const AnyExpression last = job_.scales ? beta / scalar(2 * before + 1) * unscaled_ : beta * v_[before];
    inner.run({with_norm(next, is_first ? image : image - last, norm_at(2 * position + 1))});
    v_[position] = (job_.scales ? hadamard_of(*job_.scales, next) : AnyExpression(next)) / alpha;
  }

  const LsmrJob& job_;
  AnyVector u_;
  AnyVector unscaled_;  // The latest v of the scaled matrix, times alpha.
  std::vector<AnyVector> v_;
  AnyVector norms_;
  std::array<double, 2 * std::size_t{ahead}> known_{};
  Index taken_ = 0;
};

/// The two sets of rotations, for a matrix and a residual that were scaled to about 1.
struct LsmrRotations {
  double alpha_bar = 1;
  double rho = 1;
  double rho_bar = 1;
  double c_bar = 1;
  double s_bar = 0;
  double gradient = 1;  // Its magnitude is norm(adjoint(A) * r).
  double residual = 1;  // LSQR's, which is a little less than this method's.

  struct Factors {
    double of_last_step;
    double of_step;
    double of_direction;
  };

  Factors advance(double beta, double alpha) {
    const double before = rho * rho_bar;
    rho = std::hypot(alpha_bar, beta);
    const double theta = beta / rho * alpha;
    residual *= beta / rho;
    alpha_bar *= alpha / rho;
    const double theta_bar = s_bar * rho;
    rho_bar = std::hypot(c_bar * rho, theta);
    c_bar *= rho / rho_bar;
    s_bar = theta / rho_bar;
    const double zeta = c_bar * gradient;
    gradient *= -s_bar;
    return {theta_bar * rho / before, zeta / (rho * rho_bar), theta / rho};
  }
};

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

  /// Halves the goal, after x proved worse than its estimate. False if more iterations won't help.
  bool can_tighten() {
    goal_ /= 2;
    return goal_ >= 1e-4 * lesser(wanted_, job_.change ? rounding_ : wanted_);
  }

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

  bool has_settled_ = false;
};

/// The recurrences only estimate the backward error. This computes it.
bool is_confirmed(const LsmrJob& job, double a_norm, const AnyVector& x, const AnyVector& b) {
  // The recurrences drift by up to the condition number times rounding.
  const double tolerance = job.change ? greater(job.backward_error, 1e-10) : job.backward_error;
  const AnyVector r = vector_of(b - job.a * x, b.state()->rows);
  const double r_norm = norm_of(r);
  const double b_norm = norm_of(b);
  if (r_norm <= tolerance * b_norm) return true;
  const double rounding =
      8 * job.epsilon * (b_norm + a_norm * norm_of(job.scales ? x / *job.scales : AnyExpression(x)));
  const AnyExpression gradient = job.adjoint * (r / r_norm);
  return norm_of(job.scales ? hadamard_of(*job.scales, gradient) : gradient) / a_norm <=
         tolerance + rounding / r_norm;
}

}  // namespace

LsmrResult run_lsmr(const LsmrJob& job, AnyVector& x, const AnyVector& b) {
  const Index cols = x.state()->rows;
  const double b_norm = norm_of(b);
  Bidiagonalisation process(job, vector_of(b - job.a * x, b.state()->rows), cols);
  const Bidiagonalisation::Step first = process.next();
  SolveReport report{"LSMR", Outcome::converged, 0, 0, {first.beta / b_norm}};
  if (first.alpha == 0 || (!job.change && first.beta <= job.backward_error * b_norm)) return {report, true};

  StoppingRule rule(job);
  const auto ended = [&](Outcome outcome) {
    report.outcome = outcome;
    return LsmrResult{report, rule.has_settled()};
  };
  double a_norm = first.alpha;
  const AnyVector direction = vector_of(first.v, cols);
  const AnyVector step(x.dtype(), cols);
  LsmrRotations rotations;
  while (report.iterations < job.limit) {
    const auto [beta, alpha, v] = process.next();
    if (!std::isfinite(alpha + beta + first.alpha)) return ended(Outcome::breakdown);
    a_norm = greater(a_norm, std::hypot(alpha, beta));
    const LsmrRotations::Factors factors = rotations.advance(beta / first.alpha, alpha / first.alpha);
    InnerProduct().run({{step, direction - factors.of_last_step * step},
                        {x, x + factors.of_step * (first.beta / first.alpha) * step},
                        {direction, v - factors.of_direction * direction}});
    const double residual = rotations.residual * (first.beta / b_norm);
    report.history.push_back(residual);
    Watcher::tell(++report.iterations, residual);
    const double gradient = std::abs(rotations.gradient) / (a_norm / first.alpha);
    if (rule.is_met(gradient < residual * rotations.residual ? gradient / rotations.residual : residual,
                    a_norm, x)) {
      if (is_confirmed(job, a_norm, x, b)) return ended(Outcome::converged);
      if (alpha == 0 || !rule.can_tighten()) return ended(Outcome::stagnation);
    }
    if (job.callback && !job.callback({report.iterations, residual})) return ended(Outcome::stopped);
  }
  return ended(rule.has_settled() && is_confirmed(job, a_norm, x, b) ? Outcome::converged
                                                                     : Outcome::iteration_limit);
}

}  // namespace lacuna::detail
