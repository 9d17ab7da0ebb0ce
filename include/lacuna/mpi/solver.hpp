#pragma once

#include "lacuna/mpi/matrix.hpp"
#include "lacuna/solve/solver.hpp"

namespace lacuna {
namespace detail {

/// The inverse of a distributed matrix.
class DistributedInverse : public DistributedMap {
 public:
  virtual void update(const OrientedMatrix& matrix) = 0;
  /// As describe(), for the transpose or the adjoint.
  virtual int describe_transposed(Tree& tree, const DensePtr& operand, bool conjugates) = 0;
  virtual SolveReport improve(const DistributedVectorState& x, const DistributedVectorState& b) = 0;
  virtual SolveReport report() const = 0;
  virtual std::string description() const = 0;
};

std::shared_ptr<DistributedInverse> make_distributed_inverse(const MethodChoice& method,
                                                             const PreconditionerChoice& preconditioner);

std::shared_ptr<DistributedMap> transposed_map(std::shared_ptr<DistributedInverse> inverse, bool conjugates);

/// What transpose(S) and adjoint(S) return, for solve(). It shares the solver's set-up, and follows its
/// updates.
template <ScalarType T>
struct TransposedDistributedSolver {
  std::shared_ptr<DistributedMap> inverse;

  template <Expression Rhs>
  friend auto solve(const TransposedDistributedSolver& prepared, const Rhs& rhs) {
    require_right_side<T, Rhs>();
    return mapped<T>(prepared.inverse, rhs);
  }
};

/// For solve(A, b). It sets up when it is first used, and that is kept with the matrix.
std::shared_ptr<DistributedMap> inverse_map(const OrientedMatrix& matrix);

DensePtr distributed_rigid_body_modes(const Partition& ranks, const DensePtr& own_points);

}  // namespace detail

/// A method with its set-up for one distributed matrix. Copies share it.
template <ScalarType T>
class DistributedSolver {
 public:
  using value_type = T;

  /// It has no matrix until update() or an assignment gives it one.
  DistributedSolver() : inverse_(detail::make_distributed_inverse({}, {})) {}

  /// amg(), saddle_point() and cpr() span the ranks, and any other preconditioner works on each rank's
  /// diagonal block. A factorisation gathers the matrix on rank 0.
  explicit DistributedSolver(const detail::DistributedFactor<T>& matrix, const Method& method = {},
                             const Preconditioner& preconditioner = {})
      : inverse_(detail::make_distributed_inverse(state_of(method), state_of(preconditioner))) {
    update(matrix);
  }
  DistributedSolver(const DistributedSolver&) = default;
  DistributedSolver& operator=(const DistributedSolver&) = default;
  ~DistributedSolver() = default;

  /// Sets up for new values, which keeps what depends only on the pattern, or for another matrix. If that
  /// throws, the old set-up stays.
  void update(const detail::DistributedFactor<T>& matrix) { inverse_->update(matrix.oriented()); }

  /// Goes on from the guess in x. It reports a failure to converge, and doesn't throw.
  template <DistributedExpression Rhs, class Compiler = detail::ThisCompiler>
  SolveReport improve(DistributedVector<T>& x, const Rhs& b) const {
    detail::refuse_at_compile_time<detail::check_assignment(
        {Rhs::kind, detail::dtype_of<T>}, {Rhs::kind, detail::dtype_of<typename Rhs::value_type>})>();
    return inverse_->improve(*x.leaf().share,
                             {detail::partition_of(b), detail::local_value<T, Compiler>(detail::as_node(b))});
  }

  /// Of the last right-hand side that was solved. It is the same on all ranks.
  SolveReport report() const { return inverse_->report(); }

  template <Expression Rhs>
  friend auto solve(const DistributedSolver& prepared, const Rhs& rhs) {
    detail::require_right_side<T, Rhs>();
    return detail::mapped<T>(prepared.inverse_, rhs);
  }

  friend auto transpose(const DistributedSolver& solver) {
    return detail::TransposedDistributedSolver<T>{detail::transposed_map(solver.inverse_, false)};
  }
  friend auto adjoint(const DistributedSolver& solver) {
    return detail::TransposedDistributedSolver<T>{detail::transposed_map(solver.inverse_, true)};
  }

  /// It sends no messages, so one rank may print it.
  friend std::ostream& operator<<(std::ostream& out, const DistributedSolver& solver) {
    return out << solver.inverse_->description() << '\n';
  }

 private:
  std::shared_ptr<detail::DistributedInverse> inverse_;
};

template <ScalarType T>
DistributedSolver<T> solver(const detail::DistributedFactor<T>& matrix, const Method& method = {},
                            const Preconditioner& preconditioner = {}) {
  return DistributedSolver<T>(matrix, method, preconditioner);
}

/// The statement chooses a method. It gives a right answer, or throws on all ranks.
template <ScalarType T, Expression Rhs>
auto solve(const detail::DistributedFactor<T>& matrix, const Rhs& rhs) {
  detail::require_right_side<T, Rhs>();
  return detail::mapped<T>(detail::inverse_map(matrix.oriented()), rhs);
}

/// This rank's rows of the whole body's modes, for amg(). Without the partition, each rank's rotations would
/// be about a centre of its own, which takes about twice the iterations.
template <MatrixExpression E, class Compiler = detail::ThisCompiler>
requires std::floating_point<typename E::value_type> Matrix<typename E::value_type> rigid_body_modes(
    const E& own_points, const Partition& rows) {
  return MatrixView<const typename E::value_type>(
      detail::distributed_rigid_body_modes(rows, state_of(eval<E, Compiler>(own_points))));
}

}  // namespace lacuna
