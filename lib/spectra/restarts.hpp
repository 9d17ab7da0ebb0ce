#pragma once

#include "spectra/monitor.hpp"

// The loop that Lanczos, Krylov-Schur and Golub-Kahan share: fill a basis, keep its best part, and go on.
namespace lacuna::detail {

/// The best comes first. A residual is the process's own estimate.
struct RitzValues {
  Eigen::VectorXcd values;
  Eigen::VectorXd residuals;
};

class RestartedProcess {
 public:
  virtual ~RestartedProcess() = default;

  /// Fills the basis.
  virtual RitzValues grow() = 0;
  /// Shrinks it to the best Ritz vectors.
  virtual void keep(Index count) = 0;
  /// After keep(): takes the first vectors as exact, drops the others, and goes on in a random direction.
  virtual void lock(Index count) = 0;
};

/// With a whole space's vectors, one round is exact.
inline Index basis_size_for(Index count, Index size) {
  const Index usual = greater<Index>(2 * count + 10, 30);
  return size <= 2 * usual ? size : usual;
}

struct RestartGoal {
  /// The wanted values' estimated residuals, and what they may be. Nothing abandons the process.
  std::function<std::optional<Residuals>(const RitzValues&)> estimate;
  /// Takes the result from the basis's first vectors, and gives its true residuals.
  std::function<Residuals()> confirm;
};

/// Returns once the last confirmed result has converged and lacks no repeated value, or false if it was
/// abandoned.
bool restart_until_converged(RestartedProcess& process, Index size, const RestartGoal& goal,
                             Monitor& monitor);

}  // namespace lacuna::detail
