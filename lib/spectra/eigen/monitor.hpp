#pragma once

#include "lacuna/spectra/eigenvalues.hpp"
#include "spectra/host_matrix.hpp"

namespace lacuna::detail {

/// How far each wanted pair is from converged.
struct Residuals {
  Eigen::VectorXd norms;
  Eigen::VectorXd allowed;
  Eigen::VectorXd scales;         // Each norm is reported relative to its scale.
  Eigen::VectorXd rounding = {};  // What rounding may leave. Estimates don't have it.

  Index converged() const { return (norms.array() <= allowed.array()).count(); }
  bool have_converged() const { return converged() == norms.size(); }
  double worst() const { return (norms.array() > 0).select(norms.array() / scales.array(), 0).maxCoeff(); }
};

/// One way to find the result. Either function may cost time, and `run` may give up by returning false.
struct Attempt {
  std::function<bool()> applies;
  std::function<bool()> run;
};

/// Checks the options, counts iterations, calls the callback, and words a failure.
class Monitor {
 public:
  Monitor(const char* name, DType dtype, Index count, Index size, const EigenOptions& options);

  /// The residual that will do for a value of this magnitude, unless rounding leaves more.
  double tolerance(double magnitude) const { return greater(options_.atol, rtol_ * magnitude); }
  double atol() const { return options_.atol; }
  Index count() const { return count_; }

  /// Each pair is judged on its own scale. `absolute` is atol in the units of the norms.
  Residuals judged(const Eigen::VectorXd& norms, const Eigen::VectorXd& magnitudes,
                   const Eigen::VectorXd& rounding, const Eigen::VectorXd& absolute) const;

  /// Runs those that apply until one succeeds. One that is slow gives way if a later one applies.
  void try_in_turn(const std::vector<Attempt>& attempts);

  void set_stall_limit(Index iterations) { stall_limit_ = iterations; }

  void begin(std::string method);
  void note(const Residuals& residuals);
  /// These two throw ConvergenceError if the callback, or the limit, ends the search.
  void step(const Residuals& residuals);
  void require_more_allowed();
  [[noreturn]] void give_up(Outcome outcome);

  /// Whether another method may follow a failure.
  bool may_go_on() const {
    return report_.outcome != Outcome::stopped &&
           !(options_.max_iterations && report_.outcome == Outcome::iteration_limit);
  }
  const SolveReport& report() const { return report_; }

 private:
  const char* name_;
  const EigenOptions& options_;
  Index count_;
  double default_rtol_;
  double rtol_;
  Index converged_ = 0;
  // LOBPCG with multigrid took under 30 on grids and meshes, and Lanczos under 100.
  Index stall_limit_ = 200;
  SolveReport report_;
  std::function<bool()> has_other_method_;
};

/// What rounding may leave in a residual, relative to the matrix's size, when products have this precision.
inline double rounding_level(double epsilon) { return greater(1e-12, 16 * epsilon); }

/// Two values can be told apart if they differ by this fraction of rounding_level().
inline double resolved_share(double epsilon) { return lesser(1.0, 64 * epsilon / rounding_level(epsilon)); }

}  // namespace lacuna::detail
