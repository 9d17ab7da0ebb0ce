// What stands behind a Solver: its checks, its context, and its errors.
#include "lacuna/solve/solver.hpp"

#include <ostream>

#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "solve/automatic/messages.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/direct/triangular.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {
namespace {

void require_square(const Extents& extents) {
  if (extents.rows != extents.cols)
    fail<ShapeError>("solve: the matrix is ", extents.rows, " x ", extents.cols,
                     ", but must be square; for other shapes, use least_squares(A, b)");
}

thread_local int solvers_entered = 0;

bool is_finite(const AnyVector& column) { return std::isfinite(reduced(ReduceOp::abs_max, column)); }

/// Substitution's rounding is harmless under any scaling, so only its range needs a check.
void require_finite_solution(const AnyVector& x, const AnyVector& b) {
  if (is_finite(x)) return;
  if (!is_finite(b)) refuse_right_side();
  throw SingularError(
      "solve: the solution is beyond the range of its type, so the triangular matrix is singular to working "
      "precision",
      0);
}

class SolverState final : public Operator {
 public:
  SolverState(DType type, MethodChoice method, PreconditionerChoice preconditioner)
      : Operator(type, 0, 0), method_(std::move(method)), preconditioner_(std::move(preconditioner)) {
    home = current_device().borrow(nullptr);
    has_adjoint = true;
    check_choice(method_, preconditioner_);
  }

  void update(const SystemMatrix& system) {
    if (!method_.for_any_shape) require_square(system.extents);
    const Visit visit(*this);
    current_device().require_not_capturing("set up a solver");
    const SparsePtr entries = entries_of(system);
    adjoint_.reset();
    ++*updates_;
    if (entries && entries->pattern->serial_number == pattern_number_ && strategy_->refresh(entries)) return;
    if (strategy_) strategy_->release_factors();
    strategy_ = set_up(system, entries);
    ++*set_ups_;
    pattern_number_ = entries ? entries->pattern->serial_number : 0;
    rows = system.extents.cols;
    cols = system.extents.rows;
    can_be_captured = strategy_->exact_inverse() != nullptr;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    const Visit visit(*this);
    solve_block(*strategy_, in, out);
  }

  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    const Visit visit(*this);
    if (cols == 0) return;
    if (!adjoint_) {
      current_device().require_not_capturing("set up a transposed solve on its first use");
      adjoint_ = strategy_->adjoint(preconditioner_);
    }
    if (Recording* capture = current_device().recording())
      capture->require([updates = updates_, then = updates_->load()] { return *updates == then; },
                       "a Solver was updated after its transpose was captured");
    solve_block(*adjoint_ ? **adjoint_ : *strategy_, in, out);
  }

  void solve_block(Strategy& strategy, const DensePtr& in, const DensePtr& out) {
    // Eight columns read an iteration's matrices an eighth as often, and more would mostly add memory.
    // Factors gain from any number.
    constexpr Index most_iterated = 8;
    constexpr Index most_elements = Index{1} << 25;
    for (Index first = 0, count = 0; first < in->cols; first += count) {
      const auto part = [&](const DensePtr& block) {
        return std::make_shared<DenseState>(part_of(*block, {0, block->rows, 1}, {first, count, 1}));
      };
      const bool has_factors = strategy.factors();
      count = lesser(has_factors ? greater<Index>(most_elements / (rows + 1), 1) : most_iterated,
                     in->cols - first);
      std::optional<SolveReport> shared;
      if (count > 1 && in->dtype == dtype && rows > 0)
        shared = has_factors ? strategy.solve_all(part(in), part(out))
                             : strategy.solve_together(part(in), part(out));
      if (shared && has_factors) {
        report_ = *shared;
        continue;
      }
      if (!shared && !has_factors) count = 1;
      apply_by_columns(dtype, *part(in), *part(out),
                       [&](const DensePtr& b, const DensePtr& x) { solve_column(strategy, b, x, shared); });
    }
  }

  /// Starts from 0, or from what was found for several columns together.
  void solve_column(Strategy& strategy, const DensePtr& in, const DensePtr& out,
                    const std::optional<SolveReport>& shared) {
    if (const OperatorPtr inverse = strategy.exact_inverse()) {
      report_ = {"substitution", Outcome::converged, 0, std::numeric_limits<double>::quiet_NaN(), {}};
      inverse->apply(in, out);
      if (Recording* capture = current_device().recording()) {
        capture->require([set_up = set_ups_, then = set_ups_->load()] { return *set_up == then; },
                         "a Solver was updated with another pattern");
        if (solvers_entered == 1) report_overflow_later(out);
      } else if (solvers_entered == 1) {  // A solver that this one serves makes its own checks.
        require_finite_solution(AnyVector(out), AnyVector(in));
      }
      return;
    }
    AnyVector x(out);
    if (!shared) x = 0;
    has_failed = true;
    improve_in_place(strategy, x, AnyVector(in));
    if (shared) {
      report_.iterations += shared->iterations;
      report_.history.insert(report_.history.begin(), shared->history.begin(), shared->history.end() - 1);
    }
    has_failed = !report_.converged();
    require_converged(report_, method_);
  }

