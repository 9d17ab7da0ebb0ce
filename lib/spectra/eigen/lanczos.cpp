// Thick-restart Lanczos on a Hermitian problem: as it is, or on a polynomial of it.
#include <array>

#include "base/message.hpp"
#include "spectra/eigen/hermitian_problem.hpp"
#include "spectra/eigen/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

// With fewer rows, kernel launches dominate a step, so a filter saves nothing.
constexpr Index least_filtered_rows = 10'000;

/// Chebyshev's polynomial in sign * A. It stays within 1 up to `cut` and grows from there, so it has the same
/// largest eigenvectors, and each costly step of Lanczos does the work of several.
struct Filter {
  double sign;
  double lowest;
  double cut;
  double highest;
  int degree;  // Odd, so that it is negative if `lowest` was too high.
  Eigen::VectorXcd start;

  Multiply product(const GivenMatrix& matrix) const {
    const double half = (cut - lowest) / 2;
    const std::array terms{unset_vector(matrix.dtype, matrix.rows), unset_vector(matrix.dtype, matrix.rows)};
    return [a = matrix.product(), slope = sign / half, middle = (cut - half) / half, last = degree, terms](
               const AnyVector& x, AnyVector y) {
      const auto term = [&](int k) { return k == 0 ? x : k == last ? y : terms.at(k % 2); };
      term(1) = slope * (a * x) - middle * x;
      for (int k = 2; k <= last; ++k)
        term(k) = (2 * slope) * (a * term(k - 1)) - (2 * middle) * term(k - 1) - term(k - 2);
    };
  }

  SpectralTransform transform(double epsilon) const {
    using Value = SpectralTransform::Value;
    const double range = highest - lowest;
    // The polynomial has no inverse below the cut, so any map that keeps the order will do there.
    const auto value = [*this](Value own) -> Value {
      const double height = own.real();
      return sign * (cut + (cut - lowest) / 2 *
                               ((height > 1 ? std::cosh(std::acosh(height) / degree) : height) - 1));
    };
    return {epsilon, resolved_share(epsilon) * rounding_level(epsilon) * range, HUGE_VAL, value,
            [=](Value own, double wanted) { return wanted / range * (own.real() - 1); }};
  }
};

/// Chooses the filter from one round of Lanczos on A itself. The start vector's weights on the Ritz values
/// estimate how many eigenvalues are above each.
std::optional<Filter> filter_from(const RitzValues& ritz, const HostMatrix& vectors, double sign, Index count,
                                  Index rows) {
  constexpr int highest_degree = 25;
  const Eigen::VectorXd values = sign * ritz.values.real();
  const Index last = values.size() - 1;
  Index above = 0;
  for (double weight = 0;
       above < last && weight * static_cast<double>(rows) < static_cast<double>(4 * count + 20); ++above)
    weight += std::norm(vectors(0, above));
  Filter filter{
      sign, values(last) - ritz.residuals(last), values(above), values(0), 1, vectors.row(0).adjoint()};
  const double share = (filter.highest - filter.cut) / (filter.highest - filter.lowest);
  if (!(share > 1e-6 && share < 0.7)) return std::nullopt;
  // The polynomial then reaches a few hundred at most.
  filter.degree = static_cast<int>(lesser<double>(3 / std::sqrt(share), highest_degree) - 1) / 2 * 2 + 1;
  filter.start.tail(last - above).setZero();
  return filter;
}

KrylovSchur process_for(const HermitianProblem& problem, Multiply multiply) {
  return {problem.basis(basis_size_for(problem.monitor.count(), problem.k.rows) + 1), true,
          std::move(multiply)};
}

Residuals confirm_columns(HermitianProblem& problem, const Basis& basis, const Positions& wanted) {
  const Index count = problem.monitor.count();
  if (std::ranges::max(wanted) < count && !problem.massless) return problem.confirm(basis.first(count));
  const DensePtr vectors = columns_at(basis.vectors(), wanted);
  for (Index j = 0; problem.massless && j < count; ++j) {
    AnyVector x(columns_of(vectors, j, 1));
    x = problem.massless->extended(x);
  }
  return problem.confirm(as_matrix(vectors));
}

/// False if the cut was above a wanted value.
bool converges_with_filter(HermitianProblem& problem, Which which) {
  Monitor& monitor = problem.monitor;
  const Index count = monitor.count();
  const Index size = basis_size_for(count, problem.k.rows);
  KrylovSchur process = process_for(problem, product_with(problem.k.product()));
  const RitzValues first = process.grow(0, size, score_for(which, 0));
  const std::optional<Filter> filter =
      filter_from(first, process.form().vectors, which == Which::largest ? 1 : -1, count, problem.k.rows);
  if (!filter) return false;
  monitor.begin(text("thick-restart Lanczos on a polynomial of degree ", filter->degree));
  process.change_operator(filter->product(problem.k));
  process.start_from(problem.start
                         ? mixture_of(problem.start)
                         : process.basis().first(size) *
                               AnyVector(uploaded(process.form().vectors * filter->start, problem.k.dtype)));
  const auto is_below_cut = [&](const RitzValues& ritz) {
    constexpr Index stall_limit = 4;
    return ritz.values.head(count).real().minCoeff() < 1.01 && monitor.report().iterations >= stall_limit;
  };
  return restart_until_converged(
      process,
      {score_for(which, 0), filter->transform(problem.k.epsilon),
       [&](const Positions& wanted) { return confirm_columns(problem, process.basis(), wanted); }, false,
       problem.start != nullptr, is_below_cut},
      monitor);
}

}  // namespace

void lanczos(HermitianProblem& problem, Which which, double shift) {
  Monitor& monitor = problem.monitor;
  problem.excuse_normwise_rounding();
  // A polynomial would raise a penalty beyond the range of the numbers.
  if (!problem.m && !problem.is_uneven && which <= Which::smallest &&
      problem.k.rows >= greater(least_filtered_rows, 100 * monitor.count()) &&
      converges_with_filter(problem, which))
    return;
  const AnyExpression a = problem.m ? problem.mass_inverse() * problem.k.product() : problem.k.product();
  const Multiply condensed = [&](const AnyVector& x, AnyVector y) {
    Condensation& massless = problem.massless.value();
    y = hadamard(massless.kept, a * massless.extended(x));
  };
  monitor.begin("thick-restart Lanczos");
  KrylovSchur process = process_for(problem, problem.massless ? condensed : product_with(a));
  if (problem.start) process.start_from(mixture_of(problem.start));
  restart_until_converged(
      process,
      {score_for(which, shift),
       {problem.epsilon()},
       [&](const Positions& wanted) { return confirm_columns(problem, process.basis(), wanted); },
       problem.takes_whole_space,
       problem.start != nullptr},
      monitor);
}

}  // namespace lacuna::detail
