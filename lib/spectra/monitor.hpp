#pragma once

#include "lacuna/spectra/eigenvalues.hpp"
#include "spectra/small.hpp"

namespace lacuna::detail {

/// How far each wanted pair is from converged.
struct Residuals {
  Eigen::VectorXd norms;
  Eigen::VectorXd allowed;
  double scale;  // That a relative residual is relative to.

  Index converged() const { return (norms.array() <= allowed.array()).count(); }
  bool have_converged() const { return converged() == norms.size(); }
  double worst() const { return scale > 0 ? norms.maxCoeff() / scale : norms.maxCoeff(); }
};

/// Checks the options, counts iterations, calls the callback, and words a failure.
class Monitor {
 public:
  Monitor(const char* name, DType dtype, Index count, Index size, const EigenOptions& options);

  /// The residual that will do, given the scale of the values and the size of rounding errors.
  double tolerance(double scale, double rounding) const {
    return greater(greater(options_.atol, rtol_ * scale), rounding);
  }
  Index count() const { return count_; }

  void begin(std::string method);
  void note(const Residuals& residuals);
  /// These two throw ConvergenceError if the callback, or the limit, ends the search.
  void step(const Residuals& residuals);
  void require_more_allowed();
  [[noreturn]] void give_up(Outcome outcome);

  /// Whether another method may follow a failure.
  bool may_go_on() const { return report_.outcome != Outcome::stopped && !options_.max_iterations; }
  const SolveReport& report() const { return report_; }

 private:
  const char* name_;
  const EigenOptions& options_;
  Index count_;
  double rtol_;
  Index converged_ = 0;
  SolveReport report_;
};

/// What rounding may leave in a residual, relative to the matrix's size, when products have this precision.
inline double rounding_level(double epsilon) { return greater(1e-12, 16 * epsilon); }

}  // namespace lacuna::detail