  /// It works on copies, which are contiguous and on its own queue.
  SolveReport improve(AnyVector& guess, const AnyVector& right) {
    const Visit visit(*this);
    AnyVector x(dtype, rows);
    AnyVector b(dtype, cols);
    x = guess;
    b = right;
    if (!is_finite(x)) fail<Error>("improve: the guess has a NaN or an infinity");
    improve_in_place(*strategy_, x, b);
    guess = x;
    return report_;
  }

  std::string describe() const override {
    const std::scoped_lock lock(mutex_);
    return strategy_->describe();
  }

  double log_determinant() {
    const Visit visit(*this);
    return rows > 0 ? strategy_->log_determinant() : 0;
  }

  SolveReport report() const {
    const std::scoped_lock lock(mutex_);
    return report_;
  }

  std::atomic<bool> has_failed = false;  // In its last solve.

 private:
  void improve_in_place(Strategy& strategy, AnyVector& x, const AnyVector& b) {
    const double largest = reduced(ReduceOp::abs_max, b);
    if (!std::isfinite(largest)) refuse_right_side();
    if (largest == 0) x = 0;
    report_ =
        largest == 0 ? SolveReport{"none, as b is 0", Outcome::converged, 0, 0, {0}} : strategy.improve(x, b);
  }

  /// One thread at a time works in a solver, on the context that it was made on.
  class Visit {
   public:
    explicit Visit(SolverState& solver)
        : queue_lock_(queues(solver)), lock_(solver.mutex_), scope_(solver.context_) {
      ++solvers_entered;
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --solvers_entered; }

   private:
    static QueueSet queues(const SolverState& solver) {
      QueueSet all(current_device());
      if (&current_device() != &solver.home->device())
        current_device().require_not_capturing("use a solver of another context");
      all.add(solver.home);
      return all;
    }

    QueueLock queue_lock_;
    std::scoped_lock<std::recursive_mutex> lock_;
    ContextScope scope_;
  };

  bool is_iterative() const { return method_.make_krylov != nullptr; }
  bool is_automatic() const { return !is_iterative() && method_.factoring == Factoring::none; }

  /// Null if the system's product will do.
  SparsePtr entries_of(const SystemMatrix& system) const {
    if (method_.for_any_shape) return nullptr;
    if (is_automatic() && !system.entries) return nullptr;
    const bool needs_entries = !is_iterative() || (preconditioner_.build && preconditioner_.needs_entries);
    if (needs_entries && !system.entries)
      fail<Error>(
          "solver: this method or preconditioner needs the matrix's entries, which an operator doesn't have");
    return needs_entries || !system.product ? system.entries() : nullptr;
  }

  StrategyPtr set_up(const SystemMatrix& system, const SparsePtr& entries) const {
    if (method_.for_any_shape) return method_.for_any_shape(dtype, system);
    if (is_automatic())
      return entries ? automatic_strategy(entries, method_.is_repeatable)
                     : automatic_strategy(dtype, system.product);
    if (!is_iterative()) return direct_strategy(entries, {method_.factoring, method_.is_repeatable});
    if (!entries || (preconditioner_.build && !preconditioner_.ignores_order))
      return iterating(system, entries);
    return in_best_order(entries, [&](const SparsePtr& ordered) { return iterating(system, ordered); });
  }

  StrategyPtr iterating(const SystemMatrix& system, const SparsePtr& entries) const {
    const OperatorPtr inverse = preconditioner_.build ? preconditioner_.build(entries) : nullptr;
    if (inverse && inverse->rows != system.extents.rows)
      fail<ShapeError>("solver: the matrix has ", system.extents.rows, " rows, but the preconditioner ",
                       inverse->rows);
    return iterative_strategy(
        method_,
        {dtype, entries ? matrix_operator(entries, "a copy of the matrix", std::identity()) : system.product,
         inverse});
  }

  Context context_ = Context::current();
  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  mutable std::recursive_mutex mutex_;
  StrategyPtr strategy_;
  std::shared_ptr<std::atomic<Index>> set_ups_ = std::make_shared<std::atomic<Index>>(0);
  std::shared_ptr<std::atomic<Index>> updates_ = std::make_shared<std::atomic<Index>>(0);
  std::optional<StrategyPtr> adjoint_;  // Made on its first use.
  Index pattern_number_ = 0;            // Of the entries that the strategy was set up for, if any.
  SolveReport report_;
};

/// What solve(A, b) set up, until the matrix changes or memory is short.
class KeptSolver final : public Cache {
 public:
  KeptSolver(std::shared_ptr<SolverState> solver, Index version) : version_(version) {
    held_.offer(std::move(solver));
  }

