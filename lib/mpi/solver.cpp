// What stands behind a DistributedSolver, and behind solve(A, b). One rank uses the ordinary solver.
#include "lacuna/mpi/solver.hpp"

#include "base/message.hpp"
#include "mpi/algebra.hpp"
#include "mpi/strategies.hpp"
#include "solve/automatic/messages.hpp"

namespace lacuna::detail {
namespace {

void require_square_partitions(const OrientedMatrix& matrix) {
  PartitionPtr rows = matrix.rows();
  if (rows->total() != matrix.cols()->total())
    fail<ShapeError>("solve: the matrix is ", rows->total(), " x ", matrix.cols()->total(),
                     ", but must be square");
  join_partitions("solve", rows, matrix.cols());
}

DistributedPtr formed_as_oriented(const OrientedMatrix& given) {
  DistributedPtr matrix = given.is_transposed ? distributed_adjoint(given.stored()) : given.share->matrix;
  if (given.is_transposed == given.is_conjugated || !is_complex(matrix->dtype())) return matrix;
  return blockwise(*matrix, matrix->dtype(),
                   [](const SparsePtr& block) { return AnyExpression(Op::conj, {block}); });
}

class SolverAcrossRanks final : public DistributedInverse {
 public:
  SolverAcrossRanks(MethodChoice method, PreconditionerChoice preconditioner)
      : method_(std::move(method)), preconditioner_(std::move(preconditioner)) {}

  PartitionPtr rows() const override {
    if (!partition_) fail<ShapeError>("solve: this solver has no matrix yet; give it one with update()");
    return partition_;
  }
  PartitionPtr cols() const override { return rows(); }

  void update(const OrientedMatrix& given) override {
    require_square_partitions(given);
    Communicator& ranks = given.stored().communicator();
    SharedStrategy next;
    ranks.together([&] {
      check_choice(method_, preconditioner_);
      const DistributedPtr matrix = formed_as_oriented(given);
      if (ranks.size() == 1) return update_alone(matrix->own);
      const QueueLock lock(current_device());
      require_finite(matrix->own);
      require_finite(matrix->ghost);
      next = matrix->rows->total() == 0 ? SharedStrategy{{}, [] { return "The matrix is empty."; }}
                                        : set_up(matrix);
    });
    if (ranks.size() > 1) alone_.reset();
    strategy_ = std::move(next);
    partition_ = given.rows();
    dtype_ = given.stored().dtype();
    context_.emplace(Context::current());
  }

  int describe(Tree& tree, const DensePtr& operand) override {
    const AnyVector b(operand);
    if (alone_) return (alone_ * b).describe(tree);
    if (b.dtype() == dtype_) return solved(b).describe(tree);
    const AnyVector real_part = solved({Op::real, {b}});
    return (real_part + std::complex<double>(0, 1) * solved({Op::imag, {b}})).describe(tree);
  }

  SolveReport improve(const DistributedVectorState& guess, const DistributedVectorState& b) override {
    PartitionPtr partition = rows();
    join_partitions("improve", partition, guess.partition);
    join_partitions("improve", partition, b.partition);
    if (alone_) return detail::improve(*alone_, *guess.local, *b.local).front();
    AnyVector given(guess.local);
    if (!std::isfinite(DistributedInnerProduct(partition).reduced(ReduceOp::abs_max, given)))
      fail<Error>("improve: the guess has a NaN or an infinity");
    given = improved(given, AnyVector(b.local));
    return report_;
  }

  SolveReport report() const override { return alone_ ? last_report(*alone_) : report_; }
  std::string description() const override {
    return alone_ ? alone_->describe() : strategy_.describe ? strategy_.describe() : "It has no matrix yet.";
  }

 private:
  void update_alone(const SparsePtr& matrix) {
    const SystemMatrix system{{matrix->rows, matrix->cols}, [&] { return formed(matrix); }};
    if (alone_) return update_solver(*alone_, system);
    alone_ = make_solver(matrix->dtype(), system, method_, preconditioner_);
  }

  SharedStrategy set_up(const DistributedPtr& matrix) const {
    if (method_.make_krylov != nullptr)
      return shared_iteration(matrix, system_operator(matrix), method_, preconditioner_);
    return method_.factoring == Factoring::none && !method_.for_any_shape ? shared_automatic(matrix, method_)
                                                                          : solved_at_root(matrix, method_);
  }

  /// It works on copies, on the context that it was set up on.
  AnyVector improved(const AnyExpression& guess, const AnyExpression& right_side) {
    const ContextScope scope(*context_);
    const QueueLock lock(current_device());
    AnyVector x = AnyVector(dtype_, partition_->count()) = guess;
    const AnyVector b = unset_vector(dtype_, partition_->count()) = right_side;
    const double largest = DistributedInnerProduct(partition_).reduced(ReduceOp::abs_max, b);
    if (!std::isfinite(largest)) refuse_right_side();
    if (largest == 0) x = 0;
    report_ = largest == 0 ? SolveReport{"none, as b is 0", Outcome::converged, 0, 0, {0}}
                           : strategy_.improve(x, b);
    return x;
  }

  AnyVector solved(const AnyExpression& b) {
    const AnyVector x = improved(0.0, b);
    require_converged(report_, method_);
    return x;
  }

  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  PartitionPtr partition_;
  DType dtype_ = DType::f64;
  std::optional<Context> context_;
  OperatorPtr alone_;
  SharedStrategy strategy_;
  SolveReport report_;
};

class KeptInverse final : public DistributedMap {
 public:
  explicit KeptInverse(OrientedMatrix matrix) : matrix_(std::move(matrix)) {}

  PartitionPtr rows() const override {
    require_square_partitions(matrix_);
    return matrix_.rows();
  }
  PartitionPtr cols() const override { return rows(); }

  int describe(Tree& tree, const DensePtr& operand) override {
    const DistributedRows& stored = matrix_.stored();
    const int orientation = (matrix_.is_transposed ? 2 : 0) + (matrix_.is_conjugated ? 1 : 0);
    if (stored.communicator().size() == 1 && orientation == 0)
      return AnyExpression(Op::solve_system, {AnyVector(operand), stored.own}, automatic_solver())
          .describe(tree);
    // A solver that fails has used up its methods, so it isn't put back.
    std::shared_ptr<DistributedMap>& kept = matrix_.share->kept_solvers.at(orientation);
    std::shared_ptr<DistributedMap> solver = std::exchange(kept, nullptr);
    if (!solver) {
      const auto made = make_distributed_inverse({}, {});
      made->update(matrix_);
      solver = made;
    }
    const int result = solver->describe(tree, operand);
    kept = std::move(solver);
    return result;
  }

 private:
  OrientedMatrix matrix_;
};

}  // namespace

std::shared_ptr<DistributedInverse> make_distributed_inverse(const MethodChoice& method,
                                                             const PreconditionerChoice& preconditioner) {
  return std::make_shared<SolverAcrossRanks>(method, preconditioner);
}

std::shared_ptr<DistributedMap> inverse_map(const OrientedMatrix& matrix) {
  return std::make_shared<KeptInverse>(matrix);
}

}  // namespace lacuna::detail
