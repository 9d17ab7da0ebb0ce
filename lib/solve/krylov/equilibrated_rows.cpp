#include "solve/krylov/equilibrated_rows.hpp"

#include "solve/system/linear_system.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {

std::optional<EquilibratedProblem> with_equilibrated_rows(const KrylovProblem& given) {
  constexpr double least_contrast = 100;
  const SystemPtr& system = given.matrix->system;
  if (!system) return std::nullopt;
  const Index rows = system->rows();
  const AnyVector norms = vector_of(row_sums(abs(system->own_rows())), rows);
  const double least = given.inner->reduced(ReduceOp::min, norms);
  const double contrast = given.inner->reduced(ReduceOp::max, norms) / least;
  if (!(std::isfinite(contrast) && contrast >= least_contrast)) return std::nullopt;

  KrylovProblem problem{
      given.dtype,
      rescaled(*system, vector_of(1.0 / norms, rows), std::nullopt)->iterated_product("scaled rows", true),
      nullptr, given.inner};
  if (const OperatorPtr& inverse = given.preconditioner)
    problem.preconditioner =
        composed_operator({formed(diagonal_matrix(norms), given.dtype), inverse}, rows, inverse->describe());
  return EquilibratedProblem{problem, norms};
}

}  // namespace lacuna::detail
