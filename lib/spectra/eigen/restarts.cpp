#include "spectra/eigen/restarts.hpp"

namespace lacuna::detail {
namespace {

// Values of at least this fraction of the largest are deflated together.
constexpr double deflation_ratio = 1e-3;

Index end_of(const Positions& positions) { return std::ranges::max(positions) + 1; }

class Restarts {
 public:
  Restarts(RestartedProcess& process, const RestartGoal& goal, Monitor& monitor)
      : process_(process), goal_(goal), monitor_(monitor), rounding_(goal.transform.rounding) {}

  bool run() {
    for (;; monitor_.require_more_allowed()) {
      grow([&](std::complex<double> own) { return goal_.score(goal_.transform.value(own)); });
      if (goal_.should_abandon && goal_.should_abandon(ritz_)) return false;
      const Positions wanted = choose();
      const Index end = greater(end_of(wanted), locked_);
      const Residuals estimate{ritz_.residuals(wanted), safety_factor_ * allowed_(wanted),
                               ritz_.values(wanted).cwiseAbs().cwiseMax(allowed_(wanted))};
      const bool is_unchanged = confirmed_ && end == locked_ && wanted == confirmed_positions_;
      monitor_.step(is_unchanged ? *confirmed_ : estimate);
      if (is_unchanged && rules_out_copies(wanted)) return true;
      process_.keep(is_exact() ? end : (end + ritz_.values.size()) / 2);
      if (is_unchanged) continue;
      if (!is_exact() && !estimate.have_converged()) {
        // Rounding brings ever more copies of a repeated value, which mustn't displace the converged ones.
        while (locked_ < end && ritz_.residuals(locked_) <= estimate.allowed.minCoeff() / 10) ++locked_;
      } else if (confirm(wanted, end)) {
        return true;
      }
    }
  }

 private:
  bool is_exact() const { return ritz_.values.size() == process_.dimension(); }
  std::complex<double> value_at(Index position) const {
    return goal_.transform.value(ritz_.values(position));
  }
  double largest_from(Index first) const {
    return first < ritz_.values.size() ? ritz_.values.tail(ritz_.values.size() - first).cwiseAbs().maxCoeff()
                                       : 0;
  }

  /// The extra basis vectors that slow convergence earns. In a crowded complex spectrum, a small basis
  /// converges to the outlying values, wanted or not. On the Liouvillian of five spins, 30 vectors missed the
  /// second of four.
  Index widening() const {
    constexpr Index rounds_per_step = 6;
    return process_.is_hermitian() ? 0
                                   : 30 * lesser<Index>(monitor_.report().iterations / rounds_per_step, 3);
  }

  void grow(const Score& score) {
    const Index dimension = process_.dimension();
    const Index size = basis_size_for(monitor_.count(), dimension) + widening() +
                       greater(deflated_, locked_ - monitor_.count());
    ritz_ = process_.grow(locked_, goal_.takes_whole_space ? dimension : lesser(size, dimension), score);
    const SpectralTransform& transform = goal_.transform;
    const double noise = 4 * transform.epsilon * largest_from(confirmed_ ? locked_ : deflated_);
    allowed_ = ritz_.values.unaryExpr([&](std::complex<double> own) {
      const double asked = transform.residual(own, monitor_.tolerance(std::abs(transform.value(own))));
      return greater(std::fmin(asked, transform.most_relative_residual * std::abs(own)),
                     greater(transform.residual(own, rounding_), noise));
    });
  }

  bool may_lack_any_value() const { return goal_.has_given_start || widening() > 0; }
  double slack_at(Index position) const {
    return greater(monitor_.tolerance(std::abs(value_at(position))), rounding_);
  }

  /// Whether the first value scores higher than the other, by more than the tolerance.
  bool is_better(Index position, Index other) const {
    return goal_.score(value_at(position)) > goal_.score(value_at(other)) + 2 * slack_at(other) &&
           std::abs(ritz_.values(position) - ritz_.values(other)) > 2 * allowed_(other);
  }

  /// The best positions, in order. A locked value wins a tie.
  Positions choose() const {
    Eigen::VectorXd scores(locked_);
    for (Index j = 0; j < locked_; ++j) scores(j) = goal_.score(value_at(j));
    const Positions locked = by_falling(scores);
    auto next_locked = locked.begin();
    Positions wanted;
    for (Index next = locked_; std::ssize(wanted) < monitor_.count();) {
      const bool takes_next =
          next_locked == locked.end() || (next < ritz_.values.size() && is_better(next, *next_locked));
      wanted.push_back(takes_next ? next++ : *next_locked++);
    }
    return wanted;
  }

  /// Whether the search since the last restart shows that no copy of a locked value was missed. Such a copy
  /// would be part of the next Ritz vector and show in its residual, and would converge about as soon as the
  /// first did. A copy of the last wanted value doesn't matter.
  bool rules_out_copies(const Positions& wanted) const {
    constexpr double least_seen_share = 3e-3;
    if (is_exact() || monitor_.report().iterations >= end_of_search_) return true;
    double gap = HUGE_VAL;
    for (const Index position : wanted) {
      if (goal_.has_given_start || is_better(position, wanted.back()))
        gap = lesser(gap, std::abs(ritz_.values(position) - ritz_.values(locked_)));
    }
    // In a crowded spectrum the missed value may be any, so the next must converge in full.
    return ritz_.residuals(locked_) <=
           greater(widening() > 0 ? 0 : least_seen_share * gap, allowed_(locked_));
  }

