#include "spectra/restarts.hpp"

namespace lacuna::detail {
namespace {

/// Whether the wanted values are still the locked ones. Ties may have changed places.
bool are_unchanged(const Eigen::VectorXcd& locked, const RitzValues& ritz, const Residuals& estimate) {
  std::vector<bool> is_matched(static_cast<std::size_t>(locked.size()));
  for (Index i = 0; i < locked.size(); ++i) {
    const double slack = 2 * estimate.allowed(i) + 1e-13 * ritz.values.cwiseAbs().maxCoeff();
    Index j = 0;
    while (j < locked.size() && (is_matched[j] || std::abs(locked(j) - ritz.values(i)) > slack)) ++j;
    if (j == locked.size()) return false;
    is_matched[j] = true;
  }
  return true;
}

/// A missed copy of a locked value would be part of the next Ritz vector, and show in its residual. A copy of
/// the last would only tie with it.
bool rules_out_copies(const RitzValues& ritz, const Residuals& estimate) {
  constexpr double least_seen_share = 3e-3;
  const Index count = estimate.norms.size();
  const double gap = (ritz.values.head(count - 1).array() - ritz.values(count)).abs().minCoeff();
  return ritz.residuals.head(count + 1).maxCoeff() <=
         greater(least_seen_share * gap, estimate.allowed.maxCoeff());
}

}  // namespace

bool restart_until_converged(RestartedProcess& process, Index size, const RestartGoal& goal,
                             Monitor& monitor) {
  const Index count = monitor.count();
  double caution = 1;  // It shrinks when the estimates were too hopeful.
  std::optional<Residuals> confirmed;
  Eigen::VectorXcd locked;
  for (;; monitor.require_more_allowed()) {
    const RitzValues ritz = process.grow();
    const bool is_exact = ritz.values.size() == size;
    std::optional<Residuals> estimate = goal.estimate(ritz);
    if (!estimate) return false;
    if (confirmed && !are_unchanged(locked, ritz, *estimate)) confirmed.reset();
    monitor.step(confirmed.value_or(*estimate));
    if (confirmed && rules_out_copies(ritz, *estimate)) return true;
    process.keep(is_exact ? count : (count + ritz.values.size()) / 2);
    estimate->allowed *= caution;
    if (confirmed || !(is_exact || estimate->have_converged())) continue;

    const Residuals actual = goal.confirm();
    monitor.note(actual);
    if (!actual.have_converged()) {
      caution *= 0.03;
      if (is_exact || caution < 1e-8) monitor.give_up(Outcome::stagnation);
      continue;
    }
    if (is_exact || count == 1) return true;
    // One start vector finds one copy of a repeated value, so the search begins again beside what was found.
    confirmed = actual;
    locked = ritz.values.head(count);
    process.lock(count);
  }
}

}  // namespace lacuna::detail
