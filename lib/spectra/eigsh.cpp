// eigsh's checks, and its choice of a method.
#include "base/message.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/scaling.hpp"
#include "spectra/hermitian_problem.hpp"
#include "spectra/restarts.hpp"

namespace lacuna::detail {
namespace {

// Below this, factors take less time than multigrid's launches.
constexpr Index least_multigrid_rows = 2000;

GivenMatrix hermitian_matrix(const char* what, DType dtype, const SystemMatrix& system, bool wants_entries) {
  GivenMatrix matrix("eigsh", dtype, system, wants_entries);
  require_square("eigsh", matrix);
  if (matrix.rows == 0) return matrix;
  // Floats were rounded before they were widened, so they get their own tolerance, and are then made exact.
  const bool is_rounded = matrix.entries && dtype != matrix.dtype;
  if (is_rounded ? !is_hermitian(formed(matrix.entries, dtype)) : !matrix.is_hermitian())
    fail<Error>("eigsh: ", what, " isn't Hermitian; use eigs(), or pass (A + adjoint(A)) / 2");
  if (is_rounded) matrix.entries = formed(0.5 * matrix.entries + 0.5 * adjoint_of(matrix.entries));
  return matrix;
}

AnyExpression real_diagonal(const SparsePtr& matrix) { return {Op::real, {diagonal_of(matrix)}}; }

/// Null if the diagonal shows that the matrix is indefinite. The shift lets a singular matrix's null vectors
/// through.
OperatorPtr multigrid_for(const HermitianProblem& problem) {
  const SparsePtr& k = problem.k.entries;
  if (reduced(ReduceOp::min, real_diagonal(k) - 1e-6 * row_sums_of(abs_of(k))) < 0) return nullptr;
  MultigridRequest request{};
  request.is_hermitian = true;
  request.expects_updates = false;
  return multigrid_operator(formed(k + as_diagonal(1e-9 * problem.row_sizes)), request);
}

/// Whether the method found the result. It may fail if the matrix doesn't suit it.
bool succeeds(const Monitor& monitor, const std::function<bool()>& method) {
  try {
    return method();
  } catch (const ConvergenceError&) {
    if (!monitor.may_go_on()) throw;
  } catch (const SingularError&) {  // NOLINT(bugprone-empty-catch): it isn't definite.
  }
  return false;
}

void find_smallest(HermitianProblem& problem, const PreconditionerChoice& kind) {
  const GivenMatrix& k = problem.k;
  const bool has_room = k.rows >= 6 * lobpcg_block_size(problem.monitor.count());
  if (kind.build && has_room) {
    if (kind.needs_entries && !k.entries)
      fail<Error>("eigsh: this preconditioner needs the matrix's entries, which an operator doesn't have");
    lobpcg(problem, kind.build(k.entries), false);
    return;
  }
  const auto by_multigrid = [&] {
    const OperatorPtr multigrid = multigrid_for(problem);
    return multigrid && lobpcg(problem, multigrid, true);
  };
  const auto by_factors = [&] {
    if (reduced(ReduceOp::min, real_diagonal(k.entries)) < 0) return false;
    shift_and_invert(problem, 0, true);
    return true;
  };
  if (k.entries && has_room && k.rows >= least_multigrid_rows && succeeds(problem.monitor, by_multigrid))
    return;
  if (k.entries && (!problem.m || problem.m->entries) && succeeds(problem.monitor, by_factors)) return;
  lanczos(problem, Which::smallest, 0);
}

}  // namespace

Spectrum hermitian_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                              const EigenOptions& options) {
  const Which which = options.which.value_or(Which::largest);
  const PreconditionerChoice& preconditioner = state_of(options.preconditioner);
  const bool wants_entries = which == Which::nearest || which == Which::smallest;
  GivenMatrix k = hermitian_matrix("the matrix", dtype, matrix, wants_entries);
  std::optional<GivenMatrix> m;
  if (mass != nullptr) m = hermitian_matrix("the mass matrix", dtype, *mass, true);
  if (m && m->rows != k.rows)
    fail<ShapeError>("eigsh: the matrix has ", k.rows, " rows, but the mass matrix ", m->rows);
  Monitor monitor("eigsh", dtype, count, k.rows, options);
  if (options.shift.imag() != 0) fail<Error>("eigsh: the shift must be real");
  if (preconditioner.build && which != Which::smallest)
    fail<Error>("eigsh: a preconditioner needs Which::smallest");
  if (count == 0)
    return {uploaded(Small(0, 1), DType::f64), uploaded(Small(k.rows, 0), k.dtype), {}, monitor.report()};
  if (m && m->entries && !(reduced(ReduceOp::min, real_diagonal(m->entries)) > 0))
    fail<Error>("eigsh: the mass matrix isn't positive definite");

  const bool has_entries = k.entries && (!m || m->entries);
  const std::optional<Selection> order = k.prepare(has_entries && which != Which::nearest &&
                                                   (!preconditioner.build || preconditioner.ignores_order));
  if (m && order) m->renumber(*order);
  if (m) m->prepare(false);
  HermitianProblem problem(k, m, monitor);
  if (which == Which::smallest) {
    find_smallest(problem, preconditioner);
  } else if (which != Which::nearest || basis_size_for(count, k.rows) == k.rows) {
    lanczos(problem, which, options.shift.real());
  } else if (has_entries) {
    shift_and_invert(problem, options.shift.real(), false);
  } else {
    fail<Error>(
        "eigsh: Which::nearest factors the matrix, and needs its entries, which an operator doesn't have");
  }
  return {problem.result.values, in_given_order(problem.result.vectors, order), {}, monitor.report()};
}

}  // namespace lacuna::detail