  /// One that failed has used up its methods.
  std::shared_ptr<SolverState> for_version(Index version) const {
    auto solver = held_.get<SolverState>();
    return solver && version == version_ && !solver->has_failed ? solver : nullptr;
  }
  void evict() const override { held_.drop_all(); }

 private:
  CachesByType held_;
  Index version_;
};

std::shared_ptr<SolverState> solver_sharing(const SparseState& matrix) {
  // It doesn't hold the matrix's history, which may hold it.
  const SparsePtr shared = make_sparse(matrix.pattern, std::make_shared<DenseState>(*matrix.values));
  auto solver = std::make_shared<SolverState>(matrix.dtype(), MethodChoice{}, PreconditionerChoice{});
  solver->update({{matrix.rows, matrix.cols}, [=] { return SparsePtr(shared); }});
  return solver;
}

}  // namespace

OperatorPtr make_solver(DType dtype, const SystemMatrix& matrix, const MethodChoice& method,
                        const PreconditionerChoice& preconditioner) {
  auto solver = std::make_shared<SolverState>(dtype, method, preconditioner);
  solver->update(matrix);
  return solver;
}

OperatorPtr empty_solver(DType dtype) {
  return make_solver(dtype, {{0, 0}, [=] { return sparse_zero(current_device(), dtype, 0, 0); }}, {}, {});
}

OperatorPtr solver_kept_with(const SparsePtr& matrix) {
  Device& device = current_device();
  MatrixHistory* history = matrix->history.get();
  // Nothing tells when a wrapped matrix's values change.
  if (history == nullptr || matrix->is_view || &matrix->pattern->device() != &device)
    return solver_sharing(*matrix);
  std::unique_lock lock(history->mutex);
  const Index version = history->version;
  const bool can_keep = !history->changes_unseen;
  auto kept = std::static_pointer_cast<KeptSolver>(std::exchange(history->last_solver, nullptr));
  lock.unlock();
  std::shared_ptr<SolverState> solver = kept && can_keep ? kept->for_version(version) : nullptr;
  if (!solver) {
    kept.reset();
    solver = solver_sharing(*matrix);
    if (!can_keep) return solver;
    kept = std::make_shared<KeptSolver>(solver, version);
    device.add_cache(kept);
  }
  lock.lock();
  history->last_solver = std::move(kept);
  return solver;
}

void update_solver(Operator& solver, const SystemMatrix& matrix) {
  static_cast<SolverState&>(solver).update(matrix);
}

double log_determinant(Operator& solver) { return static_cast<SolverState&>(solver).log_determinant(); }

SolveReport last_report(Operator& solver) { return static_cast<SolverState&>(solver).report(); }

std::vector<SolveReport> improve(Operator& solver, const DenseState& x, const DenseState& b) {
  if (x.rows != solver.rows || b.rows != solver.cols || (x.cols != b.cols && x.rows > 0)) {
    fail<ShapeError>("improve: the matrix has ", solver.cols, " rows and ", solver.rows,
                     " columns, the guess is ", x.rows, " x ", x.cols, " and the right-hand side ", b.rows,
                     " x ", b.cols);
  }
  if (x.rows == 0) return std::vector<SolveReport>(static_cast<std::size_t>(b.cols));
  // The guess changes only once every column has been through.
  const DensePtr result = dense_shape(x.dtype, 0, 0, Layout::col_major);
  const auto guess = std::make_shared<DenseState>(x);
  assign_to(result, {Kind::matrix, guess});
  std::vector<SolveReport> reports;
  for (Index j = 0; j < x.cols; ++j) {
    AnyVector column(dense_part(*result, all, j));
    reports.push_back(static_cast<SolverState&>(solver).improve(column, AnyVector(dense_part(b, all, j))));
  }
  assign_to(guess, {Kind::matrix, result});
  return reports;
}

std::ostream& print_solver(std::ostream& out, const Operator& solver) {
  return out << solver.describe() << '\n';
}

OperatorPtr preconditioner_operator(const SystemMatrix& matrix, DType dtype,
                                    const PreconditionerChoice& kind) {
  require_square(matrix.extents);
  current_device().require_not_capturing("set up a preconditioner");
  if (!kind.build) return matrix_operator(sparse_identity(dtype, matrix.extents.rows), "no preconditioner");
  if (!matrix.entries)
    fail<Error>("preconditioner: this needs the matrix's entries, which an operator doesn't have");
  return kind.build(matrix.entries());
}

PreconditionerChoice given_preconditioner(const SystemMatrix& inverse) {
  require_square(inverse.extents);
  const OperatorPtr given =
      inverse.product ? inverse.product : matrix_operator(inverse.entries(), "your matrix");
  return {[=](const SparsePtr& /*entries*/) { return OperatorPtr(given); }, false};
}

}  // namespace lacuna::detail
