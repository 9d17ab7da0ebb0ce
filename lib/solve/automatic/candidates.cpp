#include "solve/automatic/candidates.hpp"

#include "solve/direct/attempts.hpp"

namespace lacuna::detail {
namespace {

double iterations_worth_multigrid(const LinearSystem& system) {
  const SolveTimes times = solve_times(system);
  return times.multigrid / times.iteration;
}

}  // namespace

std::deque<Candidate> candidates_for(const SystemFacts& facts) {
  std::deque<Candidate> list;
  const bool is_hermitian = facts.is_hermitian;
  const double after_failure =
      facts.is_indefinite ? std::clamp(solve_times(*facts.system).until_failure, quick_factors, last_resort)
                          : quick_factors;
  if (facts.has_diagonal) {
    const Method method = is_hermitian ? cg() : bicgstab();
    if (facts.jacobi_iterations < iterations_worth_multigrid(*facts.system) / 2)
      list.push_back({Role::probe, method, jacobi(), !is_hermitian});
    list.push_back({Role::multigrid, method});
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
  return list;
}

StallLimit stall_limit_for(Role role, const LinearSystem& system) {
  if (is_multigrid(role)) return multigrid_stall_limit;
  if (role == Role::probe) {
    const double worth = iterations_worth_multigrid(system);
    return {static_cast<Index>(worth / 8), worth};
  }
  return plain_stall_limit(system.total_rows());
}

std::string reason_for(Role role, const SystemFacts& facts) {
  const std::string matrix =
      facts.is_hermitian ? "The matrix is Hermitian, and " : "The matrix isn't Hermitian, and ";
  if (role == Role::probe) return matrix + "its row sums suggest that a few simple iterations will do.";
  if (role == Role::multigrid) return matrix + "large enough for multigrid to be the fastest way.";
  if (role == Role::early_factors) return matrix + "plainly indefinite, which iterations struggle with.";
  return matrix + (facts.has_diagonal ? "the faster methods have failed on it."
                                      : "has zeros on its diagonal, which rules out multigrid.");
}

}  // namespace lacuna::detail
