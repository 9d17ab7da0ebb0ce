#include "spectra/eigen/monitor.hpp"

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

Monitor::Monitor(const char* name, DType dtype, Index count, Index size, const EigenOptions& options)
    : name_(name),
      options_(options),
      count_(count),
      default_rtol_(default_tolerance(dtype)),
      rtol_(options.rtol.value_or(default_rtol_)) {
  if (count < 0 || count > size)
    fail<ShapeError>(name, ": ", count, " values were asked for, but the matrix has ", size);
  if (!(rtol_ >= 0 && options.atol >= 0 && options.max_iterations.value_or(0) >= 0))
    fail<Error>(name, ": rtol, atol and max_iterations must be at least 0");
  if (!std::isfinite(std::abs(options.shift))) fail<Error>(name, ": the shift isn't finite");
  if (options.shift != 0.0 && options.which != Which::nearest)
    fail<Error>(name, ": a shift needs Which::nearest");
  report_.method = "none, as no values were asked for";
}

Residuals Monitor::judged(const Eigen::VectorXd& norms, const Eigen::VectorXd& magnitudes,
                          const Eigen::VectorXd& rounding, const Eigen::VectorXd& absolute) const {
  return {norms, (rtol_ * magnitudes).cwiseMax(rounding).cwiseMax(absolute),
          magnitudes.cwiseMax(rounding / default_rtol_), rounding};
}

void Monitor::try_in_turn(const std::vector<Attempt>& attempts) {
  const std::function<bool()> of_caller = has_other_method_;
  std::exception_ptr failure;
  for (auto attempt = attempts.begin(); attempt != attempts.end(); ++attempt) {
    if (!attempt->applies()) continue;
    has_other_method_ = [&] {
      return std::any_of(attempt + 1, attempts.end(), [](const Attempt& later) { return later.applies(); }) ||
             (of_caller && of_caller());
    };
    bool has_succeeded = false;
    try {
      has_succeeded = attempt->run();
    } catch (const ConvergenceError&) {
      failure = std::current_exception();
    } catch (const SingularError&) {
      if (!failure) failure = std::current_exception();
    } catch (const OutOfMemory&) {
      if (!failure) failure = std::current_exception();
    }
    has_other_method_ = of_caller;
    if (has_succeeded) return;
    if (!may_go_on()) break;
  }
  if (failure) std::rethrow_exception(failure);
  give_up(Outcome::stagnation);
}

void Monitor::begin(std::string method) {
  report_ = {std::move(method)};
  converged_ = 0;
}

void Monitor::note(const Residuals& residuals) {
  converged_ = residuals.converged();
  report_.residual = residuals.worst();
}

void Monitor::step(const Residuals& residuals) {
  note(residuals);
  report_.history.push_back(report_.residual);
  Watcher::tell(++report_.iterations, report_.residual);
  if (options_.callback && !options_.callback({report_.iterations, report_.residual}))
    give_up(Outcome::stopped);
}

void Monitor::require_more_allowed() {
  constexpr Index default_limit = 3000;
  if (report_.iterations >= options_.max_iterations.value_or(default_limit))
    give_up(Outcome::iteration_limit);
  if (report_.iterations == stall_limit_ && has_other_method_ && has_other_method_())
    give_up(Outcome::stagnation);
}

void Monitor::give_up(Outcome outcome) {
  report_.outcome = outcome;
  const char* cause = outcome == Outcome::stopped ? " was stopped by its callback"
                      : outcome == Outcome::iteration_limit
                          ? " reached its limit. Try a larger max_iterations or rtol, or Which::nearest with "
                            "a shift beside the values"
                          : " stopped gaining. The matrix may be badly scaled, or rtol too small";
  throw ConvergenceError(
      text(name_, ": ", converged_, " of ", count_, " pairs converged",
           converged_ == count_ ? ", but may lack a repeated value" : "", ". After ", report_.iterations,
           " iterations the relative residual is ", report_.residual, ", and ", report_.method, cause),
      report_.residual);
}

}  // namespace lacuna::detail
