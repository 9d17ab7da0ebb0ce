// The smallest singular values, by Lanczos on the inverse of [d I, A; A', -d I]. For the right-hand side
// (0, v), that gives (s u, -d v) / (s^2 + d^2), without the squared condition number of A' A.
#include "solve/system/probe_vector.hpp"
#include "spectra/eigen/inverses.hpp"
#include "spectra/eigen/krylov_schur.hpp"
#include "spectra/eigen/singular_problem.hpp"

namespace lacuna::detail {
namespace {

class AugmentedInverse {
 public:
  /// The damping is raised until the factors are usable.
  AugmentedInverse(const SingularProblem& problem, double damping, double rounding)
      : rows_(problem.a.rows),
        cols_(problem.a.cols),
        right_side_(unset_vector(problem.a.dtype, rows_ + cols_)),
        solution_(unset_vector(problem.a.dtype, rows_ + cols_)),
        damping_(damping),
        rounding_(rounding) {
    constexpr int most_tries = 6;
    const auto identity = [&](Index size) { return sparse_identity(problem.a.dtype, size); };
    for (int tries = 1; !inverse_; ++tries) {
      try {
        inverse_ = factored_inverse(formed({Op::block_matrix,
                                            {damping_ * identity(rows_), problem.a.entries,
                                             problem.adjoint.entries, -damping_ * identity(cols_)},
                                            Grid{2}}),
                                    Factoring::lu, 1);
      } catch (const SingularError&) {
        if (tries == most_tries) throw;
        damping_ *= 100;
        rounding_ *= 100;
      }
    }
  }

  /// The product with an operator whose eigenvalues are d^2 / (s^2 + d^2).
  AnyExpression product(const AnyVector& x) {
    solve(x, rows_);
    return -damping_ * part_of_solution(rows_, cols_);
  }

  SpectralTransform transform() const {
    using Value = SpectralTransform::Value;
    const auto value = [d = damping_](Value own) -> Value {
      return d * std::sqrt(greater(1 / greater(std::abs(own), 0x1p-900) - 1, 0.0));
    };
    return {epsilon_of(DType::f64), rounding_, 1e-10, value, [value, d = damping_](Value own, double wanted) {
              return std::abs(own) * wanted / (value(own).real() + d);
            }};
  }

  /// The left singular vector, up to a factor. For a value of 0, any vector outside the matrix's range will
  /// do.
  AnyExpression left_vector(const AnyVector& right, bool is_null, std::uint64_t seed) {
    solve(is_null ? probe_vector(rows_, seed) : right, is_null ? 0 : rows_);
    for (int step = 0; is_null && step < 4; ++step)
      solve(vector_of(damping_ * part_of_solution(0, rows_), rows_), 0);
    return damping_ * part_of_solution(0, rows_);
  }

 private:
  static AnyVector segment(const AnyVector& whole, Index first, Index count) {
    return AnyVector(std::make_shared<DenseState>(part_of(*whole.state(), {first, count, 1}, {0, 1, 1})));
  }
  AnyVector part_of_solution(Index first, Index count) const { return segment(solution_, first, count); }

  void solve(const AnyVector& part, Index first) {
    fill_dense(right_side_.state(), 0);
    segment(right_side_, first, part.state()->rows) = part;
    solution_ = inverse_ * right_side_;
  }

  Index rows_;
  Index cols_;
  AnyVector right_side_;
  AnyVector solution_;
  double damping_;
  double rounding_;
  OperatorPtr inverse_;
};

Residuals confirm_triplets(SingularProblem& problem, AugmentedInverse& inverse, const Basis& right) {
  const GivenMatrix& a = problem.a;
  const Index count = problem.monitor.count();
  const Eigen::VectorXd values =
      column_norms(as_matrix(block_of(a.product() * right.first(count), a.rows, count)), count);
  // The left vectors of values that are 0 come last, so that they are orthogonalised against the others.
  const Positions order = by_falling(values);
  Basis left(a.dtype, a.rows, count);
  for (Index j = 0; j < count; ++j) {
    left.column(j) = inverse.left_vector(right.column(order[j]),
                                         values(order[j]) <= 50 * inverse.transform().rounding, 3 + j);
    left.orthonormalise(j, 0);
  }
  return problem.confirm(left.vectors(), right.vectors(), left.first(count), right.first(count));
}

}  // namespace

void invert_augmented(SingularProblem& problem) {
  constexpr int most_moves = 4;
  const Index count = problem.monitor.count();
  const GivenMatrix& a = problem.a;
  double damping = 1e-13 * problem.least_row_or_column_norm();
  double rounding = damping / 50;
  for (int moves = 0;; ++moves) {
    problem.monitor.begin("Lanczos on the inverse of the augmented matrix");
    AugmentedInverse inverse(problem, damping, rounding);
    const SpectralTransform transform = inverse.transform();
    const Multiply multiply = [&](const AnyVector& x, AnyVector y) { y = inverse.product(x); };
    KrylovSchur process(Basis(a.dtype, a.cols, 1), true, multiply);
    if (problem.start) process.start_from(mixture_of(problem.start));
    const auto confirm = [&](const Positions& wanted) {
      Basis right(a.dtype, a.cols, count);
      process.purify(wanted, multiply, right);
      return confirm_triplets(problem, inverse, right);
    };
    // A solve's rounding grows along the null vectors, and hides the values that are far above the damping.
    const auto is_too_little = [&](const RitzValues& ritz) {
      const Eigen::VectorXd magnitudes = ritz.values.cwiseAbs();
      const double last = magnitudes(by_falling(magnitudes)[count - 1]);
      if (moves == most_moves || magnitudes.maxCoeff() < 1e-6 || last > 1e-8 * magnitudes.maxCoeff())
        return false;
      damping = 1e-2 * transform.value(greater(last, 1e-20)).real();
      rounding = transform.rounding;
      return true;
    };
    if (restart_until_converged(process,
                                {score_for(Which::smallest, 0), transform, confirm, problem.takes_whole_space,
                                 problem.start != nullptr, is_too_little},
                                problem.monitor))
      return;
  }
}

}  // namespace lacuna::detail
