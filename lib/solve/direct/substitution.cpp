#include "solve/direct/substitution.hpp"

#include "base/message.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/direct/refinement.hpp"
#include "solve/direct/triangular.hpp"
#include "solve/system/linear_system.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

void require_diagonal(const SparseState& triangle) {
  if (const Index row = first_bad_pivot(triangle); row >= 0)
    throw SingularError(
        text("solve: the triangular matrix is singular: the diagonal of row ", row, " is 0 or not finite"),
        0);
}

class Substitution final : public Strategy {
 public:
  explicit Substitution(SparsePtr triangle)
      : matrix_(std::move(triangle)), inverse_(triangular_inverse(matrix_)) {}

  bool refresh(const SystemPtr& system) override {
    const SparsePtr values = system->diagonal_block();
    require_finite(values);
    require_diagonal(*values);
    assign_to(matrix_, values);  // The inverse reads these.
    return true;
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    SolveReport report = refine(
        matrix_, [&](const AnyExpression& right, const DensePtr& left) { assign_to(left, inverse_ * right); },
        x, b);
    report.method = "substitution";
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& /*kind*/) override {
    return std::make_unique<Substitution>(formed(detail::adjoint(matrix_)));
  }
  double log_determinant() override {
    return log_of_product(unset_doubles(matrix_->rows) = abs(diagonal(matrix_)));
  }
  Inertia inertia() override { return Factorisation(matrix_, {}).inertia(); }
  std::string describe() const override {
    return text("Substitution on ", current_device().info().name, ", since the matrix is triangular.");
  }
  OperatorPtr exact_inverse() const override { return inverse_; }

 private:
  SparsePtr matrix_;
  OperatorPtr inverse_;
};

}  // namespace

StrategyPtr triangular_strategy(const SparsePtr& matrix) {
  require_diagonal(*matrix);
  return std::make_unique<Substitution>(matrix);
}

}  // namespace lacuna::detail
