// The exponential times a vector, from steps with the Taylor series, as in Al-Mohy and Higham (2011).
#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/system/probe_vector.hpp"
#include "spectra/exponential/methods.hpp"

namespace lacuna::detail {
namespace {

// The terms of a step can be exp(2 * this) times its result, which costs four digits of 16.
constexpr double series_step_norm = 5;

/// After this many terms, what is left is rounding even for the mode that decays fastest. A short step takes
/// more than that, for the far ends of chains.
int series_degree(double norm) {
  int degree = 0;
  for (double term = std::exp(norm); degree < 18 || term > 1e-16; term *= norm / ++degree) {
  }
  return degree;
}

/// Collatz and Wielandt's bound on the spectral radius. It finds `units` for the unknowns that balance the
/// matrix, so a norm that comes from uneven ones doesn't count.
double balanced_norm(const SparsePtr& magnitudes, AnyVector& units) {
  constexpr int most_sweeps = 40;
  const auto root = [](const AnyExpression& value) { return sqrt(value); };
  AnyVector sums = unset_doubles(magnitudes->rows);
  double least = HUGE_VAL;
  for (int sweep = 0, idle = 0; sweep < most_sweeps; ++sweep) {
    sums = magnitudes * units;
    const double bound = reduced(ReduceOp::max, sums / units);
    idle = bound < 0.9 * least ? 0 : idle + 1;
    least = lesser(least, bound);
    if (least <= series_step_norm || idle == 2 || !std::isfinite(bound)) break;
    units = hadamard(root(units), root(sums + units));
    units = maximum(units / reduced(ReduceOp::max, units), 1e-150);
  }
  return least;
}

/// From the power method, with a margin. Entries of mixed signs make it far less than any bound.
double estimated_radius(const GivenMatrix& a, std::complex<double> centre, const AnyVector& units) {
  constexpr int unmeasured = 16;
  constexpr int measured = 8;
  AnyVector v = unset_vector(a.dtype, a.rows) = hadamard(units, probe_vector(a.rows, 0));
  AnyVector next = unset_vector(a.dtype, a.rows);
  double logarithms = 0;
  for (int k = 0; k < unmeasured + measured; ++k) {
    next = a.product() * v - centre * v;
    const double size = norm_of(next / units);
    if (!std::isfinite(size) && !a.entries)
      fail<Error>("expm: a product with the matrix gave a NaN or an infinity");
    if (size == 0 || !std::isfinite(size)) return size;
    if (k >= unmeasured) logarithms += std::log(size);
    v = next / size;
  }
  return 1.3 * std::exp(logarithms / measured);
}

}  // namespace

SpectralDisc spectral_disc(const GivenMatrix& matrix) {
  AnyVector units(dense_filled(DType::f64, matrix.rows, 1, Layout::row_major, 1));
  if (!matrix.entries) return {0, estimated_radius(matrix, 0, units)};
  const AnyVector diagonal = vector_of(detail::diagonal(matrix.entries), matrix.rows);
  const auto middle = [&](Op part) {
    return reduced(ReduceOp::min, {part, {diagonal}}) / 2 + reduced(ReduceOp::max, {part, {diagonal}}) / 2;
  };
  const std::complex<double> centre(middle(Op::real), is_complex(matrix.dtype) ? middle(Op::imag) : 0);
  const AnyExpression identity = sparse_identity(matrix.dtype, matrix.rows);
  const double bound = balanced_norm(formed(abs(matrix.entries - centre * identity)), units);
  return {centre,
          bound <= 4 * series_step_norm ? bound : lesser(bound, estimated_radius(matrix, centre, units))};
}

double series_products(const SpectralDisc& disc) {
  return greater(18.0, disc.radius / series_step_norm * series_degree(series_step_norm));
}

void advance_by_series(const GivenMatrix& matrix, const SpectralDisc& disc, AnyVector& x) {
  constexpr double most_steps = 1e7;
  constexpr int spare_terms = 12;
  // An operator in single precision has no digits to lose.
  const double step_norm = matrix.epsilon > 1e-10 ? 2 : series_step_norm;
  AnyVector sum = unset_vector(matrix.dtype, matrix.rows);
  const std::array terms{unset_vector(matrix.dtype, matrix.rows), unset_vector(matrix.dtype, matrix.rows)};
  // Whether the series converged. It doesn't if the radius was underestimated.
  const auto sums_up = [&](double time) {
    const int degree = series_degree(time * disc.radius);
    sum = x;
    for (int k = 1; k <= degree + spare_terms; ++k) {
      const AnyVector& last = k == 1 ? x : terms.at(k % 2);
      AnyVector term = terms.at(1 - k % 2);
      term = time / k *
             (disc.centre == 0.0 ? matrix.product() * last : matrix.product() * last - disc.centre * last);
      sum += term;
      if (k >= degree && !(norm_of(term) > 1e-15 * norm_of(sum))) return true;
    }
    return false;
  };
  // Each step's factor exp(centre / steps) must stay in range too.
  double steps = std::ceil(
      greater(greater(disc.radius / step_norm, lesser(std::abs(disc.centre.real()) / 300, 8.0)), 1.0));
  for (double taken = 0; taken < steps;) {
    // What grows as fast as the radius says overflows in 200 steps.
    if (!std::isfinite(steps) || (taken > 200 && steps - taken > most_steps))
      throw ConvergenceError(
          text("expm: the matrix's norm is too large, since it would take ", steps - taken, " steps"),
          HUGE_VAL);
    Watcher::tell(static_cast<Index>(taken), 1 - taken / steps);
    if (!sums_up(1 / steps)) {
      steps *= 2;
      taken *= 2;
      continue;
    }
    x = std::exp(disc.centre / steps) * sum;
    ++taken;
    const double largest = reduced(ReduceOp::abs_max, x);
    if (!std::isfinite(largest)) return;
    // Below this, rounding can keep a number from decaying any further.
    if (largest < 1e-320) {
      x = 0;
      return;
    }
  }
}

}  // namespace lacuna::detail
