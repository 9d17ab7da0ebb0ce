// The largest singular values, by Golub and Kahan's bidiagonalisation with Baglama and Reichel's thick
// restarts.
#include "base/message.hpp"
#include "spectra/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

/// For a matrix with no more columns than rows. A * right = left * projected holds throughout.
class GolubKahan final : public RestartedProcess {
 public:
  GolubKahan(const GivenMatrix& a, const GivenMatrix& adjoint, Index size)
      : a_(a),
        adjoint_(adjoint),
        left_(a.dtype, a.rows, size),
        right_(a.dtype, a.cols, size + 1),
        projected_(Small::Zero(size, size)) {
    right_.draw(0);
  }

  RitzValues grow() override {
    const Index size = projected_.cols();
    double coupling = 0;
    for (Index j = kept_; j < size; ++j) {
      left_.column(j) = a_.product() * right_.column(j);
      projected_.col(j).head(j + 1) = left_.orthonormalise(j, 1);
      right_.column(j + 1) = adjoint_.product() * left_.column(j);
      coupling = right_.orthonormalise(j + 1, 1)(j + 1).real();
    }
    parts_ = small_svd(projected_);
    return {parts_.values, coupling * parts_.left.row(size - 1).cwiseAbs().transpose()};
  }

  void keep(Index count) override {
    left_.rotate(parts_.left.leftCols(count));
    right_.rotate(parts_.vectors.leftCols(count));
    right_.column(count) = right_.column(projected_.cols());
    projected_.setZero();
    projected_.diagonal().head(count) = parts_.values.head(count);
    kept_ = count;
  }

  void lock(Index count) override {
    projected_.bottomRows(projected_.rows() - count).setZero();
    right_.draw(count);
    kept_ = count;
  }

  Residuals confirm(const Monitor& monitor, Spectrum& result) const {
    const Index count = monitor.count();
    const auto copy_of = [&](const Basis& basis) {
      const DensePtr copy =
          dense_allocated(current_device(), a_.dtype, basis.rows(), count, Layout::col_major);
      assign_to(copy, basis.first(count));
      return copy;
    };
    result = {uploaded(parts_.values.head(count), DType::f64), copy_of(right_), copy_of(left_)};
    const double scale = parts_.values(0);
    Residuals actual{
        Eigen::VectorXd(count),
        Eigen::VectorXd::Constant(count, monitor.tolerance(scale, rounding_level(a_.epsilon) * scale)),
        scale};
    for (Index j = 0; j < count; ++j) {
      const AnyVector u = left_.column(j);
      const AnyVector v = right_.column(j);
      actual.norms(j) = std::hypot(norm_of(a_.product() * v - parts_.values(j) * u),
                                   norm_of(adjoint_.product() * u - parts_.values(j) * v));
    }
    return actual;
  }

 private:
  const GivenMatrix& a_;
  const GivenMatrix& adjoint_;
  Basis left_;
  Basis right_;
  Small projected_;
  SmallSpectrum parts_;
  Index kept_ = 0;
};

}  // namespace

Spectrum singular_triplets(DType dtype, const SystemMatrix& matrix, Index count,
                           const EigenOptions& options) {
  GivenMatrix a("svds", dtype, matrix);
  Monitor monitor("svds", dtype, count, lesser(a.rows, a.cols), options);
  if (options.which.value_or(Which::largest) != Which::largest && options.which != Which::largest_magnitude)
    fail<Error>("svds: it finds the largest values only; for others, use svd() on a dense matrix");
  if (state_of(options.preconditioner).build) fail<Error>("svds: only eigsh takes a preconditioner");
  if (a.given && !a.given->has_adjoint) fail<Error>("svds: give linear_operator() the adjoint's product too");
  if (count == 0)
    return {uploaded(Small(0, 1), DType::f64), uploaded(Small(a.cols, 0), a.dtype),
            uploaded(Small(a.rows, 0), a.dtype), monitor.report()};
  const std::optional<Selection> order = a.prepare(true);
  GivenMatrix adjoint = a.adjoint();
  const bool is_wide = a.rows < a.cols;
  if (is_wide) std::swap(a, adjoint);

  monitor.begin("restarted Golub-Kahan bidiagonalisation");
  GolubKahan process(a, adjoint, basis_size_for(count, a.cols));
  Spectrum found;
  restart_until_converged(process, a.cols,
                          {[&](const RitzValues& ritz) { return plain_estimate(ritz, monitor, a.epsilon); },
                           [&] { return process.confirm(monitor, found); }},
                          monitor);
  if (is_wide) std::swap(found.left, found.vectors);
  return {found.values, in_given_order(found.vectors, order), in_given_order(found.left, order),
          monitor.report()};
}

}  // namespace lacuna::detail
