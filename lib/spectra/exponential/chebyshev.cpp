// The exponential times a vector, from Chebyshev polynomials, as in Tal-Ezer and Kosloff (1984).
#include <array>

#include "base/watcher.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/exponential/methods.hpp"

namespace lacuna::detail {
namespace {

// Rounding grows with the width of a step.
constexpr double widest_chebyshev_step = 1e6;

/// The degree beyond which the coefficients are under 1e-19.
double chebyshev_degree(double width, bool is_real) {
  return std::ceil(30 + (is_real ? std::sqrt(90 * width) : width + 14 * std::cbrt(width)));
}

/// The Bessel functions exp(-width) * I_k(width), or J_k(width), by Miller's backward recurrence.
std::vector<double> bessel_values(double width, bool is_real) {
  const auto degree = static_cast<std::size_t>(chebyshev_degree(width, is_real));
  std::vector<double> values(degree + 2);
  values[degree] = 1e-280;
  double sum = 0;
  for (std::size_t k = degree; k > 0; --k) {
    values[k - 1] = 2 * static_cast<double>(k) / width * values[k] + (is_real ? 1 : -1) * values[k + 1];
    if (is_real || k % 2 == 0) sum += 2 * values[k];
  }
  sum += values[0];
  values.pop_back();
  for (double& value : values) value /= sum;
  return values;
}

/// A step's error is relative to the growth that the interval allows, so each may allow only exp(5).
double chebyshev_steps(const SpectralInterval& interval) {
  const double growth = interval.is_real ? interval.centre.real() + interval.half_length : 0;
  return std::ceil(greater(greater(growth / 5, interval.half_length / widest_chebyshev_step), 1.0));
}

}  // namespace

std::optional<SpectralInterval> spectral_interval(const GivenMatrix& matrix) {
  const SparsePtr& a = matrix.entries;
  const bool is_real = is_hermitian(a);
  if (!is_real && reduced(ReduceOp::abs_max, a + adjoint(a)) > 1e-15 * reduced(ReduceOp::abs_max, a))
    return std::nullopt;
  // Gershgorin's discs.
  const AnyVector centres =
      vector_of({is_real ? Op::real : Op::imag, {vector_of(diagonal(a), a->rows)}}, a->rows);
  const AnyVector radii = vector_of(row_sums(abs(a)) - abs(centres), a->rows);
  const double least = reduced(ReduceOp::min, centres - radii);
  const double most = reduced(ReduceOp::max, centres + radii);
  const std::complex<double> direction = is_real ? 1 : std::complex<double>(0, 1);
  const SpectralInterval interval{direction * (least + most) / 2.0, greater((most - least) / 2, 1.0),
                                  is_real};
  // On a wider interval, slow rates would lose more digits than with rational steps.
  return interval.half_length <= (is_real ? 1 : 50) * widest_chebyshev_step ? std::optional(interval)
                                                                            : std::nullopt;
}

double chebyshev_products(const SpectralInterval& interval) {
  const double steps = chebyshev_steps(interval);
  return steps * chebyshev_degree(interval.half_length / steps, interval.is_real);
}

void advance_by_chebyshev(const GivenMatrix& matrix, const SpectralInterval& interval, AnyVector& x) {
  // A step's error is relative to x before it, so x may shrink to no less than this fraction in one step.
  constexpr double least_share = 1e-4;
  const std::array terms{unset_vector(matrix.dtype, matrix.rows), unset_vector(matrix.dtype, matrix.rows)};
  AnyVector sum = unset_vector(matrix.dtype, matrix.rows);
  const auto scaled_product = [&](double factor, const AnyVector& v) {
    return factor / interval.half_length * (matrix.entries * v - interval.centre * v);
  };
  double steps = chebyshev_steps(interval);
  for (double taken = 0; taken < steps;) {
    const double size = reduced(ReduceOp::abs_max, x);
    if (size < 1e-305) x = 0;
    if (size < 1e-305 || !std::isfinite(size)) return;
    const std::vector<double> weights = bessel_values(interval.half_length / steps, interval.is_real);
    AnyVector{terms[0]} = x;
    AnyVector{terms[1]} = scaled_product(1, x);
    sum = weights[0] * x + 2 * weights[1] * terms[1];
    for (std::size_t k = 2; k < weights.size(); ++k) {
      if (k % 32 == 0) Watcher::tell(static_cast<Index>(taken), 1 - taken / steps);
      AnyVector term = terms.at(k % 2);
      term = scaled_product(2, terms.at(1 - k % 2)) + (interval.is_real ? -1 : 1) * term;
      sum += 2 * weights[k] * term;
    }
    if (interval.is_real && reduced(ReduceOp::abs_max, sum) < least_share * size) {
      steps *= 4;
      taken *= 4;
      continue;
    }
    x = std::exp((interval.centre + (interval.is_real ? interval.half_length : 0)) / steps) * sum;
    ++taken;
  }
}

}  // namespace lacuna::detail
