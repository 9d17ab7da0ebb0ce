#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "lacuna/ir/operator.hpp"

namespace lacuna {

struct Progress {
  Index iteration;
  double residual;  // The method's own estimate of norm(b - A*x) / norm(b).
};

/// An iteration has converged when norm(b - A*x) is at most rtol * norm(b), or at most atol.
struct IterationOptions {
  std::optional<double> rtol = {};  // 1e-8, or 1e-5 in single precision.
  double atol = 0;
  std::optional<Index> max_iterations = {};  // Ten times the size, and at least 1000.
  Index restart = 30;                        // Of GMRES.
  /// Called after each iteration, which then waits. Returning false stops the solve.
  std::function<bool(const Progress&)> callback = {};
};

struct FactorOptions {
  /// Replaces tiny pivots and carries on, so that a singular matrix isn't refused. The report's residual then
  /// says how well the answer fits.
  bool regularize = false;
};

/// How many eigenvalues of a Hermitian matrix have each sign.
struct Inertia {
  Index positive = 0;
  Index negative = 0;
  Index zero = 0;

  bool operator==(const Inertia&) const = default;
};

enum class Outcome : std::uint8_t { converged, iteration_limit, stagnation, breakdown, stopped };

struct SolveReport {
  std::string method;
  Outcome outcome = Outcome::converged;
  Index iterations = 0;
  double residual = 0;          // norm(b - A*x) / norm(b), computed from x.
  std::vector<double> history;  // The relative residual at the start, and its estimate after each iteration.

  bool converged() const { return outcome == Outcome::converged; }
};

/// One line with the method, the outcome, the iterations and the residual.
std::ostream& operator<<(std::ostream& out, const SolveReport& report);

namespace detail {

struct MethodDescriptor;
using DescriptorPtr = std::shared_ptr<const MethodDescriptor>;

DescriptorPtr automatic_method();

struct MethodChoice {
  DescriptorPtr descriptor = automatic_method();
  IterationOptions options = {};
  bool is_repeatable = false;
};

/// Builds an approximate inverse. It is given the system if it `needs_entries`.
struct PreconditionerChoice {
  std::function<OperatorPtr(const SystemPtr&)> build = {};
  bool needs_entries = true;
  bool ignores_order = false;  // Whether it means the same for renumbered unknowns.
  bool is_unsymmetric = false;
  bool is_diagonal = false;
};

}  // namespace detail

/// What cg(), lu() and the like return. The default chooses for itself.
class Method {
 public:
  Method() = default;
  explicit Method(detail::MethodChoice choice) : choice_(std::move(choice)) {}
  // A move copies, so that the source keeps its descriptor.
  Method(const Method&) = default;
  Method& operator=(const Method&) = default;
  ~Method() = default;

  friend const detail::MethodChoice& state_of(const Method& method) { return method.choice_; }

 private:
  detail::MethodChoice choice_;
};

/// What jacobi() and the like return. The default is none.
class Preconditioner {
 public:
  Preconditioner() = default;
  explicit Preconditioner(detail::PreconditionerChoice choice) : choice_(std::move(choice)) {}

  friend const detail::PreconditionerChoice& state_of(const Preconditioner& preconditioner) {
    return preconditioner.choice_;
  }

 private:
  detail::PreconditionerChoice choice_;
};

/// For Hermitian definite matrices and preconditioners.
Method cg(IterationOptions options = {});

/// For Hermitian matrices, with a positive definite preconditioner.
Method minres(IterationOptions options = {});

Method bicgstab(IterationOptions options = {});
Method gmres(IterationOptions options = {});

/// GMRES for a preconditioner that differs from one use to the next, such as an inner iteration.
Method fgmres(IterationOptions options = {});

/// These factor on the GPU with NVIDIA's cuDSS if it is installed, and otherwise on the host.
Method lu(FactorOptions options = {});

/// For Hermitian or complex symmetric matrices, which may be indefinite.
Method ldlt(FactorOptions options = {});

/// For Hermitian positive definite matrices.
Method cholesky(FactorOptions options = {});

/// The same method, giving the same bits every time. Only cuDSS doesn't by default, and is slower for it.
Method repeatable(const Method& method = {});

Preconditioner jacobi();
Preconditioner block_jacobi(Index block_size);

/// Incomplete factors. On a GPU they take the rows in another order if that lets many more run at once.
Preconditioner ilu0();
Preconditioner ic0();

/// The same, always with the rows in the order that they were given in.
Preconditioner ilu0_natural();
Preconditioner ic0_natural();

/// A polynomial of this degree in the matrix, which takes degree - 1 products. For Hermitian definite
/// matrices.
Preconditioner chebyshev(Index degree);

}  // namespace lacuna
