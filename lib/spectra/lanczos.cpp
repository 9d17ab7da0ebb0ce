// Thick-restart Lanczos on a Hermitian problem: as it is, on a polynomial of it, or on its shifted inverse.
#include <array>

#include "base/message.hpp"
#include "spectra/hermitian_problem.hpp"
#include "spectra/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

// With fewer rows, a step costs its launches, whatever the size of the basis.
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
};

/// From one round on A itself. The start vector's weights on the Ritz values tell how many eigenvalues are
/// above each.
std::optional<Filter> filter_from(const RitzValues& ritz, const Small& vectors, double sign, Index count,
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

/// False if the cut was above a wanted value.
bool converges_with_filter(HermitianProblem& problem, KrylovSchur& process, double sign) {
  Monitor& monitor = problem.monitor;
  const Index count = monitor.count();
  const RitzValues first = process.grow();
  const std::optional<Filter> filter =
      filter_from(first, process.form().vectors, sign, count, problem.k.rows);
  if (!filter) return false;
  monitor.begin(text("thick-restart Lanczos on a polynomial of degree ", filter->degree));
  process.restart(filter->product(problem.k), score_for(Which::largest, 0), filter->start);
  const double range = filter->highest - filter->lowest;
  const double scale = std::abs(filter->highest);
  const double tolerance = monitor.tolerance(scale, rounding_level(problem.k.epsilon) * range);
  const auto estimate = [&](const RitzValues& ritz) -> std::optional<Residuals> {
    const Eigen::VectorXd heights = ritz.values.head(count).real().array() - 1;
    constexpr Index patience = 4;
    if (heights.minCoeff() < 0.01 && monitor.report().iterations >= patience) return std::nullopt;
    return Residuals{ritz.residuals.head(count), tolerance / range * heights,
                     scale / range * heights.maxCoeff()};
  };
  return restart_until_converged(process, problem.k.rows,
                                 {estimate, [&] { return problem.confirm(process.basis().first(count)); }},
                                 monitor);
}

KrylovSchur process_for(const HermitianProblem& problem, Multiply multiply, Score score) {
  const Index size = basis_size_for(problem.monitor.count(), problem.k.rows);
  return {Basis(problem.k.dtype, problem.k.rows, size + 1,
                problem.m ? std::optional(problem.m->product()) : std::nullopt),
          size, true, std::move(multiply), std::move(score)};
}

OperatorPtr factors_of(const SparsePtr& matrix, const Method& method) {
  return make_solver(matrix->dtype(), {{matrix->rows, matrix->cols}, [=] { return SparsePtr(matrix); }},
                     state_of(method), {});
}

/// A large mass matrix takes a few dozen steps of CG, and its factors would be large.
OperatorPtr mass_inverse(const GivenMatrix& mass) {
  constexpr Index most_factored_rows = 20'000;
  if (mass.entries && mass.rows <= most_factored_rows) {
    try {
      return factors_of(mass.entries, cholesky());
    } catch (const SingularError&) {
      fail<Error>("eigsh: the mass matrix isn't positive definite");
    }
  }
  const MethodChoice method = state_of(cg({.rtol = rounding_level(mass.epsilon)}));
  if (!mass.entries)
    return make_solver(mass.given->dtype, {{mass.rows, mass.cols}, {}, mass.given}, method, {});
  return make_solver(mass.dtype, {{mass.rows, mass.cols}, [&] { return mass.entries; }}, method,
                     state_of(jacobi()));
}

/// Rounding in the basis shows in rows with very large entries. One more solve takes it away.
Residuals confirm_inverted(HermitianProblem& problem, const OperatorPtr& inverse, const Basis& basis) {
  const Index count = problem.monitor.count();
  if (Residuals actual = problem.confirm(basis.first(count)); actual.have_converged()) return actual;
  Basis purer(problem.k.dtype, problem.k.rows, count,
              problem.m ? std::optional(problem.m->product()) : std::nullopt);
  for (Index j = 0; j < count; ++j) {
    purer.column(j) = inverse * problem.times_mass(basis.column(j));
    purer.orthonormalise(j, 0);
  }
  return problem.confirm(purer.first(count));
}

}  // namespace

void lanczos(HermitianProblem& problem, Which which, double shift) {
  Monitor& monitor = problem.monitor;
  const AnyExpression a = problem.m ? mass_inverse(*problem.m) * problem.k.product() : problem.k.product();
  if (!problem.m && which <= Which::smallest &&
      problem.k.rows >= greater(least_filtered_rows, 100 * monitor.count())) {
    KrylovSchur filtered = process_for(problem, product_with(a), score_for(which, shift));
    if (converges_with_filter(problem, filtered, which == Which::largest ? 1 : -1)) return;
  }
  monitor.begin("thick-restart Lanczos");
  KrylovSchur process = process_for(problem, product_with(a), score_for(which, shift));
  restart_until_converged(
      process, problem.k.rows,
      {[&](const RitzValues& ritz) { return plain_estimate(ritz, monitor, problem.k.epsilon); },
       [&] { return problem.confirm(process.basis().first(monitor.count())); }},
      monitor);
}

void shift_and_invert(HermitianProblem& problem, double shift, bool wants_smallest) {
  Monitor& monitor = problem.monitor;
  const SparsePtr mass = problem.m ? problem.m->entries : sparse_identity(problem.k.dtype, problem.k.rows);
  const double unit = greater(problem.least_row_size / reduced(ReduceOp::abs_max, mass), std::abs(shift));
  beside_shift(unit, monitor, [&](double offset) {
    monitor.begin("Lanczos on the shifted inverse");
    const OperatorPtr inverse =
        factors_of(formed(problem.k.entries - (shift - offset) * mass), wants_smallest ? cholesky() : ldlt());
    KrylovSchur process = process_for(
        problem, [&](const AnyVector& x, AnyVector y) { y = inverse * problem.times_mass(x); },
        [&](std::complex<double> value) {
          return wants_smallest ? value.real() : -std::abs(1 / value.real() - offset);
        });
    restart_until_converged(process, problem.k.rows,
                            {[&](const RitzValues& ritz) { return inverted_estimate(ritz, monitor, 1e-10); },
                             [&] { return confirm_inverted(problem, inverse, process.basis()); }},
                            monitor);
  });
}

}  // namespace lacuna::detail
