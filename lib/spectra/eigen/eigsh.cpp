// eigsh's checks, and its choice of a method.
#include "base/message.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/eigen/hermitian_problem.hpp"
#include "spectra/observed.hpp"

namespace lacuna::detail {
namespace {

// Below this, factors take less time than multigrid's launches.
constexpr Index least_multigrid_rows = 2000;
// Up to here, a basis of the whole space takes a few seconds on one core.
constexpr Index most_whole_rows = 1200;

void form_hermitian_entries(GivenMatrix& matrix) {
  matrix.form_entries("eigsh");
  matrix.entries = formed(0.5 * matrix.entries + 0.5 * adjoint(matrix.entries));
}

GivenMatrix hermitian_matrix(const char* what, DType dtype, const SystemMatrix& system, bool wants_entries) {
  GivenMatrix matrix("eigsh", dtype, system, wants_entries);
  require_square("eigsh", matrix);
  if (matrix.rows == 0) return matrix;
  // Floats were rounded before they were widened, so they get their own tolerance, and are then made exact.
  const bool is_rounded = matrix.entries && dtype != matrix.dtype;
  if (is_rounded ? !is_hermitian(formed(matrix.entries, dtype)) : !matrix.is_hermitian())
    fail<Error>("eigsh: ", what, " isn't Hermitian; use eigs(), or pass (A + adjoint(A)) / 2");
  if (is_rounded) form_hermitian_entries(matrix);
  return matrix;
}

AnyExpression real_diagonal(const SparsePtr& matrix) { return real(diagonal(matrix)); }

/// Null if the diagonal shows that the matrix is indefinite. The shift lets a singular matrix's null vectors
/// through.
OperatorPtr multigrid_for(const HermitianProblem& problem) {
  const SparsePtr& k = problem.k.entries;
  if (reduced(ReduceOp::min, real_diagonal(k) - 1e-6 * row_sums(abs(k))) < 0) return nullptr;
  return multigrid_operator(local_system(formed(k + diagonal_matrix(1e-9 * problem.row_norms))),
                            {.is_hermitian = true, .expects_updates = false});
}

/// 1 for each unknown that is tied to others far more stiffly than the softest are.
AnyVector stiffly_linked(const HermitianProblem& problem) {
  // LOBPCG missed a rigid mode of steel beside gel at 1e6. The slivers of a random mesh reach 2e3.
  constexpr double most_ratio = 1e5;
  const Index rows = problem.k.rows;
  // (K x) / x for a random x. A diagonal penalty gives the same for any x, and a stiff link doesn't.
  const auto response = [&](std::uint64_t seed) {
    const AnyVector x = vector_of(probe_vector(rows, seed) / sqrt(problem.mass_norms), rows);
    return vector_of(problem.k.product() * x / x, rows);
  };
  const AnyExpression links = abs(response(0) - response(1)) - 100 * problem.epsilon() * problem.row_norms;
  return vector_of(most_ratio * problem.least_ratio * problem.mass_norms < links, rows);
}

/// LOBPCG's start lies in the soft part, so it finds a stiff part's low modes only if a load on the soft part
/// moves the stiff one. Factors overlook nothing: the less it moves, the longer they may take.
bool may_overlook_modes(const HermitianProblem& problem) {
  const Index rows = problem.k.rows;
  const AnyVector stiff = stiffly_linked(problem);
  if (reduced(ReduceOp::max, stiff) == 0) return false;
  if (!problem.has_entries() || can_be_factored(problem.k.entries, 3)) return true;
  const OperatorPtr multigrid = multigrid_for(problem);
  if (!multigrid) return true;
  const AnyVector roots = vector_of(sqrt(problem.mass_norms), rows);
  const AnyVector load = unset_vector(problem.k.dtype, rows) =
      hadamard(1.0 - stiff, hadamard(roots, abs(probe_vector(rows, 0))));
  const AnyVector motion = vector_of(hadamard(roots, abs(multigrid * load)), rows);
  const double least =
      reduced(ReduceOp::min, where(stiff, motion, HUGE_VAL)) / reduced(ReduceOp::max, motion);
  return !(least > 1e-20) || (least < 1e-8 && can_be_factored(problem.k.entries));
}

/// Whether K has Lagrange multipliers, and is semi-definite without them. Then no value is negative.
bool is_definite_under_constraints(const HermitianProblem& problem) {
  const SparsePtr& k = problem.k.entries;
  const AnyVector own = vector_of(problem.massless.value().kept || real_diagonal(k) > 0.0, k->rows);
  if (reduced(ReduceOp::min, own) > 0) return false;
  const AnyVector multipliers = vector_of(1.0 - own, k->rows);
  GivenMatrix blocks = problem.k;
  blocks.entries =
      formed(scaled_copy(*k, own, own, k->dtype()) - scaled_copy(*k, multipliers, multipliers, k->dtype()));
  return definiteness_of(blocks, blocks.find_row_norms()).is != Definiteness::Is::indefinite;
}

/// A diagonal preconditioner for an operator whose rows differ in norm, as with penalties.
OperatorPtr row_scaling_for(const HermitianProblem& problem) {
  return function_operator(problem.k.dtype, {problem.k.rows, problem.k.rows}, "a scaling", false,
                           [norms = problem.row_norms](const DensePtr& in, const DensePtr& out) {
                             assign_to(out, AnyVector(in) / norms);
                           });
}

void require_finite_end(const HermitianProblem& problem, Which which) {
  if (which != Which::nearest && problem.mass_kind.is == Definiteness::Is::indefinite)
    fail<Error>("eigsh: the mass matrix isn't positive definite. For buckling loads, use Which::nearest");
  if (which != Which::nearest && which != Which::smallest &&
      problem.mass_kind.is == Definiteness::Is::semidefinite)
    fail<Error>("eigsh: the mass matrix is singular, so the largest values are infinite");
}

/// The methods that may suit the problem, the fastest first.
std::vector<Attempt> methods_for(HermitianProblem& problem, Which which, const EigenOptions& options) {
  const GivenMatrix& k = problem.k;
  const PreconditionerChoice& kind = state_of(options.preconditioner);
  const double shift = options.shift.real();
  const auto always = [] { return true; };
  std::vector<Attempt> methods;
  const auto add = [&](bool suits, std::function<bool()> applies, auto run) {
    if (suits) methods.push_back({std::move(applies), [=] { return run(), true; }});
  };
  const bool is_whole =
      problem.takes_whole_space || basis_size_for(problem.monitor.count(), k.rows) == k.rows;
  const bool has_mass_inverse = problem.mass_kind.is == Definiteness::Is::definite;
  const auto is_affordable = [&] { return can_be_factored(k.entries); };
  if (which == Which::smallest && !is_whole && problem.has_definite_mass() &&
      k.rows >= 6 * lobpcg_block_size(problem.monitor.count())) {
    if (kind.build && kind.needs_entries && !k.entries)
      fail<Error>("eigsh: this preconditioner needs the matrix's entries, which an operator doesn't have");
    const auto is_safe = [&] { return !may_overlook_modes(problem); };
    if (kind.build) {
      methods.push_back(
          {is_safe, [&] { return lobpcg(problem, kind.build(local_system(k.entries)), "LOBPCG", false); }});
    } else if (k.entries && k.rows >= least_multigrid_rows) {
      methods.push_back({is_safe, [&] {
                           const OperatorPtr multigrid = multigrid_for(problem);
                           return multigrid && lobpcg(problem, multigrid, "LOBPCG with multigrid", true);
                         }});
    } else if (!k.entries && problem.is_uneven && is_safe()) {
      return {{always, [&] { return lobpcg(problem, row_scaling_for(problem), "LOBPCG", false); }}};
    }
  }
  add(
      which == Which::smallest && problem.massless, [&] { return is_definite_under_constraints(problem); },
      [&] { shift_and_invert(problem, 0); });
  add(
      which == Which::smallest && problem.has_entries(),
      [&] { return reduced(ReduceOp::min, real_diagonal(k.entries)) >= 0 && is_affordable(); },
      [&, which] { invert_at_edge(problem, which, true); });
  add(which == Which::nearest && problem.has_entries(), always,
      [&, shift] { shift_and_invert(problem, shift); });
  add(has_mass_inverse && (which != Which::nearest || is_whole), always,
      [&, which, shift] { lanczos(problem, which, shift); });
  add(which <= Which::smallest && problem.has_entries(),
      has_mass_inverse ? std::function(is_affordable) : always,
      [&, which] { invert_at_edge(problem, which, false); });
  return methods;
}

}  // namespace

Spectrum hermitian_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                              const EigenOptions& options) {
  if (active_observer() != nullptr)
    return observed_spectrum("eigsh", matrix, mass, [&](const SystemMatrix& left, const SystemMatrix* right) {
      return hermitian_eigenpairs(dtype, left, right, count, options);
    });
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
    return {uploaded(HostMatrix(0, 1), DType::f64),
            uploaded(HostMatrix(k.rows, 0), k.dtype),
            {},
            monitor.report()};

  const bool is_small = k.rows <= most_whole_rows || basis_size_for(count, k.rows) == k.rows;
  if (is_small && m && !m->entries) form_hermitian_entries(*m);
  if (is_small && !k.entries && (m || which == Which::nearest)) form_hermitian_entries(k);
  const bool has_entries = k.entries && (!m || m->entries);
  if (which == Which::nearest && !has_entries)
    fail<Error>(
        "eigsh: Which::nearest factors the matrix, and needs its entries, which an operator doesn't have");
  const std::optional<Selection> order = k.prepare(has_entries && which != Which::nearest &&
                                                   (!preconditioner.build || preconditioner.ignores_order));
  if (m && order) m->renumber(*order);
  if (m) m->prepare(false);

  Spectrum found;
  const auto find = [&](bool takes_whole_space) {
    if (takes_whole_space && !k.entries) form_hermitian_entries(k);
    HermitianProblem problem(k, m, monitor);
    problem.start = start_block("eigsh", options.start, k.dtype, k.rows, order);
    if (problem.start && problem.massless)
      assign_to(problem.start, diagonal_matrix(problem.massless->kept) * as_matrix(problem.start));
    problem.takes_whole_space = takes_whole_space;
    require_finite_end(problem, which);
    monitor.try_in_turn(methods_for(problem, which, options));
    found = problem.result;
    return true;
  };
  monitor.try_in_turn({{[] { return true; }, [&] { return find(false); }},
                       {[&] { return is_small; }, [&] { return find(true); }}});
  found = {found.values, in_given_order(found.vectors, order), {}, monitor.report()};
  fix_phases(found);
  return found;
}

}  // namespace lacuna::detail
