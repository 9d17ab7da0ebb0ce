// Fong and Saunders' LSMR.
#include "solve/krylov/lsmr.hpp"

#include <array>

#include "base/watcher.hpp"
#include "solve/krylov/lsmr_stop.hpp"
#include "solve/krylov/stepper.hpp"

namespace lacuna::detail {
namespace {

/// The iteration, on a matrix and a residual that are scaled to about 1 by its first two norms.
class Lsmr {
 public:
  Lsmr(const LsmrJob& given, const AnyVector& guess, const AnyVector& b)
      : job(given), x(guess), u(vector_of(b - job.a * x, b.rows())), b_norm(norm_of(b)) {
    first_beta = norm_of(u);
    if (first_beta == 0) return;
    u = u / first_beta;
    first_alpha = norm_of(w = scaled(job.adjoint * u));
    if (first_alpha == 0) return;
    w = w / first_alpha;
    direction = v = scaled(w);
    u_weight = a = a_norm = alpha_bar = rhos = c_bar = gradient = residual = 1;
  }

  Stepper::Result step() {
    // Golub and Kahan's bidiagonalisation, with alpha and beta over first_alpha. Leaving u at a norm of beta
    // saves a pass.
    u = 1 / first_alpha * (job.a * v) - u_weight * u;
    const AnyScalar squares = dot(u, u);
    w = 1 / first_alpha * scaled(job.adjoint * u) - squares * w;
    const AnyScalar w_norm = norm(w);
    const AnyScalar b = sqrt(real(squares));
    const AnyScalar inverse_b = inverse(b);
    a = w_norm * inverse_b;
    u_weight = a * inverse_b;
    a_norm = maximum(a_norm, hypot(a, b));

    // One rotation makes the matrix upper bidiagonal, and another does the same for its transpose.
    const AnyScalar rho = hypot(alpha_bar, b);
    const AnyScalar sine = b / rho;
    const AnyScalar theta = sine * a;
    residual = residual * sine;
    alpha_bar = alpha_bar * (a / rho);
    const AnyScalar carried = s_bar * rho * rho / rhos;
    const AnyScalar diagonal = c_bar * rho;
    const AnyScalar rho_bar = hypot(diagonal, theta);
    rhos = rho * rho_bar;
    c_bar = diagonal / rho_bar;
    s_bar = theta / rho_bar;
    const AnyScalar zeta = c_bar * gradient;
    gradient = -s_bar * gradient;

    // The Scalars take two kernels. With the vectors last, the second reads each of them once.
    const AnyScalar turn = coefficient(theta / rho);
    const AnyScalar kept = coefficient(carried);
    const AnyScalar length = coefficient(zeta / rhos * (first_beta / first_alpha));
    w = inverse(w_norm) * w;
    if (job.scales) v = scaled(w);
    update = direction - kept * update;
    x += length * update;
    direction = v - turn * direction;

    const AnyScalar relative = residual * (first_beta / b_norm);
    const AnyScalar slope = abs(gradient) / a_norm / residual;
    backward_error = where(slope < relative, slope, relative);
    return {relative, backward_error};
  }

  /// Whether the bidiagonalisation has ended. It waits.
  bool is_exhausted() const { return read_element<double>(*a.state(), 0, 0) == 0; }

  const LsmrJob& job;
  AnyVector x;
  AnyVector u;
  double b_norm;
  double first_beta = 0;
  double first_alpha = 0;
  LoopControl control;
  AnyScalar a_norm{DType::f64};  // Over first_alpha.
  AnyScalar backward_error{DType::f64};

 private:
  AnyExpression scaled(const AnyExpression& vector) const {
    return job.scales ? hadamard(*job.scales, vector) : vector;
  }
  AnyScalar coefficient(const AnyExpression& value) { return control.coefficient(value, x.dtype()); }
  static AnyExpression inverse(const AnyScalar& size) { return where(size > 0, 1 / size, 0); }

  AnyVector w{x.dtype(), x.rows()};
  AnyVector v = job.scales ? AnyVector(x.dtype(), x.rows()) : w;  // In the units of x.
  AnyVector direction{x.dtype(), x.rows()};
  AnyVector update{x.dtype(), x.rows()};
  AnyScalar a{DType::f64};
  AnyScalar u_weight{DType::f64};
  AnyScalar alpha_bar{DType::f64};
  AnyScalar rhos{DType::f64};  // The product of both rotations' last diagonal entries.
  AnyScalar c_bar{DType::f64};
  AnyScalar s_bar{DType::f64};
  AnyScalar gradient{DType::f64};  // Its magnitude is norm(adjoint(A) * r).
  AnyScalar residual{DType::f64};  // LSQR's, which is a little less than this method's.
};

}  // namespace

LsmrResult run_lsmr(const LsmrJob& job, AnyVector& x, const AnyVector& b) {
  Lsmr lsmr(job, x, b);
  SolveReport report{"LSMR", Outcome::converged, 0, 0, {lsmr.first_beta / lsmr.b_norm}};
  if (lsmr.first_alpha == 0 || (!job.change && lsmr.first_beta <= job.backward_error * lsmr.b_norm))
    return {report, true};

  StoppingRule rule(job);
  const auto ended = [&](Outcome outcome) {
    report.outcome = outcome;
    return LsmrResult{report, rule.has_settled()};
  };
  const auto value = [](const AnyScalar& scalar) { return read_element<double>(*scalar.state(), 0, 0); };
  const auto a_norm = [&] { return value(lsmr.a_norm) * lsmr.first_alpha; };
  const Index stretch = job.stops_at_once || !current_device().is_cuda() ? 1 : 256;
  Stepper stepper(
      lsmr.control, [&](Index /*number*/) { return lsmr.step(); }, true);
  while (report.iterations < job.limit) {
    const auto [residuals, broke_down] =
        stepper.advance(0, lesser(stretch, job.limit - report.iterations), rule.goal());
    const Index before = std::exchange(report.iterations, report.iterations + std::ssize(residuals));
    report.history.insert(report.history.end(), residuals.begin(), residuals.end());
    if (broke_down || !std::isfinite(lsmr.first_alpha)) return ended(Outcome::breakdown);
    Watcher::tell(report.iterations, residuals.back());
    if (const double error = value(lsmr.backward_error);
        error <= rule.goal() && rule.is_met(error, a_norm(), x) &&
        (lsmr.is_exhausted() || !rule.lags(residuals.back(), x, b))) {
      if (is_confirmed(job, a_norm(), x, b)) return ended(Outcome::converged);
      if (lsmr.is_exhausted() || !rule.can_tighten()) return ended(Outcome::stagnation);
    }
    for (Index k = 0; job.callback && k < std::ssize(residuals); ++k) {
      if (!job.callback({before + k + 1, residuals[k]})) return ended(Outcome::stopped);
    }
  }
  return ended(rule.has_settled() && is_confirmed(job, a_norm(), x, b) ? Outcome::converged
                                                                       : Outcome::iteration_limit);
}

}  // namespace lacuna::detail