  /// Computes the true residuals, and returns whether the search is over.
  bool confirm(const Positions& wanted, Index end) {
    const Residuals actual = goal_.confirm(wanted);
    monitor_.note(actual);
    if (!actual.have_converged()) {
      recover(wanted, end);
      return false;
    }
    if (is_exact()) return true;
    const double at_rounding =
        (actual.rounding.array() >= actual.allowed.array()).select(actual.rounding, 0).maxCoeff();
    rounding_ = greater(rounding_, resolved_share(goal_.transform.epsilon) * at_rounding);
    const Index iterations = monitor_.report().iterations;
    if (!confirmed_) stall_limit_ = 2 * iterations + (goal_.has_given_start ? 100 : 10);
    end_of_search_ = iterations + stall_limit_;
    confirmed_ = actual;
    locked_ = end;
    // One start vector finds one copy of a repeated value, so the search begins again beside what was found.
    const double spread = goal_.score(value_at(wanted.front())) - goal_.score(value_at(wanted.back()));
    if (!may_lack_any_value() && spread <= 2 * slack_at(wanted.back())) return true;
    confirmed_positions_ = choose();
    process_.restart(end);
    return false;
  }

  /// For true residuals that exceed their estimates: deflates dominant values, or tightens the tolerance.
  void recover(const Positions& wanted, Index end) {
    const Eigen::ArrayXd magnitudes = ritz_.values.tail(ritz_.values.size() - deflated_).cwiseAbs();
    const double least_deflated = deflation_ratio * largest_from(deflated_);
    const bool has_dominant_values =
        ritz_.values(wanted).cwiseAbs().minCoeff() < least_deflated &&
        (is_exact() || 4 * (magnitudes >= least_deflated).count() <= 3 * magnitudes.size());
    confirmed_.reset();
    if (has_dominant_values && deflate_from(least_deflated)) return;
    const bool has_failed_before = safety_factor_ < 1;
    safety_factor_ *= 0.03;
    if (is_exact() || safety_factor_ < 1e-8) monitor_.give_up(Outcome::stagnation);
    if (locked_ > deflated_ && (has_failed_before || end == locked_)) process_.restart(locked_ = deflated_);
  }

  /// Deflates the values of magnitude `least` or more, whose rounding swamps far smaller ones. False if it
  /// finds none.
  bool deflate_from(double least) {
    constexpr int most_idle_rounds = 20;
    const Index most_deflated = monitor_.count() + 100;
    const Index before = deflated_;
    process_.restart(locked_ = deflated_);
    for (int idle = 0; idle < most_idle_rounds && deflated_ < process_.dimension(); ++idle) {
      grow([](std::complex<double> own) { return std::abs(own); });
      const Index size = ritz_.values.size();
      const double largest = largest_from(deflated_);
      Index end = deflated_;
      const auto is_settled = [&](std::complex<double> own, double residual) {
        return residual <=
               greater(64 * goal_.transform.epsilon * largest, goal_.transform.residual(own, rounding_));
      };
      while (end < size && std::abs(ritz_.values(end)) >= greater(least, deflation_ratio * largest) &&
             is_settled(ritz_.values(end), ritz_.residuals(end)))
        ++end;
      if (largest < least || (!is_exact() && end > most_deflated)) break;
      process_.keep(end > deflated_ ? end : lesser((deflated_ + size) / 2 + 1, size - 1));
      if (end == deflated_) continue;
      process_.deflate(locked_ = deflated_ = end);
      idle = 0;
    }
    process_.restart(deflated_);
    if (deflated_ == before && is_exact()) monitor_.give_up(Outcome::stagnation);
    return deflated_ > before;
  }

  RestartedProcess& process_;
  const RestartGoal& goal_;
  Monitor& monitor_;
  RitzValues ritz_;
  Eigen::VectorXd allowed_;  // The residual that will do for each.
  Index locked_ = 0;
  Index deflated_ = 0;  // This many of the locked vectors, the first ones, are deflated.
  double rounding_;
  double safety_factor_ = 1;  // On the tolerance. It shrinks when true residuals exceed their estimates.
  std::optional<Residuals> confirmed_;
  Positions confirmed_positions_;
  Index stall_limit_ = 0;
  Index end_of_search_ = 0;
};

}  // namespace

bool restart_until_converged(RestartedProcess& process, const RestartGoal& goal, Monitor& monitor) {
  return Restarts(process, goal, monitor).run();
}

Score score_for(Which which, std::complex<double> shift) {
  return [=](std::complex<double> value) {
    return which == Which::largest             ? value.real()
           : which == Which::smallest          ? -value.real()
           : which == Which::largest_magnitude ? std::abs(value)
                                               : -std::abs(value - shift);
  };
}

}  // namespace lacuna::detail
