#pragma once

#include "spectra/columns.hpp"
#include "spectra/eigen/monitor.hpp"

// The loop that Lanczos, Krylov-Schur and Golub-Kahan share: fill a basis, keep its best part, and go on.
namespace lacuna::detail {

/// The locked ones come first, and then the others, the best first. A residual is the process's own estimate.
struct RitzValues {
  Eigen::VectorXcd values;
  Eigen::VectorXd residuals;
};

class RestartedProcess {
 public:
  virtual ~RestartedProcess() = default;

  /// The dimension of the space that it searches.
  virtual Index dimension() const = 0;
  virtual bool is_hermitian() const = 0;
  /// Fills the basis up to `size` vectors. The first `locked` are taken as exact, and stay as they are.
  virtual RitzValues grow(Index locked, Index size, const Score& score) = 0;
  /// Shrinks it to the first Ritz vectors.
  virtual void keep(Index count) = 0;
  /// Drops all but the first vectors, and goes on in a random direction.
  virtual void restart(Index count) = 0;
  /// After keep(count): refines those vectors until their small elements are accurate too, and restarts in
  /// their orthogonal complement.
  virtual void deflate(Index count) = 0;
};

/// A small space gets a complete basis, so that one round is exact.
inline Index basis_size_for(Index count, Index dimension) {
  const Index usual = greater<Index>(2 * count + 10, 30);
  return dimension <= 2 * usual ? dimension : usual;
}

/// How the operator that a process works on, such as an inverse, relates to the problem.
struct SpectralTransform {
  using Value = std::complex<double>;

  double epsilon;       // The relative rounding error of a product.
  double rounding = 0;  // The least error that the problem's values can have.
  /// An inverse's residuals say little about the true ones, and a few more steps make them this small.
  double most_relative_residual = HUGE_VAL;
  /// The problem's value for one of the operator's.
  std::function<Value(Value)> value = [](Value own) { return own; };
  /// The operator's residual that is sure to leave no more than this one in the problem.
  std::function<double(Value, double)> residual = [](Value /*own*/, double wanted) { return wanted / 2; };
};

struct RestartGoal {
  Score score;  // Ranks the problem's values, the highest first.
  SpectralTransform transform;
  /// Takes the result from these vectors of the basis, the best first, and gives its true residuals.
  std::function<Residuals(const Positions&)> confirm;
  bool takes_whole_space = false;
  bool has_given_start = false;  // The user's start vectors may miss a wanted eigenvector.
  std::function<bool(const RitzValues&)> should_abandon = {};
};

/// Returns true once the last confirmed result has converged and lacks no copy of a repeated value, or false
/// if the goal's should_abandon() says so.
bool restart_until_converged(RestartedProcess& process, const RestartGoal& goal, Monitor& monitor);

/// For any but Which::nearest, the shift is ignored.
Score score_for(Which which, std::complex<double> shift);

}  // namespace lacuna::detail
