#include "solve/automatic/candidates.hpp"

#include "solve/direct/attempts.hpp"
#include "solve/direct/costs.hpp"
#include "solve/system/method.hpp"

namespace lacuna::detail {
namespace {

double iterations_worth_multigrid(const SystemFacts& facts) {
  return facts.times.multigrid / facts.times.iteration;
}

/// Those that the matrix's structure calls for.
std::deque<Candidate> structured_candidates(const SystemFacts& facts) {
  std::deque<Candidate> list;
  // The pressures of three phases look like stabilised constraints, but in a flow no field stands out.
  // An immobile phase leaves zeros on the diagonal, as a flow's pressures do, but its cells are all alike.
  const bool are_alike =
      !facts.system->inner()->holds_anywhere(facts.cells.size * facts.cells.count != facts.system->rows());
  if (facts.cells.size > 1 && (facts.has_diagonal || !facts.constraints || are_alike))
    list.push_back({Role::cpr, bicgstab(), {}, !facts.scales});
  if (facts.constraints) list.push_back({Role::saddle_point, bicgstab(), {}, !facts.scales});
  if (facts.is_dominant_graph) list.push_back({Role::sweeps, bicgstab()});
  return list;
}

}  // namespace

std::deque<Candidate> candidates_for(const SystemFacts& facts) {
  std::deque<Candidate> list;
  const bool is_hermitian = facts.is_hermitian;
  const double after_failure =
      facts.is_indefinite ? std::clamp(facts.times.until_failure, quick_factors, last_resort) : quick_factors;
  if (facts.has_diagonal) {
    const Method method = is_hermitian ? cg() : bicgstab();
    if (facts.jacobi_iterations < iterations_worth_multigrid(facts) / 2)
      list.push_back({Role::probe, method, jacobi(), !is_hermitian});
    list.push_back({Role::multigrid, method});
    if (!is_hermitian && !facts.is_indefinite && !facts.is_dominant_graph)
      list.push_back({Role::sweeps, method, {}, true});
    list.push_back({Role::factors, lu(), {}, false, after_failure});
    list.push_back({Role::fine_multigrid, method});
    if (is_hermitian) list.push_back({Role::plain, cg(), jacobi()});
  }
  if (is_hermitian) list.push_back({Role::plain, minres()});
  list.push_back({Role::plain, bicgstab(), facts.has_diagonal ? jacobi() : Preconditioner(), true});
  if (!facts.has_diagonal) list.insert(list.begin() + 1, {Role::factors, lu(), {}, false, after_failure});
  list.push_back({Role::plain, gmres(), facts.has_diagonal ? ilu0() : Preconditioner(), true});
  list.push_back({Role::factors, lu(), {}, false, last_resort});
  if (facts.is_indefinite)
    list.push_front(
        {Role::early_factors, lu(), {}, false, has_gpu_factoriser() ? last_resort : quick_factors});
  const std::deque<Candidate> first = structured_candidates(facts);
  list.insert(list.begin(), first.begin(), first.end());
  return list;
}

void weigh_against_factors(std::deque<Candidate>& rest, Candidate slow, double steps,
                           const SystemFacts& facts) {
  const double seconds = steps * seconds_per_step(slow, facts);
  const auto factors = std::ranges::find_if(rest, is_factors, &Candidate::role);
  if (slow.role == Role::probe || slow.role >= Role::plain || slow.most_seconds > 0 ||
      factors == rest.end() || !(seconds < last_resort))
    return;
  factors->most_seconds = greater(factors->most_seconds, seconds);
  slow.most_seconds = 4 * factors->most_seconds;
  rest.insert(factors + 1, std::move(slow));
}

double seconds_per_step(const Candidate& candidate, const SystemFacts& facts) {
  // One use of the preconditioner and one product, in steps of CG with Jacobi on an H100.
  const Role role = candidate.role;
  const double use = role == Role::cpr                                  ? 12
                     : role == Role::saddle_point || is_multigrid(role) ? 5
                     : role == Role::sweeps                             ? 4
                                                                        : 1;
  return (state_of(candidate.method).descriptor->needs_symmetry ? 1 : 2) * use * facts.times.iteration;
}

StepLimits limits_for(const Candidate& candidate, const SystemFacts& facts) {
  const Index rows = facts.system->total_rows();
  const Index usual = iteration_limit_for(rows);
  const Role role = candidate.role;
  if (role == Role::plain) return {plain_stall_limit(rows), usual};
  if (role == Role::probe) {
    const double worth = iterations_worth_multigrid(facts);
    return {{static_cast<Index>(worth / 8), worth}, static_cast<Index>(2 * worth)};
  }
  // Any other is bounded by the factors. Their ordering takes so long that it is left until they are needed.
  const double seconds =
      candidate.most_seconds > 0
          ? candidate.most_seconds
          : facts.system->inner()->combined(ReduceOp::max,
                                            least_factor_times(facts.system->total_entries()).factoring);
  const double worth = seconds / seconds_per_step(candidate, facts);
  const auto at_least = [](Index least, double steps) { return greater(least, static_cast<Index>(steps)); };
  if (is_multigrid(role))
    return {{multigrid_stall_limit.least_iterations, greater(multigrid_stall_limit.most_remaining, worth)},
            at_least(usual, worth)};
  // Without multigrid, a residual stays level for long before it falls.
  if (role == Role::jacobi || role == Role::sweeps)
    return {{at_least(role == Role::jacobi ? 400 : 40, worth / 8), greater(400.0, worth)},
            at_least(usual, 2 * worth)};
  // One fixed pressure leaves a tiny eigenvalue, which holds the residual of a Stokes flow up for 15 steps.
  return {{at_least(30, worth / 25), greater(100.0, worth / 2)}, at_least(200, worth / 2)};
}

std::string name_of(const Candidate& iteration) {
  const Role role = iteration.role;
  return std::string(state_of(iteration.method).descriptor->name) +
         (is_multigrid(role)           ? " with multigrid"
          : role == Role::saddle_point ? " with saddle-point blocks"
          : role == Role::cpr          ? " with CPR"
          : role == Role::sweeps       ? " with Jacobi sweeps"
                                       : "");
}

std::string reason_for(Role role, const SystemFacts& facts) {
  const std::string matrix =
      facts.is_hermitian ? "The matrix is Hermitian, and " : "The matrix isn't Hermitian, and ";
  if (role == Role::probe) return matrix + "its row sums suggest that a few simple iterations will do.";
  if (role == Role::saddle_point) return matrix + "its diagonal shows that some rows are constraints.";
  if (role == Role::cpr) return matrix + "its unknowns form cells, each with one that acts as a pressure.";
  if (role == Role::multigrid) return matrix + "large enough for multigrid to be the fastest way.";
  if (role == Role::jacobi) return matrix + "multigrid hardly reduces its errors, as with edge elements.";
  if (role == Role::sweeps && facts.is_dominant_graph)
    return matrix + "it is a graph with hubs and a dominant diagonal, as a Markov chain's is.";
  if (role == Role::early_factors) return matrix + "plainly indefinite, which iterations struggle with.";
  return matrix + (facts.has_diagonal ? "the faster methods have failed on it."
                                      : "has zeros on its diagonal, which rules out multigrid.");
}

}  // namespace lacuna::detail
