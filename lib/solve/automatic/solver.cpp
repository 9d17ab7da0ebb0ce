// What stands behind a Solver: a strategy, its updates, and the checks around each solve.
#include "solve/automatic/solver.hpp"

#include <ostream>

#include "device/rehearsal.hpp"
#include "solve/automatic/choice.hpp"
#include "solve/automatic/columns.hpp"
#include "solve/automatic/messages.hpp"
#include "solve/automatic/solver_lock.hpp"
#include "solve/direct/overflow.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/set_up.hpp"

namespace lacuna::detail {
namespace {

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

class SolverState final : public Operator, public std::enable_shared_from_this<SolverState> {
 public:
  SolverState(DType type, MethodChoice method, PreconditionerChoice preconditioner)
      : Operator(type, 0, 0), method_(std::move(method)), preconditioner_(std::move(preconditioner)) {
    home = current_device().borrow(nullptr);
    has_adjoint = true;
    check_choice(method_, preconditioner_);
  }

  void update(const SystemMatrix& matrix_now) {
    const SetUp set_up(matrix_now,
                       method_.descriptor->takes_any_shape ? Origin::Of::least_squares : Origin::Of::inverse);
    if (set_up.origin) set_up.origin->damp = method_.descriptor->damp;
    renew(set_up.matrix);
    const std::scoped_lock held(*mutex_);
    set_up.mark(*this);
    uses = set_up.matrix.product;
    pinned_.reset();
  }

  OperatorPtr pinned() override {
    const std::scoped_lock held(*mutex_);
    if (OperatorPtr known = pinned_.lock()) return known;
    const auto copy = std::make_shared<SolverState>(dtype, method_, preconditioner_);
    std::tie(copy->rows, copy->cols, copy->home, copy->origin, copy->sources, copy->uses) =
        std::tie(rows, cols, home, origin, sources, uses);
    std::tie(copy->context_, copy->mutex_, copy->strategy_, copy->adjoint_, copy->report_) =
        std::tie(context_, mutex_, strategy_, adjoint_, report_);
    copy->owner_ = shared_from_this();
    pinned_ = copy;
    return copy;
  }

  void renew(const SystemMatrix& given) {
    if (!method_.descriptor->takes_any_shape) require_square(given.extents);
    const SolverLock held = lock();
    current_device().require_not_capturing("set up a solver");
    const SparsePtr entries = entries_of(given);
    adjoint_ = std::make_shared<std::optional<StrategyPtr>>();
    ++*updates_;
    const bool is_own = strategy_.use_count() == 1;
    if (is_own && entries && entries->pattern->serial_number == pattern_number_ &&
        strategy_->refresh(local_system(entries)))
      return;
    if (is_own) strategy_->release_factors();
    strategy_ = set_up_strategy({dtype, given, local_system(entries), method_, preconditioner_});
    ++*set_ups_;
    pattern_number_ = entries ? entries->pattern->serial_number : 0;
    rows = given.extents.cols;
    cols = given.extents.rows;
    can_be_captured = strategy_->exact_inverse() != nullptr;
    loops_when_captured = rows > 0 && strategy_->can_be_recorded();
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    const SolverLock held = lock();
    if (loops_when_captured && current_device().recording() != nullptr) return record_solves(*in, *out);
    // A recorded loop wouldn't wait for these, as the checks of a plain solve do.
    std::optional<Rehearsal::Pause> pause;
    if (can_be_captured || loops_when_captured) pause.emplace();
    solve_block(*strategy_, in, out);
    pause.reset();
    if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && strategy_->has_needed_host())
      rehearsal->note_host_work();
  }

  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    const SolverLock held = lock();
    if (cols == 0) return;
    if (!*adjoint_) {
      current_device().require_not_capturing("set up a transposed solve on its first use");
      *adjoint_ = strategy_->adjoint(preconditioner_);
    }
    if (Recording* capture = current_device().recording())
      capture->require([updates = updates_, then = updates_->load()] { return *updates == then; },
                       "a Solver was updated after its transpose was captured");
    solve_block(**adjoint_ ? ***adjoint_ : *strategy_, in, out);
  }

  void solve_block(Strategy& strategy, const DensePtr& in, const DensePtr& out) {
    solve_in_groups(strategy, dtype, in, out, *report_,
                    [&](const DensePtr& b, const DensePtr& x, const auto& shared) {
                      solve_column(strategy, b, x, shared);
                    });
  }

