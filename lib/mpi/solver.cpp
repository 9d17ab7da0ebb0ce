// What stands behind a DistributedSolver, and behind solve(A, b). One rank uses the ordinary solver.
#include "lacuna/mpi/solver.hpp"

#include "base/message.hpp"
#include "mpi/algebra.hpp"
#include "mpi/system.hpp"
#include "solve/automatic/choice.hpp"
#include "solve/automatic/messages.hpp"
#include "solve/automatic/solver.hpp"
#include "solve/system/properties.hpp"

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
  return with_blocks(*matrix, {formed(conj(matrix->own)), formed(conj(matrix->ghost))});
}

/// Any one rank may have a callback, and stop or throw in it.
MethodChoice with_callback_on_all_ranks(MethodChoice method, const std::shared_ptr<Communicator>& ranks) {
  if (auto& callback = method.options.callback; ranks->holds_anywhere(static_cast<bool>(callback))) {
    callback = [ranks, own = callback](const Progress& progress) {
      bool stops = false;
      ranks->together([&] { stops = ranks->holds_anywhere(own && !own(progress)); });
      return !stops;
    };
  }
  return method;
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
    ranks.together([&] {
      check_choice(method_, preconditioner_);
      const DistributedPtr matrix = formed_as_oriented(given);
      ranks.size() == 1 ? update_alone(matrix->own) : update_across(matrix);
    });
    partition_ = given.rows();
    dtype_ = given.stored().dtype();
  }

  int describe(Tree& tree, const DensePtr& operand) override {
    return solution(AnyVector(operand), false).describe(tree);
  }

  int describe_transposed(Tree& tree, const DensePtr& operand, bool conjugates) override {
    const AnyVector b(operand);
    if (conjugates || !is_complex(dtype_)) return solution(b, true).describe(tree);
    return conj(solution(conj(b), true)).describe(tree);
  }

  SolveReport improve(const DistributedVectorState& guess, const DistributedVectorState& b) override {
    PartitionPtr partition = rows();
    join_partitions("improve", partition, guess.partition);
    join_partitions("improve", partition, b.partition);
    if (alone_) return detail::improve(*alone_, *guess.local, *b.local).front();
    AnyVector given(guess.local);
    if (!std::isfinite(DistributedInnerProduct(partition).reduced(ReduceOp::abs_max, given)))
      fail<Error>("improve: the guess has a NaN or an infinity");
    given = improved(given, AnyVector(b.local), false);
    return report_;
  }

  SolveReport report() const override { return alone_ ? last_report(*alone_) : report_; }
  std::string description() const override {
    return alone_       ? alone_->describe()
           : strategy_  ? strategy_->describe()
           : partition_ ? "The matrix is empty."
                        : "It has no matrix yet.";
  }

 private:
  void update_alone(const SparsePtr& matrix) {
    const SystemMatrix system{{matrix->rows, matrix->cols}, [&] { return formed(matrix); }};
    if (alone_) return update_solver(*alone_, system);
    alone_ = make_solver(matrix->dtype(), system, method_, preconditioner_);
  }

  void update_across(const DistributedPtr& matrix) {
    const QueueLock lock(current_device());
    // All ranks must drop the adjoint, or none.
    matrix->communicator().together([&] {
      require_finite(matrix->own);
      require_finite(matrix->ghost);
    });
    adjoint_.reset();
    const bool may_keep = strategy_ && partition_->communicator == matrix->rows->communicator;
    const SystemPtr same_pattern = may_keep ? on_patterns_of(*system_, *matrix) : nullptr;
    const SystemPtr system = same_pattern ? same_pattern : distributed_system(matrix);
    if (!same_pattern || !strategy_->refresh(system)) {
      if (strategy_) strategy_->release_factors();
      const MethodChoice method = with_callback_on_all_ranks(method_, matrix->rows->communicator);
      StrategyPtr next;
      // No rank gives up the old set-up until all have the new one.
      system->together([&] {
        if (system->total_rows() > 0)
          next = set_up_strategy(
              {matrix->dtype(), {{system->rows(), system->rows()}}, system, method, preconditioner_});
      });
      strategy_ = std::move(next);
    }
    system_ = system;
    alone_.reset();
    context_.emplace(Context::current());
  }

  Strategy& adjoint_strategy() {
    if (!adjoint_) {
      StrategyPtr made;
      system_->together([&] { made = strategy_->adjoint(preconditioner_); });
      adjoint_ = std::move(made);
    }
    return adjoint_.value() ? *adjoint_.value() : *strategy_;
  }

  /// It works on copies, on the context that it was set up on.
  AnyVector improved(const AnyExpression& guess, const AnyExpression& right_side, bool is_adjoint) {
    const ContextScope scope(*context_);
    const QueueLock lock(current_device());
    AnyVector x = AnyVector(dtype_, partition_->count()) = guess;
    const AnyVector b = unset_vector(dtype_, partition_->count()) = right_side;
    report_ = strategy_
                  ? improve_checked(is_adjoint ? adjoint_strategy() : *strategy_, *system_->inner(), x, b)
                  : SolveReport{};
    return x;
  }

  /// A real solver takes the two parts of a complex right-hand side in turn.
  AnyExpression solution(const AnyExpression& b, bool is_adjoint) {
    if (alone_) return (is_adjoint ? adjoint(alone_) : AnyExpression(alone_)) * b;
    if (b.dtype() != dtype_) {
      const AnyExpression real_part = solution(real(b), is_adjoint);
      return real_part + std::complex<double>(0, 1) * solution(imag(b), is_adjoint);
    }
    AnyExpression x = improved(0.0, b, is_adjoint);
    require_converged(report_, method_);
    return x;
  }

  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  PartitionPtr partition_;
  DType dtype_ = DType::f64;
  std::optional<Context> context_;
  OperatorPtr alone_;  // Takes the place of what follows on one rank.
  SystemPtr system_;
  StrategyPtr strategy_;                // Null for an empty matrix.
  std::optional<StrategyPtr> adjoint_;  // Made on its first use.
  SolveReport report_;
};

class TransposedInverse final : public DistributedMap {
 public:
  TransposedInverse(std::shared_ptr<DistributedInverse> inverse, bool conjugates)
      : inverse_(std::move(inverse)), conjugates_(conjugates) {}

  PartitionPtr rows() const override { return inverse_->cols(); }
  PartitionPtr cols() const override { return inverse_->rows(); }
  int describe(Tree& tree, const DensePtr& operand) override {
    return inverse_->describe_transposed(tree, operand, conjugates_);
  }

 private:
  std::shared_ptr<DistributedInverse> inverse_;
  bool conjugates_;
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

std::shared_ptr<DistributedMap> transposed_map(std::shared_ptr<DistributedInverse> inverse, bool conjugates) {
  return std::make_shared<TransposedInverse>(std::move(inverse), conjugates);
}

std::shared_ptr<DistributedMap> inverse_map(const OrientedMatrix& matrix) {
  return std::make_shared<KeptInverse>(matrix);
}

}  // namespace lacuna::detail
