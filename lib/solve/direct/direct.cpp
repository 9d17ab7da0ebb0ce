// The strategy that solves with factors and refines the answer, and the methods that name it.
#include "solve/direct/direct.hpp"

#include "base/message.hpp"
#include "solve/direct/misfit.hpp"
#include "solve/direct/refinement.hpp"
#include "solve/system/method.hpp"

namespace lacuna::detail {
namespace {

class Direct final : public Strategy {
 public:
  /// With `is_adjoint`, the factorisation is of the matrix's adjoint.
  Direct(SparsePtr matrix, std::shared_ptr<Factorisation> factorisation, bool is_adjoint,
         const char* reason = "")
      : matrix_(std::move(matrix)),
        factorisation_(std::move(factorisation)),
        is_adjoint_(is_adjoint),
        reason_(reason) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    bool is_stable = false;
    SolveReport report = refine(matrix_, inverse(), x, b, &is_stable);
    if (!is_stable && factorisation_->rescale()) report = refine(matrix_, inverse(), x, b);
    while (!report.converged() && factorisation_->strengthen()) report = refine(matrix_, inverse(), x, b);
    if (factorisation_->regularizes() && report.iterations > 0) {
      try_given_units(x, b, report);
      report.outcome = Outcome::converged;
    }
    report.method = factorisation_->name();
    return report;
  }

  std::optional<SolveReport> solve_columns(const DensePtr& b, const DensePtr& x) override {
    if (factorisation_->is_singular()) return std::nullopt;  // Each column may need other units.
    factorisation_->rescale();
    const AnyExpression matrix =
        is_nearly_full(*matrix_) ? AnyExpression(Kind::matrix, dense_copy(matrix_)) : matrix_;
    std::optional<SolveReport> report = refine_block(matrix, inverse(), x, b);
    if (report) report->method = factorisation_->name();
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& /*kind*/) override {
    return std::make_unique<Direct>(formed(detail::adjoint(matrix_)), factorisation_, !is_adjoint_);
  }
  double log_determinant() override { return factorisation_->log_determinant(); }
  Inertia inertia() override { return factorisation_->inertia(); }
  void release_factors() override { factorisation_->release(); }
  bool has_factors() const override { return true; }

  std::string describe() const override {
    return text(reason_, factorisation_->name(), ". ", factorisation_->describe(),
                ". Answers are refined and checked on ", current_device().info().name, ".");
  }

 private:
  ApplyInverse inverse_by(Factorisation& factors) const {
    return [this, &factors](const AnyExpression& b, const DensePtr& x) { factors.solve(b, x, is_adjoint_); };
  }
  ApplyInverse inverse() const { return inverse_by(*factorisation_); }

  /// A singular matrix doesn't tell which units its solutions are in. Only a right-hand side can show that
  /// balancing chose badly.
  void try_given_units(AnyVector& x, const AnyVector& b, SolveReport& report) {
    constexpr double useless_residual = 1e-3;  // An ill-conditioned step of an optimiser leaves less.
    const double tolerance = default_tolerance(x.dtype());
    if (factorisation_->is_singular()
            ? fits_within(matrix_, x, b, tolerance) && cancels_within(matrix_, x, b, tolerance)
            : fits_within(matrix_, x, b, useless_residual))
      return;
    Factorisation* factors = factorisation_->in_given_units();
    if (factors == nullptr) return;
    AnyVector other(x.dtype(), matrix_->rows);
    SolveReport others = refine(matrix_, inverse_by(*factors), other, b);
    if (others.iterations == 0 || !fits_better(matrix_, other, x, b)) return;
    x = other;
    report = std::move(others);
  }

  SparsePtr matrix_;
  std::shared_ptr<Factorisation> factorisation_;
  bool is_adjoint_;
  const char* reason_;
};

Method factoring_method(const char* name, Factoring factoring, FactorOptions options) {
  const auto set_up = [=](const SolverRequest& request) {
    return direct_strategy(request.system->diagonal_block(), {.factoring = factoring,
                                                              .is_repeatable = request.method.is_repeatable,
                                                              .regularizes = options.regularize});
  };
  return described({.name = name,
                    .set_up = set_up,
                    .entries = EntryUse::always,
                    .batched = options.regularize ? BatchedForm::none : BatchedForm::factors});
}

}  // namespace

StrategyPtr direct_strategy(const SparsePtr& matrix, FactorRequest options) {
  require_finite(matrix);
  options.is_refined = true;
  return std::make_unique<Direct>(matrix, std::make_shared<Factorisation>(matrix, options), false,
                                  options.reason);
}

}  // namespace lacuna::detail

namespace lacuna {

Method lu(FactorOptions options) { return detail::factoring_method("LU", detail::Factoring::lu, options); }
Method ldlt(FactorOptions options) {
  return detail::factoring_method("LDLT", detail::Factoring::ldlt, options);
}
Method cholesky(FactorOptions options) {
  return detail::factoring_method("Cholesky", detail::Factoring::cholesky, options);
}

Method repeatable(const Method& method) {
  detail::MethodChoice choice = state_of(method);
  choice.is_repeatable = true;
  return Method(std::move(choice));
}

}  // namespace lacuna