  /// Starts from 0, or from what was found for several columns together.
  void solve_column(Strategy& strategy, const DensePtr& in, const DensePtr& out,
                    const std::optional<SolveReport>& shared) {
    if (const OperatorPtr inverse = strategy.exact_inverse()) {
      *report_ = {"substitution", Outcome::converged, 0, std::numeric_limits<double>::quiet_NaN(), {}};
      inverse->apply(in, out);
      if (Recording* capture = current_device().recording()) {
        require_same_set_up(*capture);
        if (SolverLock::is_outermost()) report_overflow_later(out);
      } else if (SolverLock::is_outermost()) {  // A solver that this one serves makes its own checks.
        require_finite_solution(AnyVector(out), AnyVector(in));
      }
      return;
    }
    AnyVector x(out);
    if (!shared) x = 0;
    has_failed = true;
    *report_ = improve_checked(strategy, InnerProduct(), x, AnyVector(in));
    if (shared) {
      report_->iterations += shared->iterations;
      report_->history.insert(report_->history.begin(), shared->history.begin(), shared->history.end() - 1);
    }
    has_failed = !report_->converged();
    require_converged(*report_, method_);
  }

  /// It works on copies, which are contiguous and on its own queue.
  SolveReport improve(AnyVector& guess, const AnyVector& right) {
    const SolverLock held = lock();
    AnyVector x(dtype, rows);
    AnyVector b(dtype, cols);
    x = guess;
    b = right;
    if (!is_finite(x)) fail<Error>("improve: the guess has a NaN or an infinity");
    *report_ = improve_checked(*strategy_, InnerProduct(), x, b);
    guess = x;
    return *report_;
  }

  /// A fit keeps the part of its guess that lies in the null space, so a random change to the guess shows
  /// one.
  bool forgets_guess(const AnyVector& answer, const AnyVector& right) {
    if (!method_.descriptor->takes_any_shape) return true;
    const double size = greater(reduced(ReduceOp::abs_max, answer), 1e-30);
    AnyVector other(dtype, rows);
    other = answer + size * AnyExpression(Op::generated_vector, {},
                                          Generator{Generator::Of::normal, {rows, 1}, 5}, real_of(dtype));
    const SolveReport before = report();
    improve(other, right);
    const SolverLock held = lock();
    *report_ = before;
    return norm_of(other - answer) <= 1e-3 * size;
  }

  std::string describe() const override {
    const std::scoped_lock held(*mutex_);
    return strategy_->describe();
  }

  double log_determinant() {
    const SolverLock held = lock();
    return rows > 0 ? strategy_->log_determinant() : 0;
  }

  Inertia inertia() {
    const SolverLock held = lock();
    return rows > 0 ? strategy_->inertia() : Inertia{};
  }

  SolveReport report() const {
    const std::scoped_lock held(*mutex_);
    return *report_;
  }

  const MethodChoice& method() const { return method_; }

  std::atomic<bool> has_failed = false;  // In its last solve.

 private:
  void require_same_set_up(Recording& capture) const {
    capture.require([set_up = set_ups_, then = set_ups_->load()] { return *set_up == then; },
                    "a Solver was updated with another pattern, or had to be set up anew");
  }

  void record_solves(const DenseState& in, const DenseState& out) {
    require_same_set_up(*current_device().recording());
    const ConvergenceError error(text("solve: in a graph or a loop, ", method_.descriptor->name,
                                      " didn't reach its tolerance, or the right-hand side wasn't finite; a "
                                      "solve outside them tells more"),
                                 std::numeric_limits<double>::quiet_NaN());
    apply_by_columns(dtype, in, out, [&](const DensePtr& b, const DensePtr& solution) {
      AnyVector x(solution);
      report_later_unless_finite(AnyScalar(1 / strategy_->record(x, AnyVector(b))).state(),
                                 std::make_exception_ptr(error));
    });
  }

  SolverLock lock() { return {home, mutex_, context_}; }

  /// Null if the method doesn't need them.
  SparsePtr entries_of(const SystemMatrix& given) const {
    const EntryUse use = preconditioner_.build && preconditioner_.needs_entries ? EntryUse::always
                                                                                : method_.descriptor->entries;
    if (use == EntryUse::always && !given.entries)
      fail<Error>(
          "solver: this method or preconditioner needs the matrix's entries, which an operator doesn't have");
    const bool copies = use == EntryUse::without_product ? !given.product : use != EntryUse::never;
    return copies && given.entries ? given.entries() : nullptr;
  }

