// Eigenvalues of a general matrix, by Krylov-Schur in complex arithmetic.
#include "base/message.hpp"
#include "spectra/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

class GeneralProblem {
 public:
  GeneralProblem(const GivenMatrix& matrix, Monitor& monitor) : a_(matrix), monitor_(monitor) {
    const AnyVector probe = probe_vector(a_.rows, 0);
    size_ = norm_of(a_.product() * probe) / norm_of(probe);
  }

  void iterate(const Score& score) {
    monitor_.begin("Krylov-Schur");
    run(
        a_.product(), score, [](std::complex<double> value) { return value; },
        [&](const RitzValues& ritz) { return plain_estimate(ritz, monitor_, a_.epsilon); });
  }

  void shift_and_invert(std::complex<double> shift) {
    beside_shift(greater(size_ > 0 ? size_ : 1, std::abs(shift)), monitor_, [&](double offset) {
      monitor_.begin("Krylov-Schur on the shifted inverse");
      const AnyExpression moved =
          shift.imag() == 0 ? AnyExpression(shift.real() - offset) : AnyExpression(shift - offset);
      const SparsePtr shifted = formed(a_.entries - moved * sparse_identity(a_.dtype, a_.rows));
      const OperatorPtr inverse = make_solver(
          shifted->dtype(), {{a_.rows, a_.cols}, [&] { return SparsePtr(shifted); }}, state_of(lu()), {});
      run(
          inverse,
          [=](std::complex<double> value) {
            return value == 0.0 ? -HUGE_VAL : -std::abs(1.0 / value - offset);
          },
          [=](std::complex<double> value) { return shift - offset + 1.0 / value; },
          [&](const RitzValues& ritz) { return inverted_estimate(ritz, monitor_, 1e-10); });
    });
  }

  Spectrum result;

 private:
  using Eigenvalue = std::function<std::complex<double>(std::complex<double>)>;

  void run(const AnyExpression& op, const Score& score, const Eigenvalue& eigenvalue,
           const decltype(RestartGoal::estimate)& estimate) {
    const Index size = basis_size_for(monitor_.count(), a_.rows);
    KrylovSchur process(Basis(DType::c128, a_.rows, size + 1), size, false, product_with(op), score);
    restart_until_converged(process, a_.rows, {estimate, [&] { return confirm(process, eigenvalue); }},
                            monitor_);
  }

  Residuals confirm(const KrylovSchur& process, const Eigenvalue& eigenvalue) {
    const Index count = monitor_.count();
    const Small triangle = process.form().triangle.topLeftCorner(count, count);
    const Eigen::VectorXcd values = triangle.diagonal().unaryExpr(eigenvalue);
    result = {uploaded(values, DType::c128),
              dense_allocated(current_device(), DType::c128, a_.rows, count, Layout::col_major)};
    assign_to(result.vectors,
              process.basis().first(count) * as_operand(eigenvectors_of_triangle(triangle), DType::c128));
    const double scale = values.cwiseAbs().maxCoeff();
    Residuals actual{
        Eigen::VectorXd(count),
        Eigen::VectorXd::Constant(count, monitor_.tolerance(scale, rounding_level(a_.epsilon) * size_)),
        scale};
    for (Index j = 0; j < count; ++j) {
      const AnyVector x(columns_of(result.vectors, j, 1));
      actual.norms(j) = norm_of(a_.product() * x - values(j) * x);
    }
    return actual;
  }

  const GivenMatrix& a_;
  Monitor& monitor_;
  double size_;  // A typical row's norm.
};

}  // namespace

Spectrum general_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                            const EigenOptions& options) {
  if (mass != nullptr) fail<Error>("eigs: it takes no mass matrix");
  const Which which = options.which.value_or(Which::largest_magnitude);
  GivenMatrix a("eigs", dtype, matrix, which == Which::nearest);
  require_square("eigs", a);
  Monitor monitor("eigs", dtype, count, a.rows, options);
  if (state_of(options.preconditioner).build) fail<Error>("eigs: only eigsh takes a preconditioner");
  if (count == 0)
    return {
        uploaded(Small(0, 1), DType::c128), uploaded(Small(a.rows, 0), DType::c128), {}, monitor.report()};
  const std::optional<Selection> order = a.prepare(which != Which::nearest);
  GeneralProblem problem(a, monitor);
  if (which != Which::nearest || basis_size_for(count, a.rows) == a.rows) {
    problem.iterate(score_for(which, options.shift));
  } else if (a.entries) {
    problem.shift_and_invert(options.shift);
  } else {
    fail<Error>(
        "eigs: Which::nearest factors the matrix, and needs its entries, which an operator doesn't have");
  }
  return {problem.result.values, in_given_order(problem.result.vectors, order), {}, monitor.report()};
}

}  // namespace lacuna::detail
