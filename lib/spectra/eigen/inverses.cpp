#include "spectra/eigen/inverses.hpp"

#include "solve/direct/costs.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {
namespace {

void solve_and_refine(Factorisation& factors, const SparsePtr& matrix, int refinements, const AnyVector& b,
                      AnyVector x) {
  factors.solve(b, x.state(), false);
  for (int step = 0; step < refinements; ++step) {
    const AnyVector correction = unset_vector(x.dtype(), matrix->rows);
    factors.solve(vector_of(b - matrix * x, matrix->rows), correction.state(), false);
    x += correction;
  }
}

/// How many steps make a solve backward stable, or nothing if a few don't.
std::optional<int> refinements_needed(Factorisation& factors, const SparsePtr& matrix, int least, int most) {
  const Index rows = matrix->rows;
  const AnyVector x = unset_vector(matrix->dtype(), rows);
  const AnyVector b = unset_vector(matrix->dtype(), rows) = probe_vector(rows, 1);
  for (int count = least; count <= most; ++count) {
    solve_and_refine(factors, matrix, count, b, x);
    const AnyVector terms = vector_of(abs(matrix) * abs(x) + abs(b), rows);
    if (norm_of(vector_of(b - matrix * x, rows) / terms) <= 1e-14 * std::sqrt(static_cast<double>(rows)))
      return count;
  }
  return std::nullopt;
}

/// The shifted inverse, and the distance from the shift to the nearest value, by inverse iteration.
std::pair<ShiftedInverse, double> inverse_at(const Pencil& pencil, std::complex<double> shift,
                                             const ShiftSearch& search) {
  const AnyExpression shifted = pencil.k.entries - shift * pencil.mass_entries();
  const bool is_above = search.factoring == Factoring::cholesky && search.direction > 0;
  const OperatorPtr factors = factored_inverse(formed(is_above ? -1.0 * shifted : shifted), search.factoring);
  const Index rows = pencil.k.rows;
  const OperatorPtr inverse = !is_above
                                  ? factors
                                  : function_operator(factors->dtype, {rows, rows}, "an inverse", false,
                                                      [=](const DensePtr& in, const DensePtr& out) {
                                                        assign_to(out, -1.0 * (factors * AnyVector(in)));
                                                      });
  AnyVector x = unset_vector(inverse->dtype, rows) = probe_vector(rows, 2);
  double growth = norm_of(x);
  for (int step = 0; step < 3 && growth > 0; ++step)
    growth = norm_of(x = inverse * vector_of(pencil.times_mass(vector_of(x / growth, rows)), rows));
  return {{inverse, shift, growth > 0 ? pencil.rounding_of(x) : 0}, 1 / growth};
}

}  // namespace

OperatorPtr factored_inverse(const SparsePtr& matrix, Factoring factoring, int least_refinements) {
  // Refinement brings rounding of its own into each solve, so it is used only where the factors need it.
  constexpr int most_refinements = 4;
  const auto factors = std::make_shared<Factorisation>(matrix, FactorRequest{.factoring = factoring});
  const auto needed = [&] {
    return refinements_needed(*factors, matrix, least_refinements, most_refinements);
  };
  std::optional<int> count = factoring == Factoring::cholesky ? 0 : needed();
  while (!count && factors->strengthen()) count = needed();
  return function_operator(matrix->dtype(), {matrix->rows, matrix->cols}, "an inverse", false,
                           [=](const DensePtr& in, const DensePtr& out) {
                             solve_and_refine(*factors, matrix, count.value_or(most_refinements),
                                              AnyVector(in), AnyVector(out));
                           });
}

OperatorPtr iterated_inverse(const GivenMatrix& matrix, bool is_definite) {
  const Extents extents{matrix.rows, matrix.cols};
  const IterationOptions options{.rtol = rounding_level(matrix.epsilon) / 16};
  SystemMatrix system{extents};
  if (matrix.entries) {
    system.entries = [&] { return matrix.entries; };
  } else {
    system.product = function_operator(matrix.dtype, extents, "your operator", false,
                                       [a = matrix.product()](const DensePtr& in, const DensePtr& out) {
                                         assign_to(out, a * AnyVector(in));
                                       });
  }
  const OperatorPtr solver =
      make_solver(matrix.dtype, system, state_of(is_definite ? cg(options) : gmres(options)),
                  state_of(is_definite && matrix.entries ? jacobi() : Preconditioner()));
  return function_operator(matrix.dtype, extents, "an inverse", false,
                           [=](const DensePtr& in, const DensePtr& out) {
                             fill_dense(out, 0);
                             improve(*solver, *out, *in);
                           });
}

bool can_be_factored(const SparsePtr& matrix, double most_seconds) {
  return matrix && factors_within(matrix, most_seconds, !has_gpu_factoriser());
}

SpectralTransform ShiftedInverse::transform() const {
  using Value = SpectralTransform::Value;
  return {epsilon_of(DType::f64), 8 * rounding, 1e-10,
          [at = shift](Value own) { return own == 0.0 ? 0x1p1000 : at + 1.0 / own; },
          [](Value own, double wanted) { return wanted * std::abs(own) * std::abs(own); }};
}

ShiftedInverse inverse_beside(const Pencil& pencil, const ShiftSearch& search) {
  constexpr int most_tries = 12;
  // Nearer to a value than this many times its rounding, a solve has fewer than three digits.
  constexpr double least_distance = 300;
  const double unit = greater(pencil.least_ratio, std::abs(search.target));
  double offset = search.offset;
  for (int tries = 1;; ++tries) {
    try {
      const auto [found, distance] = inverse_at(pencil, search.target + search.direction * offset, search);
      if (!(distance < least_distance * found.rounding) || tries >= most_tries) return found;
      offset = greater(3 * offset, 4 * least_distance * found.rounding);
    } catch (const SingularError&) {
      offset = offset < 1e-6 * unit ? greater(1e3 * offset, 1e-12 * unit) : 30 * offset;
      if (tries >= most_tries || offset > search.most_offset)
        throw SingularError(
            search.factoring == Factoring::cholesky
                ? "no shift makes the matrix definite; use Which::nearest"
                : "the matrix is singular with any shift, so it shares a null vector with the mass matrix",
            0);
    }
  }
}

Condensation::Condensation(SparsePtr stiffness, const AnyExpression& dropped)
    : kept(unset_doubles(stiffness->rows) = 1.0 - dropped),
      dimension(std::llround(reduced(ReduceOp::sum, kept))),
      stiffness_(std::move(stiffness)) {}

AnyExpression Condensation::extended(const AnyVector& x) {
  const Index rows = stiffness_->rows;
  const AnyVector dropped = vector_of(1.0 - kept, rows);
  if (!inverse_) {
    const SparsePtr block = scaled_copy(*stiffness_, dropped, dropped, stiffness_->dtype());
    try {
      inverse_ = factored_inverse(formed(prune(formed(block + diagonal_matrix(kept)))), Factoring::none);
    } catch (const SingularError&) {
      throw SingularError(
          "the matrix is singular on the unknowns without mass, as with constraints; use Which::nearest", 0);
    }
  }
  return vector_of(x - inverse_ * vector_of(hadamard(dropped, stiffness_ * x), rows), rows);
}

}  // namespace lacuna::detail
