// Records solves and set-ups. Each solve becomes a statement of its own, so that its solution can be saved.
#include "derivative/kept_operator.hpp"
#include "derivative/kept_zeros.hpp"
#include "derivative/pullback.hpp"
#include "derivative/recorder.hpp"
#include "derivative/spectra.hpp"
#include "solve/system/set_up.hpp"
#include "storage/block_factors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

/// The operator that the node transposes or conjugates, or null.
const OperatorPtr* operator_under(const AnyExpression& node) {
  if (node.op() == Op::transpose || node.op() == Op::conj) return operator_under(node.operands().front());
  return std::get_if<OperatorPtr>(&node.payload());
}

AnyExpression turned_alike(const AnyExpression& inverse, const AnyExpression& matrix) {
  if (inverse.op() == Op::linear_operator) return matrix;
  return {inverse.op(), {turned_alike(inverse.operands().front(), matrix)}};
}

/// A real matrix stays real beside a complex right-hand side.
DType type_to_solve_in(const AnyExpression& node, const AnyExpression& matrix) {
  return is_complex(matrix.dtype()) ? node.dtype() : real_of(node.dtype());
}

}  // namespace

AnyExpression Recorder::recorded(const AnyExpression& value) {
  const Observing observing(this);
  return stored(value);
}

AnyExpression Recorder::without_solves(const AnyExpression& root, const DensePtr& destination) {
  Rewriter simpler([&](const AnyExpression& node) -> std::optional<AnyExpression> {
    const auto operand = [&](int number) { return simpler(node.operands()[number]); };
    if (const auto* given = std::get_if<OperatorPtr>(&node.payload())) return kept(tape, *given);
    if (node.op() == Op::product && operator_under(node.operands()[0]) != nullptr &&
        is_dense(node.operands()[1].kind()))
      return applied(operand(0), operand(1), node.dtype());
    if (node.op() == Op::solve)
      return block_solution(node, operand(0),
                            node.operands().size() > 1 ? keeping_zeros(tape, operand(1)) : 0.0,
                            node.identity() == root.identity() ? destination : nullptr);
    if (node.op() == Op::solve_system) {
      const AnyExpression& matrix = node.operands()[1];
      return system_solution(node, operand(0),
                             simpler(drops_only_zeros(matrix) ? matrix.operands().front() : matrix));
    }
    // What a functor captured may have changed by the backward pass.
    if (node.op() == Op::functor && node.identity() != root.identity()) return recorded(node);
    return std::nullopt;
  });
  return simpler(root);
}

AnyExpression Recorder::block_solution(const AnyExpression& node, const AnyExpression& right,
                                       const AnyExpression& matrix, const DensePtr& destination) {
  SolvePayload use = std::get<SolvePayload>(node.payload());
  if (!use.factors) {
    const std::shared_ptr<BlockFlags> status = std::exchange(use.status, nullptr);
    use.factors = no_factors(type_to_solve_in(node, matrix));
    factor_blocks(TreeOf(matrix), use, status);
    use.factors->origin = std::make_shared<Origin>(Origin{matrix});
  }
  AnyExpression solution = applied(kept(tape, block_operator(use)), right, node.dtype());
  const bool is_in_place = destination && Extents{destination->rows, destination->cols} == node.extents() &&
                           destination->dtype == node.dtype();
  if (!is_in_place || first_failed_block(use.factors->flags) < 0) return solution;
  // A failed block leaves its part of the destination alone.
  const AnyExpression has_failed = filled(node.dtype(), node.extents(), 1, node.kind());
  assign_container(
      has_failed,
      {Op::solve, {filled(node.dtype(), node.extents(), 0, node.kind())}, use, use.factors->dtype});
  return where(has_failed, {node.kind(), destination}, solution);
}

AnyExpression Recorder::system_solution(const AnyExpression& node, const AnyExpression& right,
                                        const AnyExpression& matrix) {
  const AnyExpression own = recorded(cast(matrix, type_to_solve_in(node, matrix)));
  const AnyExpression entries = own.kind() == Kind::sparse ? tape.placed(own, true) : stored(prune(own));
  return applied(kept(tape, inverse_sharing(std::get<SystemSolver>(node.payload()),
                                            std::get<SparsePtr>(entries.payload()), own)),
                 right, node.dtype());
}

