#include "spectra/eigen/restarts.hpp"

namespace lacuna::detail {
namespace {

// Values within this of the largest are set aside together.
constexpr double aside_ratio = 1e-3;

Index end_of(const Positions& positions) { return std::ranges::max(positions) + 1; }

class Restarts {
 public:
  Restarts(RestartedProcess& process, const RestartGoal& goal, Monitor& monitor)
      : process_(process), goal_(goal), monitor_(monitor), rounding_(goal.transform.rounding) {}

  bool run() {
    for (;; monitor_.require_more_allowed()) {
      grow([&](std::complex<double> own) { return goal_.score(goal_.transform.value(own)); });
      if (goal_.is_hopeless && goal_.is_hopeless(ritz_)) return false;
      const Positions wanted = choose();
      const Index end = greater(end_of(wanted), locked_);
      const Residuals estimate{ritz_.residuals(wanted), caution_ * allowed_(wanted),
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

  /// In a crowded complex spectrum, a small basis converges to the values that stick out, wanted or not. On
  /// the Liouvillian of five spins, 30 vectors missed the second of four.
  Index widening() const {
    constexpr Index rounds_per_step = 6;
    return process_.is_hermitian() ? 0
                                   : 30 * lesser<Index>(monitor_.report().iterations / rounds_per_step, 3);
  }

  void grow(const Score& score) {
    const Index dimension = process_.dimension();
    const Index size = basis_size_for(monitor_.count(), dimension) + widening() +
                       greater(aside_, locked_ - monitor_.count());
    ritz_ = process_.grow(locked_, goal_.takes_whole_space ? dimension : lesser(size, dimension), score);
    const SpectralTransform& transform = goal_.transform;
    const double noise = 4 * transform.epsilon * largest_from(confirmed_ ? locked_ : aside_);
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

  /// By more than the tolerance can tell apart.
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

  /// A missed copy of a locked value would be part of the next Ritz vector, and show in its residual. It
  /// would also converge about as soon as its twin did. A copy of the last would only tie with it.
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

  /// True if that ends the search.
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

  /// After the estimates were too hopeful.
  void recover(const Positions& wanted, Index end) {
    const Eigen::ArrayXd magnitudes = ritz_.values.tail(ritz_.values.size() - aside_).cwiseAbs();
    const double least_aside = aside_ratio * largest_from(aside_);
    const bool has_dominant_values =
        ritz_.values(wanted).cwiseAbs().minCoeff() < least_aside &&
        (is_exact() || 4 * (magnitudes >= least_aside).count() <= 3 * magnitudes.size());
    confirmed_.reset();
    if (has_dominant_values && set_aside_from(least_aside)) return;
    const bool has_failed_before = caution_ < 1;
    caution_ *= 0.03;
    if (is_exact() || caution_ < 1e-8) monitor_.give_up(Outcome::stagnation);
    if (locked_ > aside_ && (has_failed_before || end == locked_)) process_.restart(locked_ = aside_);
  }

  /// Rounding relative to the largest values swamps far smaller ones, until the largest are out of the way.
  bool set_aside_from(double least) {
    constexpr int most_idle_rounds = 20;
    const Index most_aside = monitor_.count() + 100;
    const Index before = aside_;
    process_.restart(locked_ = aside_);
    for (int idle = 0; idle < most_idle_rounds && aside_ < process_.dimension(); ++idle) {
      grow([](std::complex<double> own) { return std::abs(own); });
      const Index size = ritz_.values.size();
      const double largest = largest_from(aside_);
      Index end = aside_;
      const auto is_settled = [&](std::complex<double> own, double residual) {
        return residual <=
               greater(64 * goal_.transform.epsilon * largest, goal_.transform.residual(own, rounding_));
      };
      while (end < size && std::abs(ritz_.values(end)) >= greater(least, aside_ratio * largest) &&
             is_settled(ritz_.values(end), ritz_.residuals(end)))
        ++end;
      if (largest < least || (!is_exact() && end > most_aside)) break;
      process_.keep(end > aside_ ? end : lesser((aside_ + size) / 2 + 1, size - 1));
      if (end == aside_) continue;
      process_.set_aside(locked_ = aside_ = end);
      idle = 0;
    }
    process_.restart(aside_);
    if (aside_ == before && is_exact()) monitor_.give_up(Outcome::stagnation);
    return aside_ > before;
  }

  RestartedProcess& process_;
  const RestartGoal& goal_;
  Monitor& monitor_;
  RitzValues ritz_;
  Eigen::VectorXd allowed_;  // The residual that will do for each.
  Index locked_ = 0;
  Index aside_ = 0;  // The first of the locked ones.
  double rounding_;
  double caution_ = 1;  // It shrinks when the estimates were too hopeful.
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
