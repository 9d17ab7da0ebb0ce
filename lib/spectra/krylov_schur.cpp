#include "spectra/krylov_schur.hpp"

namespace lacuna::detail {

KrylovSchur::KrylovSchur(Basis basis, Index size, bool is_hermitian, Multiply multiply, Score score)
    : basis_(std::move(basis)),
      is_hermitian_(is_hermitian),
      multiply_(std::move(multiply)),
      score_(std::move(score)),
      projected_(Small::Zero(size + 1, size)) {
  basis_.draw(0);
}

RitzValues KrylovSchur::grow() {
  const Index size = projected_.cols();
  for (Index j = kept_; j < size; ++j) {
    multiply_(basis_.column(j), basis_.column(j + 1));
    projected_.col(j).head(j + 2) = basis_.orthonormalise(j + 1, is_hermitian_ ? 2 : j + 1);
  }
  form_ = sorted_schur(projected_.topRows(size), is_hermitian_, score_);
  return {form_.triangle.diagonal(), (projected_.row(size) * form_.vectors).cwiseAbs().transpose()};
}

void KrylovSchur::keep(Index count) {
  const Index size = projected_.cols();
  const Small couplings = projected_.row(size) * form_.vectors.leftCols(count);
  basis_.rotate(form_.vectors.leftCols(count));
  basis_.column(count) = basis_.column(size);
  projected_.setZero();
  projected_.topLeftCorner(count, count) = form_.triangle.topLeftCorner(count, count);
  projected_.row(count).head(count) = couplings;
  kept_ = count;
}

void KrylovSchur::lock(Index count) {
  projected_.bottomRows(projected_.rows() - count).setZero();
  basis_.draw(count);
  kept_ = count;
}

void KrylovSchur::restart(Multiply multiply, Score score, const Eigen::VectorXcd& weights) {
  multiply_ = std::move(multiply);
  score_ = std::move(score);
  basis_.rotate(form_.vectors * weights.normalized());
  projected_.setZero();
  kept_ = 0;
}

Residuals plain_estimate(const RitzValues& ritz, const Monitor& monitor, double epsilon) {
  const Index count = monitor.count();
  const double scale = ritz.values.head(count).cwiseAbs().maxCoeff();
  const double allowed =
      monitor.tolerance(scale, rounding_level(epsilon) * ritz.values.cwiseAbs().maxCoeff());
  return {ritz.residuals.head(count), Eigen::VectorXd::Constant(count, allowed / 2), scale};
}

Residuals inverted_estimate(const RitzValues& ritz, const Monitor& monitor, double accuracy) {
  const Eigen::VectorXd sizes = ritz.values.head(monitor.count()).cwiseAbs();
  return {ritz.residuals.head(monitor.count()), accuracy * sizes, sizes.minCoeff()};
}

Score score_for(Which which, std::complex<double> shift) {
  return [=](std::complex<double> value) {
    return which == Which::largest             ? value.real()
           : which == Which::smallest          ? -value.real()
           : which == Which::largest_magnitude ? std::abs(value)
                                               : -std::abs(value - shift);
  };
}

void beside_shift(double unit, const Monitor& monitor, const std::function<void(double)>& attempt) {
  for (const double offset : {0.0, 1e-9, 1e-6}) {
    try {
      return attempt(offset * unit);
    } catch (const SingularError&) {  // NOLINT(bugprone-empty-catch): the next offset follows.
    } catch (const ConvergenceError&) {
      if (!monitor.may_go_on() || monitor.report().outcome == Outcome::iteration_limit) throw;
    }
  }
  attempt(1e-4 * unit);
}

}  // namespace lacuna::detail
