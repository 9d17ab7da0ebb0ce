#pragma once

#include "solve/krylov/stepper.hpp"
#include "solve/system/abilities.hpp"
#include "solve/system/method.hpp"

namespace lacuna::detail {

/// When an answer is confirmed by iterative refinement, which doubles the time.
enum class Refinement : std::uint8_t { never, unless_estimated, always };

/// What solve(A, b) asks of an iteration, beyond what a user's choice of method gets.
struct Assurance {
  bool is_automatic = false;  // It then accepts a residual above the tolerance, if rounding explains that.
  Refinement refinement = Refinement::never;
  double gain = 0;  // If it is known, the error is at most about this times the preconditioned residual.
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
};

/// A Krylov method as its statements. It solves A * x = r from x = 0, for an r of norm 1, and no call waits.
class Krylov {
 public:
  /// The vectors are Krylov's own, so that its recorded steps stay valid from one solve to the next.
  explicit Krylov(const KrylovProblem& given)
      : x(given.column()), r(given.column()), problem(given), A(given.matrix) {}
  Krylov(const Krylov&) = delete;
  Krylov& operator=(const Krylov&) = delete;
  virtual ~Krylov() = default;

  virtual void start() = 0;

  /// Returns the norm of the residual.
  virtual AnyExpression step(Index number) = 0;

  /// The most steps before the next start(). A method with such a limit may make other statements in each.
  virtual std::optional<Index> restart() const { return std::nullopt; }

  /// Changes how it starts, if it can, so that a breakdown isn't repeated.
  virtual bool avoid_breakdown() { return false; }

  /// Completes x, after at most this many steps.
  virtual void finish(Index /*steps*/) {}

  struct Multiple {
    double factor;
    AnyExpression vector;
  };

  /// M * r for the last residual, up to signs, if the method has computed it anyway.
  virtual std::optional<Multiple> preconditioned_residual() const { return std::nullopt; }

  AnyVector x;
  AnyVector r;
  LoopControl control;

 protected:
  /// Every norm and dot product goes through these, which under MPI add up the processes' parts.
  AnyScalar total(const AnyExpression& reduction) const { return problem.inner->total(reduction); }
  std::pair<AnyScalar, AnyScalar> totals(const AnyExpression& first, const AnyExpression& second) const {
    const std::vector<AnyScalar> both = problem.inner->totals({first, second});
    return {both[0], both[1]};
  }

  /// It is 0 after a breakdown.
  AnyScalar coefficient(const AnyExpression& value) { return control.coefficient(value, problem.dtype); }
  AnyExpression rounded(const AnyExpression& scalar) const { return in_precision_of(scalar, problem.dtype); }

  /// M * v in memory of its own, or v itself without a preconditioner.
  AnyVector preconditioned(const AnyVector& v) const {
    if (!problem.preconditioner) return v;
    AnyVector product = unset_vector(problem.dtype, v.rows());
    assign_product(product, problem.preconditioner, v);
    return product;
  }

  AnyVector vector() const { return problem.column(); }

  const KrylovProblem problem;
  const AnyExpression A;
};

/// The set-up of a Krylov method that the user named.
StrategyPtr set_up_krylov(const SolverRequest& request);

enum class Needs : std::uint8_t { any_matrix, hermitian_matrix };

template <std::derived_from<Krylov> Iteration>
Method krylov_method(const char* name, Needs needs, IterationOptions options,
                     BatchedForm batched = BatchedForm::none) {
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
                    .make_krylov = make,
                    .batched = batched},
                   std::move(options));
}

}  // namespace lacuna::detail
