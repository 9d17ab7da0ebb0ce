#pragma once

#include <deque>

#include "solve/automatic/estimates.hpp"
#include "solve/automatic/system_facts.hpp"

// The methods that solve(A, b) may try on a large system, their order, and how long each may take.
namespace lacuna::detail {

enum class Role : std::uint8_t {
  probe,  // Jacobi, which goes on only while it seems faster than multigrid.
  saddle_point,
  cpr,
  multigrid,
  fine_multigrid,  // It resolves weak links, and is tried if there seem to be any.
  jacobi,          // Where multigrid is of no use, while it seems faster than factors.
  sweeps,          // The same for a matrix that isn't Hermitian.
  plain,
  early_factors,  // Iterations follow if the matrix is singular, since the system may still have solutions.
  factors
};

// The longest factorisations, in seconds, that are tried after one iteration has failed, and after all have.
inline constexpr double quick_factors = 4;
inline constexpr double last_resort = 200;

inline bool is_multigrid(Role role) { return role == Role::multigrid || role == Role::fine_multigrid; }
inline bool is_factors(Role role) { return role == Role::factors || role == Role::early_factors; }

struct Candidate {
  Role role = Role::plain;
  Method method;
  Preconditioner preconditioner = {};
  bool scales_rows = false;  // Methods that don't need symmetry can work on rows scaled to a norm of 1.
  double most_seconds = 0;   // For factors, and for an iteration that is resumed because they'd take longer.
};

std::deque<Candidate> candidates_for(const SystemFacts& facts);

/// An iteration gave up, since it seemed to need this many more steps. The next factors are now worth as much
/// time, and if they need more, it is resumed.
void weigh_against_factors(std::deque<Candidate>& rest, Candidate slow, double steps,
                           const SystemFacts& facts);

double seconds_per_step(const Candidate& candidate, const SystemFacts& facts);

struct StepLimits {
  StallLimit stall;
  Index most;
};

StepLimits limits_for(const Candidate& candidate, const SystemFacts& facts);

/// For the report, such as "CG with multigrid".
std::string name_of(const Candidate& iteration);

/// A sentence for the solver's description.
std::string reason_for(Role role, const SystemFacts& facts);

}  // namespace lacuna::detail