AnyExpression Recorder::applied(const AnyExpression& inverse, const AnyExpression& right, DType dtype) {
  const AnyExpression x = recorded(right);
  AnyExpression y = copied(cast(inverse * x, dtype));
  record_application(inverse, x, y);
  return y;
}

void Recorder::record_application(const AnyExpression& inverse, const AnyExpression& x,
                                  const AnyExpression& y) {
  const OperatorPtr given = *operator_under(inverse);
  if (!tape.follows(inverse) && !tape.follows(x)) return;
  const std::shared_ptr<const Origin> origin = given->origin;
  const auto held = std::make_shared<Application>(
      Application{origin ? turned_alike(inverse, origin->matrix) : 0.0, inverse,
                  tape.placed(x, origin && origin->of != Origin::Of::inverse), 0.0});
  tape.append([=, target = tape.written(y, true)](Shadows& shadows) {
    const std::optional<AnyExpression> gradient = shadows.take(target);
    if (!gradient) return;
    Pullback pull(shadows);
    if (hides_operand(*given)) pull(given, *gradient);
    require_unchanged(inverse);
    if (!given->has_adjoint)
      refuse("an operator's derivative needs its adjoint; give linear_operator() the adjoint's product too");
    const AnyExpression z = adjoint_product(
        inverse, *gradient,
        origin && origin->of == Origin::Of::inverse ? std::optional(held->matrix) : std::nullopt);
    pull(held->x, z);
    if (origin) pull_origin(pull, *origin, *held, *gradient, z);
  });
  if (origin) held->y = tape.placed(y, true);
}

AnyExpression Recorder::frozen(const AnyExpression& value) {
  return Rewriter([&](const AnyExpression& node) -> std::optional<AnyExpression> {
    if (!is_container(node)) return std::nullopt;
    const Observing observing(this);
    return copied(node);
  })(value);
}

std::shared_ptr<Origin> Recorder::origin_of(SystemMatrix& system) {
  if (!system.describe) return nullptr;
  Tree tree(current_device());
  system.describe(tree);
  const AnyExpression matrix = frozen(keeping_zeros(tape, without_solves(expression_of(tree))));
  // A product reads the user's containers, which may be overwritten before the backward pass.
  if (system.product && matrix.op() != Op::linear_operator)
    system.product =
        freezable(system.product, system_from(matrix, system.product->dtype, !system.entries, true).product);
  return std::make_shared<Origin>(Origin{.matrix = matrix, .was_followed = tape.follows(matrix)});
}

void Recorder::note_factors(const Tree& matrix, const SolvePayload& factors) {
  const AnyExpression given = expression_of(matrix);
  if (tape.follows(given))
    factors.factors->origin =
        std::make_shared<Origin>(Origin{.matrix = turned(frozen(keeping_zeros(tape, without_solves(given))),
                                                         factors.transposed, factors.conjugated),
                                        .was_followed = true});
}

void Recorder::note_solution(Operator& solver, const DenseState& x, const DenseState& b,
                             bool is_free_of_guess) {
  const AnyExpression inverse = kept(tape, solver.pinned());
  const AnyExpression right(Kind::matrix, std::make_shared<DenseState>(b));
  const AnyExpression solution(Kind::matrix, std::make_shared<DenseState>(x));
  if (is_free_of_guess) return record_application(inverse, right, solution);
  tape.append([target = tape.written(solution, true)](Shadows& shadows) {
    if (shadows.find(target)) refuse("improve() didn't converge, or its answer depends on its guess");
  });
}

void Recorder::note_determinant(Operator& solver, const DensePtr& result) {
  const OperatorPtr inverse = kept(tape, solver.pinned());
  if (!tape.follows(AnyExpression(inverse))) return;
  if (!result)
    refuse("S.log_determinant() is a plain number, which has no derivative; use log_determinant(S)");
  record_determinant(tape, inverse, result);
}

void Recorder::note_spectrum(const std::string& name, const Spectrum& found, const Origin& matrix,
                             const Origin* mass) {
  record_spectrum(tape, name, found, matrix, mass);
}

}  // namespace lacuna::detail::derivative
