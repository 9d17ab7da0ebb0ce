// What stands behind a Solver: its checks, its context, and its errors.
#include "lacuna/solve/solver.hpp"

#include "core/message.hpp"
#include "data/dense.hpp"
#include "solve/strategy.hpp"

namespace lacuna::detail {
namespace {

void require_square(const Extents& extents) {
  if (extents.rows != extents.cols)
    fail<ShapeError>("solve: the matrix is ", extents.rows, " x ", extents.cols,
                     ", but must be square; for least squares, solve with adjoint(A) * A");
}

void check_options(const IterationOptions& options) {
  if (!(options.rtol.value_or(0) >= 0 && options.atol >= 0 && options.max_iterations.value_or(0) >= 0 &&
        options.restart >= 1))
    fail<Error>("solver: rtol, atol and max_iterations must be at least 0, and restart at least 1");
}

const char* advice_for(Outcome outcome) {
  switch (outcome) {
    case Outcome::iteration_limit:
      return "reached its limit. Try a stronger preconditioner such as ilu0(), a larger max_iterations, or "
             "lu()";
    case Outcome::stagnation:
      return "stopped gaining. The matrix may be singular, or rtol too small for this precision. Try a "
             "stronger preconditioner, a longer restart, or lu()";
    case Outcome::breakdown:
      return "broke down. The matrix or preconditioner may not suit it, or not be finite. Try gmres() or "
             "lu()";
    default:
      return "was stopped by its callback. improve() keeps what was reached";
  }
}

class SolverState final : public Operator {
 public:
  SolverState(DType type, MethodChoice method, PreconditionerChoice preconditioner)
      : Operator(type, 0), method_(std::move(method)), preconditioner_(std::move(preconditioner)) {
    home = current_device().borrow(nullptr);
    check_options(method_.options);
    if (preconditioner_.build && !is_iterative())
      fail<Error>("solver: only cg(), minres(), bicgstab() and gmres() take a preconditioner");
  }

  void update(const SystemMatrix& system) {
    require_square(system.extents);
    const Visit visit(*this);
    strategy_ = set_up(system);
    size = system.extents.rows;
    can_be_captured = strategy_->exact_inverse() != nullptr;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    const Visit visit(*this);
    if (const OperatorPtr inverse = strategy_->exact_inverse()) {
      report_ = {"substitution", Outcome::converged, 0, std::numeric_limits<double>::quiet_NaN(), {}};
      return inverse->apply(in, out);
    }
    Column x(out);
    x = 0;
    const SolveReport report = improve(x, Column(in));
    if (report.converged()) return;
    throw ConvergenceError(text("solve: after ", report.iterations, " iterations the relative residual is ",
                                report.residual, ", and ", report.method, " ", advice_for(report.outcome)),
                           report.residual);
  }

  /// It works on copies, which are contiguous and on its own queue.
  SolveReport improve(Column& guess, const Column& right) {
    const Visit visit(*this);
    Column x(dtype, size);
    Column b(dtype, size);
    x = guess;
    b = right;
    const auto is_finite = [](const Column& column) {
      return std::isfinite(reduced(ReduceOp::abs_max, column));
    };
    if (!is_finite(b)) fail<Error>("solve: the right-hand side has a NaN or an infinity");
    if (!is_finite(x)) fail<Error>("improve: the guess has a NaN or an infinity");
    if (norm_of(b) == 0) {
      x = 0;
      report_ = {"none, as b is 0", Outcome::converged, 0, 0, {0}};
    } else {
      report_ = strategy_->improve(x, b);
    }
    guess = x;
    return report_;
  }

  std::string describe() const override {
    const std::scoped_lock lock(mutex_);
    return strategy_->describe();
  }

  SolveReport report() const {
    const std::scoped_lock lock(mutex_);
    return report_;
  }

 private:
  /// One thread at a time works in a solver, on the context that it was made on.
  class Visit {
   public:
    explicit Visit(SolverState& solver)
        : access_(participants(solver)), lock_(solver.mutex_), scope_(solver.context_) {}

