// What solve(A, b) does on more than one rank: multigrid, then simpler iterations, and then rank 0 alone.
#include <deque>

#include "mpi/algebra.hpp"
#include "mpi/multigrid.hpp"
#include "mpi/strategies.hpp"
#include "solve/automatic/system_facts.hpp"
#include "solve/direct/triangular.hpp"

namespace lacuna::detail {
namespace {

// As a last resort, rank 0 takes a matrix of up to this many entries, which need about 3 GB on its host.
constexpr Index most_entries_at_root = 50'000'000;

struct Attempt {
  std::optional<Method> method;  // Without one, rank 0 solves the system.
  Preconditioner preconditioner = {};
  bool scales_rows = false;
};

Scales shared_balancing_scales(const DistributedRows& matrix, bool is_hermitian) {
  const Index size = matrix.rows->count();
  const DistributedPtr sizes = blockwise(matrix, DType::f64, [](const SparsePtr& block) {
    return AnyExpression(Op::prune, {abs_of(block)}, 0.0);
  });
  const OperatorPtr pattern = distributed_operator(blockwise(
      *sizes, DType::f64, [](const SparsePtr& block) { return AnyExpression(Op::spones, {block}); }));
  const OperatorPtr logarithms =
      distributed_operator(blockwise(*sizes, DType::f64, [](const SparsePtr& block) {
        return AnyExpression(Op::with_values, {block, {Op::log, {AnyVector(block->values)}}});
      }));
  const AnyVector ones(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
  return balancing_scales(
      pattern, {vector_of(logarithms * ones, size), vector_of(adjoint_of(logarithms) * ones, size)},
      is_hermitian, DistributedInnerProduct(matrix.rows));
}

/// It works in double precision, as solve(A, b) does on one process.
class SharedFallbacks {
 public:
  SharedFallbacks(DistributedPtr given, MethodChoice method)
      : given_(std::move(given)),
        method_(std::move(method)),
        inner_(given_->rows),
        size_(given_->rows->count()),
        wide_(widened(given_->dtype())),
        plain_(wide_ == given_->dtype() ? given_ : blockwise(*given_, wide_)),
        balanced_(plain_),
        product_(system_operator(plain_)),
        weights_(unset_doubles(size_)) {
    if (product_->has_uneven_columns) {
      scales_.emplace(shared_balancing_scales(*plain_, product_->is_hermitian));
      balanced_ = rescaled(*plain_, scales_->rows, scales_->cols, wide_);
      product_ = system_operator(balanced_);
    }
    weights_ = row_sums_of(abs_of(product_->entries));
    if (inner_.reduced(ReduceOp::min, weights_) == 0) refuse_as_singular("a row has only zeros");
    weights_ = 1.0 / weights_;
    if (inner_.reduced(ReduceOp::abs_max, hadamard_of(weights_, row_sums_of(product_->entries))) <=
        4 * epsilon_of(given_->dtype()))
      refuse_as_singular("every row adds up to 0; fix one unknown");
    list_attempts();
    advance();
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) {
    Index iterations = 0;
    for (std::string tried;; tried += ", then ") {
      SolveReport report = chosen_.method ? iterate(x, b) : current_.improve(x, b);
      report.iterations = iterations += report.iterations;
      report.method = tried +=
          report.method + (state_of(chosen_.preconditioner).multigrid ? " with multigrid" : "");
      if (report.converged() || !advance()) return report;
      if (!(report.residual < 1)) x = 0;
    }
  }

  std::string describe() const {
    return "If its first method fails, others follow. It starts with " + current_.describe();
  }

 private:
  void list_attempts() {
    const bool is_hermitian = product_->is_hermitian;
    const bool has_diagonal = !given_->communicator().holds_anywhere(first_bad_pivot(*given_->own) >= 0);
    if (has_diagonal) attempts_.push_back({is_hermitian ? cg() : bicgstab(), amg()});
    if (has_diagonal) attempts_.push_back({gmres(), amg(), true});
    if (given_->all_entries <= most_entries_at_root) attempts_.push_back({});
    if (is_hermitian) attempts_.push_back({minres()});
    attempts_.push_back({bicgstab(), has_diagonal ? jacobi() : Preconditioner(), true});
    attempts_.push_back({gmres(), has_diagonal ? ilu0() : Preconditioner(), true});
  }

  /// Rank 0 has tried all methods, so nothing follows it.
  bool advance() {
    while (!attempts_.empty()) {
      const Attempt next = attempts_.front();
      attempts_.pop_front();
      if (!next.method) attempts_.clear();
      try {
        given_->communicator().together([&] { set_up(next); });
        // Rank 0 can tell a weak link from none, and resolve it.
        if (current_.has_null_space && given_->all_entries <= most_entries_at_root) {
          attempts_.assign(1, {});
          continue;
        }
        return true;
      } catch (const SingularError&) {
        // An incomplete factorisation or a coarse level can fail on a good matrix.
        if (!next.method) throw;
      }
    }
    return false;
  }

  void set_up(const Attempt& attempt) {
    if (attempt.method) {
      const DistributedPtr system =
          attempt.scales_rows ? rescaled(*balanced_, weights_, std::nullopt, wide_) : balanced_;
      const auto product = attempt.scales_rows ? system_operator(system) : product_;
      const PreconditionerChoice& kind = state_of(attempt.preconditioner);
      MethodChoice method = state_of(*attempt.method);
      method.options = {.rtol = default_tolerance(given_->dtype()),
                        .max_iterations = iteration_limit_for(given_->rows->total())};
      // No rank sees enough of the matrix to know that a cycle shows every slow mode.
      current_ =
          shared_iteration(system, product, method, kind,
                           kind.multigrid ? multigrid_stall_limit : plain_stall_limit(given_->rows->total()),
                           {true, Refinement::always});
    } else {
      current_ = solved_at_root(given_, method_);
    }
    chosen_ = attempt;
  }

  AnyVector as_seen(const AnyExpression& right_side) const {
    const AnyExpression balanced = scales_ ? hadamard_of(scales_->rows, right_side) : right_side;
    return unset_vector(wide_, size_) = chosen_.scales_rows ? hadamard_of(weights_, balanced) : balanced;
  }
  AnyExpression in_given_units(const AnyVector& unknowns) const {
    return scales_ ? hadamard_of(scales_->cols, unknowns) : AnyExpression(unknowns);
  }

  /// The verdict on the scaled system holds for the given one too, since it measures each row in its own
  /// units.
  SolveReport iterate(AnyVector& x, const AnyVector& b) {
    const AnyVector right = as_seen(b);
    AnyVector y = unset_vector(wide_, size_) = scales_ ? x / scales_->cols : AnyExpression(x);
    SolveReport report = current_.improve(y, right);
    const AnyExpression a = OperatorPtr(distributed_operator(plain_));
    const double scale = inner_.norm(b);
    const auto residual_of = [&](const AnyExpression& answer) {
      return b - a * (unset_vector(wide_, size_) = answer);
    };
    if (report.converged() && (scales_ || chosen_.scales_rows) &&
        inner_.norm(residual_of(in_given_units(y))) > default_tolerance(x.dtype()) * scale) {
      AnyVector correction(wide_, size_);
      const SolveReport more = current_.improve(correction, as_seen(residual_of(in_given_units(y))));
      report.iterations += more.iterations;
      if (more.converged()) y += correction;
    }
    const AnyVector rounded = unset_vector(x.dtype(), size_) = in_given_units(y);
    const double residual = inner_.norm(residual_of(rounded)) / scale;
    // If rounding the answer spoils it, on rows of equal size, the matrix is singular to working precision.
    const auto balanced_norm = [&](const AnyVector& seen) {
      return inner_.norm(chosen_.scales_rows ? AnyExpression(seen) : hadamard_of(weights_, seen));
    };
    if (report.converged() && !(balanced_norm(as_seen(residual_of(rounded))) <= 0.1 * balanced_norm(right)))
      report.outcome = Outcome::stagnation;
    if (std::isfinite(residual)) x = rounded;
    report.residual = residual;
    return report;
  }

  DistributedPtr given_;
  MethodChoice method_;
  DistributedInnerProduct inner_;
  Index size_;
  DType wide_;
  DistributedPtr plain_;
  DistributedPtr balanced_;
  std::shared_ptr<RowShare> product_;  // Of the balanced matrix.
  std::optional<Scales> scales_;
  AnyVector weights_;  // They scale the balanced rows to a norm of 1.
  std::deque<Attempt> attempts_;
  Attempt chosen_;
  SharedStrategy current_;
};

}  // namespace

SharedStrategy shared_automatic(const DistributedPtr& matrix, const MethodChoice& method) {
  if (matrix->rows->total() <= most_gathered_rows) return solved_at_root(matrix, method);
  const auto fallbacks = std::make_shared<SharedFallbacks>(matrix, method);
  return {[=](AnyVector& x, const AnyVector& b) { return fallbacks->improve(x, b); },
          [=] { return fallbacks->describe(); }};
}

}  // namespace lacuna::detail
