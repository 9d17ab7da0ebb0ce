#pragma once

#include <deque>

#include "solve/automatic/estimates.hpp"
#include "solve/automatic/system_facts.hpp"

// The methods that solve(A, b) may try on a large system, and their order.
namespace lacuna::detail {

enum class Role : std::uint8_t {
  probe,  // Jacobi, which goes on only while it seems faster than multigrid.
  multigrid,
  fine_multigrid,  // It resolves weak links, and is tried if there seem to be any.
  plain,
  early_factors,  // Iterations follow if the matrix is singular, since the system may still have solutions.
  factors
};

// The longest factorisations, in seconds, that are tried after one iteration has failed, and after all have.
inline constexpr double quick_factors = 4;
inline constexpr double last_resort = 200;

inline bool is_multigrid(Role role) { return role == Role::multigrid || role == Role::fine_multigrid; }

struct Candidate {
  Role role = Role::plain;
  Method method;
  Preconditioner preconditioner = {};
  bool scales_rows = false;  // Methods that don't need symmetry can work on rows scaled to a norm of 1.
  double most_seconds = 0;   // For factors.
};

std::deque<Candidate> candidates_for(const SystemFacts& facts);
StallLimit stall_limit_for(Role role, const LinearSystem& system);

/// A sentence for the solver's description.
std::string reason_for(Role role, const SystemFacts& facts);

}  // namespace lacuna::detail
