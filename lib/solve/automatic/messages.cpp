#include "solve/automatic/messages.hpp"

#include <array>
#include <cmath>
#include <ostream>

#include "base/message.hpp"
#include "solve/system/method.hpp"

namespace lacuna::detail {
namespace {

const char* advice_for(const SolveReport& report, const MethodChoice& method) {
  const Outcome outcome = report.outcome;
  if (method.descriptor->takes_any_shape && outcome != Outcome::stopped)
    return "didn't converge. Try a larger max_iterations or rtol, or some damp";
  const auto has_tried = [&](const char* name) { return report.method.find(name) != std::string::npos; };
  if (outcome != Outcome::stopped && (has_tried("LU") || has_tried("LDLT") || has_tried("Cholesky")))
    return "stopped gaining. Even factors give no accurate answer, so the matrix is singular or too "
           "ill-conditioned for this precision. If that is single, make the matrix in double precision";
  switch (outcome) {
    case Outcome::iteration_limit:
      return "reached its limit. Try a stronger preconditioner such as amg() or ilu0(), a larger "
             "max_iterations, or "
             "lu()";
    case Outcome::stagnation:
      return "stopped gaining. The matrix may be singular or badly scaled, or rtol too small for this "
             "precision. Try a "
             "stronger preconditioner, a longer restart, or lu()";
    case Outcome::breakdown:
      return "broke down. The matrix or preconditioner may not suit it, or not be finite. Try gmres() or "
             "lu()";
    default:
      return "was stopped by its callback. improve() keeps what was reached";
  }
}

}  // namespace

void check_choice(const MethodChoice& method, const PreconditionerChoice& preconditioner) {
  const IterationOptions& options = method.options;
  if (!(options.rtol.value_or(0) >= 0 && options.atol >= 0 && options.max_iterations.value_or(0) >= 0 &&
        options.restart >= 1))
    fail<Error>("solver: rtol, atol and max_iterations must be at least 0, and restart at least 1");
  if (preconditioner.build && !method.descriptor->takes_preconditioner)
    fail<Error>("solver: only cg(), minres(), bicgstab(), gmres() and fgmres() take a preconditioner");
  if (preconditioner.is_unsymmetric && method.descriptor->needs_symmetry)
    fail<Error>("solver: ", method.descriptor->name,
                " needs a symmetric preconditioner, which saddle_point() and cpr() aren't; use bicgstab() or "
                "fgmres()");
}

void refuse_right_side() { fail<Error>("solve: the right-hand side has a NaN or an infinity"); }

void require_converged(const SolveReport& report, const MethodChoice& method) {
  if (report.converged()) return;
  const std::string residual = std::isnan(report.residual) ? "not a number" : text(report.residual);
  throw ConvergenceError(text("solve: after ", report.iterations, " iterations the relative residual is ",
                              residual, ", and ", report.method, " ", advice_for(report, method)),
                         report.residual);
}

}  // namespace lacuna::detail

std::ostream& lacuna::operator<<(std::ostream& out, const SolveReport& report) {
  constexpr std::array outcomes{" converged", " reached its limit", " stopped gaining", " broke down",
                                " was stopped"};
  if (report.method.empty()) return out << "Nothing has been solved yet.\n";
  out << report.method << outcomes.at(static_cast<std::size_t>(report.outcome)) << " after "
      << report.iterations << (report.iterations == 1 ? " iteration" : " iterations");
  if (!std::isnan(report.residual)) out << ", with a relative residual of " << report.residual;
  return out << ".\n";
}
