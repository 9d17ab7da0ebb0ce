// Golub and Kahan's bidiagonalisation, with Baglama and Reichel's thick restarts.
#include "spectra/eigen/krylov_schur.hpp"
#include "spectra/eigen/singular_problem.hpp"

namespace lacuna::detail {
namespace {

/// A * right = left * projected holds throughout.
class GolubKahan final : public RestartedProcess {
 public:
  explicit GolubKahan(SingularProblem& problem)
      : problem_(problem),
        left_(problem.a.dtype, problem.a.rows, 1),
        right_(problem.a.dtype, problem.a.cols, 1) {
    right_.draw(0);
    if (!problem.start) return;
    right_.column(0) = mixture_of(problem.start);
    right_.orthonormalise(0, 0);
  }

  Index dimension() const override { return right_.rows(); }
  bool is_hermitian() const override { return true; }

  RitzValues grow(Index locked, Index size, const Score& score) override {
    const Index active = size - locked;
    locked_ = locked;
    left_.reserve(size);
    right_.reserve(size + 1);
    projected_.conservativeResizeLike(HostMatrix::Zero(size, size));
    double coupling = 0;
    for (Index j = kept_; j < size; ++j) {
      left_.column(j) = problem_.a.product() * right_.column(j);
      projected_.col(j).head(j + 1) = left_.orthonormalise(j, 1);
      right_.column(j + 1) = problem_.adjoint.product() * left_.column(j);
      coupling = right_.orthonormalise(j + 1, 1)(j + 1).real();
    }
    values_ = projected_.diagonal();
    Eigen::VectorXd residuals = Eigen::VectorXd::Zero(size);
    parts_ = {};
    if (active == 0) return {values_, residuals};
    const HostSpectrum found = host_svd(projected_.bottomRightCorner(active, active));
    const Positions order = by_falling(found.values.unaryExpr([&](double value) { return score(value); }));
    parts_ = {found.values(order), found.vectors(Eigen::indexing::all, order),
              found.left(Eigen::indexing::all, order)};
    values_.tail(active) = parts_.values;
    residuals.tail(active) = coupling * parts_.left.row(active - 1).cwiseAbs().transpose();
    return {values_, residuals};
  }

  void keep(Index count) override {
    left_.rotate(parts_.left.leftCols(count - locked_), locked_);
    right_.rotate(parts_.vectors.leftCols(count - locked_), locked_);
    right_.column(count) = right_.column(projected_.cols());
    projected_.setZero();
    projected_.diagonal().head(count) = values_.head(count);
    kept_ = count;
  }

  void restart(Index count) override {
    projected_.bottomRows(projected_.rows() - count).setZero();
    right_.draw(count);
    kept_ = count;
  }

  void deflate(Index count) override {
    const auto polish = [&](Basis& to, const GivenMatrix& matrix, const Basis& from) {
      for (Index j = deflated_; j < count; ++j) {
        to.column(j) = matrix.product() * from.column(j);
        to.orthonormalise(j, 0);
      }
    };
    for (int round = 0; round < 2; ++round) {
      polish(right_, problem_.adjoint, left_);
      polish(left_, problem_.a, right_);
    }
    left_.deflate(deflated_ = count);
    right_.deflate(count);
    restart(count);
  }

  Residuals confirm(const Positions& wanted) const {
    const Index end = greater(std::ranges::max(wanted) + 1, deflated_);
    return problem_.confirm(columns_at(left_.vectors(), wanted), columns_at(right_.vectors(), wanted),
                            left_.first(end), right_.first(end));
  }

 private:
  SingularProblem& problem_;
  Basis left_;
  Basis right_;
  HostMatrix projected_;
  Eigen::VectorXcd values_;
  HostSpectrum parts_;  // The SVD of the projected matrix, without the locked vectors.
  Index kept_ = 0;
  Index locked_ = 0;
  Index deflated_ = 0;
};

}  // namespace

void golub_kahan(SingularProblem& problem, Which which) {
  problem.monitor.begin("restarted Golub-Kahan bidiagonalisation");
  GolubKahan process(problem);
  restart_until_converged(process,
                          {score_for(which, 0),
                           {problem.a.epsilon},
                           [&](const Positions& wanted) { return process.confirm(wanted); },
                           problem.takes_whole_space,
                           problem.start != nullptr},
                          problem.monitor);
}

}  // namespace lacuna::detail