  Context context_ = Context::current();
  MethodChoice method_;
  PreconditionerChoice preconditioner_;
  WorkspaceMutex mutex_ = std::make_shared<std::recursive_mutex>();
  std::shared_ptr<const SolverState> owner_;  // Of a pinned copy's strategy, which may refer to it.
  std::weak_ptr<Operator> pinned_;
  std::shared_ptr<Strategy> strategy_;
  std::shared_ptr<std::atomic<Index>> set_ups_ = std::make_shared<std::atomic<Index>>(0);
  std::shared_ptr<std::atomic<Index>> updates_ = std::make_shared<std::atomic<Index>>(0);
  std::shared_ptr<std::optional<StrategyPtr>> adjoint_;  // Made on its first use.
  Index pattern_number_ = 0;  // Of the entries that the strategy was set up for, if any.
  std::shared_ptr<SolveReport> report_ = std::make_shared<SolveReport>();
};

}  // namespace

double absolute_tolerance_of(const Operator& given) {
  const auto* solver = dynamic_cast<const SolverState*>(&given);
  return solver != nullptr ? solver->method().options.atol : 0;
}

OperatorPtr make_solver(DType dtype, const SystemMatrix& matrix, const MethodChoice& method,
                        const PreconditionerChoice& preconditioner) {
  auto solver = std::make_shared<SolverState>(dtype, method, preconditioner);
  solver->update(matrix);
  return solver;
}

OperatorPtr empty_solver(DType dtype) {
  return make_solver(dtype, {{0, 0}, [=] { return sparse_zero(current_device(), dtype, 0, 0); }}, {}, {});
}

bool has_failed(const Operator& solver) { return static_cast<const SolverState&>(solver).has_failed; }

SolveReport improve_checked(Strategy& strategy, const InnerProduct& inner, AnyVector& x, const AnyVector& b) {
  const double largest = inner.reduced(ReduceOp::abs_max, b);
  if (!std::isfinite(largest)) refuse_right_side();
  if (largest > 0) return strategy.improve(x, b);
  x = 0;
  return {"none, as b is 0", Outcome::converged, 0, 0, {0}};
}

void update_solver(Operator& solver, const SystemMatrix& matrix) {
  static_cast<SolverState&>(solver).update(matrix);
}

double log_determinant(Operator& solver) {
  Observer* observer = active_observer();
  const Observing unobserved;
  if (observer != nullptr) observer->note_determinant(solver, nullptr);
  return static_cast<SolverState&>(solver).log_determinant();
}

DensePtr log_determinant_on_device(Operator& solver) {
  Observer* observer = active_observer();
  const Observing unobserved;
  DensePtr result = dense_filled(DType::f64, 1, 1, Layout::row_major, log_determinant(solver));
  if (observer != nullptr) observer->note_determinant(solver, result);
  return result;
}

Inertia inertia(Operator& solver) {
  const Observing unobserved;
  return static_cast<SolverState&>(solver).inertia();
}

SolveReport last_report(Operator& solver) { return static_cast<SolverState&>(solver).report(); }

std::vector<SolveReport> improve(Operator& solver, const DenseState& x, const DenseState& b) {
  if (x.rows != solver.rows || b.rows != solver.cols || (x.cols != b.cols && x.rows > 0)) {
    fail<ShapeError>("improve: the matrix has ", solver.cols, " rows and ", solver.rows,
                     " columns, the guess is ", x.rows, " x ", x.cols, " and the right-hand side ", b.rows,
                     " x ", b.cols);
  }
  if (x.rows == 0) return std::vector<SolveReport>(static_cast<std::size_t>(b.cols));
  Observer* observer = active_observer();
  const Observing unobserved;
  // The guess changes only once every column has been through.
  const DensePtr result = dense_shape(x.dtype, 0, 0, Layout::col_major);
  const auto guess = std::make_shared<DenseState>(x);
  assign_to(result, {Kind::matrix, guess});
  std::vector<SolveReport> reports;
  for (Index j = 0; j < x.cols; ++j) {
    AnyVector column(dense_part(*result, all, j));
    reports.push_back(static_cast<SolverState&>(solver).improve(column, AnyVector(dense_part(b, all, j))));
  }
  if (observer != nullptr) {
    bool is_free_of_guess =
        solver.rows <= solver.cols && std::ranges::all_of(reports, &SolveReport::converged);
    for (Index j = 0; j < x.cols && is_free_of_guess; ++j)
      is_free_of_guess = static_cast<SolverState&>(solver).forgets_guess(
          AnyVector(dense_part(*result, all, j)), AnyVector(dense_part(b, all, j)));
    observer->note_solution(solver, *result, b, is_free_of_guess);
  }
  const Observing again(observer);
  assign_to(guess, {Kind::matrix, result});
  return reports;
}

std::ostream& print_solver(std::ostream& out, const Operator& solver) {
  return out << solver.describe() << '\n';
}

}  // namespace lacuna::detail
