#pragma once

#include "solve/krylov/control.hpp"
#include "solve/system/method.hpp"

namespace lacuna::detail {

/// When an answer is confirmed by iterative refinement, which doubles the time.
enum class Refinement : std::uint8_t { never, unless_estimated, always };

/// What solve(A, b) asks of an iteration, beyond what a user's choice of method gets.
struct Assurance {
  bool is_automatic = false;  // It then accepts a residual above the tolerance, if rounding explains that.
  Refinement refinement = Refinement::never;
};

struct KrylovProblem {
  DType dtype;
  OperatorPtr matrix;
  OperatorPtr preconditioner;  // May be null.
  std::shared_ptr<const InnerProduct> inner = std::make_shared<InnerProduct>();
  bool has_even_columns = false;  // Set if that is known already.
  Assurance assurance = {};

  Index total_size() const { return inner->total_size(matrix->rows); }
  AnyVector column() const { return {dtype, matrix->rows}; }

  /// Memory for a preconditioned vector, which without a preconditioner is the vector itself.
  AnyVector preconditioned(const AnyVector& plain) const { return preconditioner ? column() : plain; }
};

/// Solves A * x = r from x = 0, for an r of norm 1. No call waits.
class Krylov {
 public:
  /// The vectors are Krylov's own, so that graphs stay valid from one solve to the next.
  explicit Krylov(const KrylovProblem& problem)
      : x(problem.column()), r(problem.column()), inner_(problem.inner) {}
  Krylov(const Krylov&) = delete;
  Krylov& operator=(const Krylov&) = delete;
  virtual ~Krylov() = default;

  virtual const Control* control() const = 0;
  virtual void start(const Control& control) = 0;

  /// Iterations with the same number modulo period() make the same statements.
  virtual void iterate(Index number) = 0;
  virtual Index period() const { return 1; }

  /// The most iterations before the next start().
  virtual Index longest_run() const { return std::numeric_limits<Index>::max(); }

  /// Runs until the status changes or the history is full.
  virtual void iterate_in_one_kernel() {}
  virtual bool has_one_kernel() const { return false; }

  /// Completes x after this many iterations.
  virtual void finish(Index /*iterations*/) {}

  struct Multiple {
    double factor;
    AnyExpression vector;
  };

  /// M * r for the last residual, up to signs, if the method has computed it anyway.
  virtual std::optional<Multiple> preconditioned_residual() const { return std::nullopt; }

  AnyVector x;
  AnyVector r;

 protected:
  /// Every norm and dot product goes through here.
  void run(std::initializer_list<Update> updates) {
    run_ahead(updates);
    if (!pending_.empty()) inner_->combine(std::exchange(pending_, {}));
  }

  /// Its results are ready only after the next run(), which saves processes a round of messages.
  void run_ahead(std::initializer_list<Update> updates) { InnerProduct::run_ahead(updates, pending_); }

 private:
  std::shared_ptr<const InnerProduct> inner_;
  std::vector<InnerProduct::Part> pending_;
};

/// The set-up of a Krylov method that the user named.
StrategyPtr set_up_krylov(const SolverRequest& request);

enum class Needs : std::uint8_t { any_matrix, hermitian_matrix };

template <std::derived_from<Krylov> Iteration>
Method krylov_method(const char* name, Needs needs, IterationOptions options) {
  const auto make = [](const KrylovProblem& problem,
                       [[maybe_unused]] const IterationOptions& given) -> std::unique_ptr<Krylov> {
    if constexpr (std::constructible_from<Iteration, const KrylovProblem&>) {
      return std::make_unique<Iteration>(problem);
    } else {
      return std::make_unique<Iteration>(problem, given);
    }
  };
  return described({.name = name,
                    .set_up = set_up_krylov,
                    .entries = EntryUse::without_product,
                    .takes_preconditioner = true,
                    .needs_symmetry = needs == Needs::hermitian_matrix,
                    .spans_processes = true,
                    .make_krylov = make},
                   std::move(options));
}

}  // namespace lacuna::detail