   private:
    static Participants participants(const SolverState& solver) {
      Participants all(current_device());
      if (&current_device() != &solver.home->device())
        current_device().require_not_capturing("use a solver of another context");
      all.add(solver.home);
      return all;
    }

    Access access_;
    std::scoped_lock<std::recursive_mutex> lock_;
    ContextScope scope_;
  };

  bool is_iterative() const { return method_.kind >= MethodKind::cg && method_.kind <= MethodKind::gmres; }

  StrategyPtr set_up(const SystemMatrix& system) const {
    current_device().require_not_capturing("set up a solver");
    if (method_.kind == MethodKind::automatic && !system.entries)
      return iterative_strategy({MethodKind::gmres}, dtype, system.product, nullptr);
    const bool needs_entries = !is_iterative() || (preconditioner_.build && preconditioner_.needs_entries);
    if (needs_entries && !system.entries)
      fail<Error>(
          "solver: this method or preconditioner needs the matrix's entries, which an operator doesn't have");
    const SparsePtr entries = needs_entries || !system.product ? system.entries() : nullptr;
    if (method_.kind == MethodKind::automatic) return automatic_strategy(entries);
    if (!is_iterative()) return direct_strategy(method_.kind, entries);
    const OperatorPtr inverse = preconditioner_.build ? preconditioner_.build(entries) : nullptr;
    if (inverse && inverse->size != system.extents.rows)
      fail<ShapeError>("solver: the matrix has ", system.extents.rows, " rows, but the preconditioner ",
                       inverse->size);
    return iterative_strategy(
        method_, dtype, entries ? matrix_operator(entries, "a copy of the matrix") : system.product, inverse);
  }

  Context context_ = Context::current();
  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  mutable std::recursive_mutex mutex_;
  StrategyPtr strategy_;
  SolveReport report_;
};

}  // namespace

OperatorPtr make_solver(DType dtype, const SystemMatrix& matrix, const MethodChoice& method,
                        const PreconditionerChoice& preconditioner) {
  auto solver = std::make_shared<SolverState>(dtype, method, preconditioner);
  solver->update(matrix);
  return solver;
}

OperatorPtr solver_for_one_use(const SparsePtr& matrix) {
  return make_solver(matrix->dtype(), {{matrix->rows, matrix->cols}, [=] { return matrix; }}, {}, {});
}

void update_solver(Operator& solver, const SystemMatrix& matrix) {
  static_cast<SolverState&>(solver).update(matrix);
}

SolveReport last_report(Operator& solver) { return static_cast<SolverState&>(solver).report(); }

std::vector<SolveReport> improve(Operator& solver, const DenseState& x, const DenseState& b) {
  if (x.rows != solver.size || b.rows != solver.size || (x.cols != b.cols && x.rows > 0)) {
    fail<ShapeError>("improve: the matrix has ", solver.size, " rows, the guess is ", x.rows, " x ", x.cols,
                     " and the right-hand side ", b.rows, " x ", b.cols);
  }
  if (x.rows == 0) return std::vector<SolveReport>(static_cast<std::size_t>(b.cols));
  // The guess changes only once every column has been through.
  const DensePtr result = dense_shape(x.dtype, 0, 0, Layout::col_major);
  const auto copy = [](const DensePtr& to, const DensePtr& from) {
    Tree tree;
    tree.leaf(Kind::matrix, from->dtype, from);
    evaluate(tree, to);
  };
  const auto guess = std::make_shared<DenseState>(x);
  copy(result, guess);
  std::vector<SolveReport> reports;
  for (Index j = 0; j < x.cols; ++j) {
    Column column(dense_part(*result, all, j));
    reports.push_back(static_cast<SolverState&>(solver).improve(column, Column(dense_part(b, all, j))));
  }
  copy(guess, result);
  return reports;
}

PreconditionerChoice given_preconditioner(const SystemMatrix& inverse) {
  require_square(inverse.extents);
  const OperatorPtr given =
      inverse.product ? inverse.product : matrix_operator(inverse.entries(), "your matrix");
  return {[=](const SparsePtr& /*entries*/) { return OperatorPtr(given); }, false};
}

}  // namespace lacuna::detail
