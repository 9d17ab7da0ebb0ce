// Conjugate gradients, in three passes over memory an iteration.
#include "solve/krylov/cg_kernels.hpp"
#include "solve/krylov/device_scalars.hpp"
#include "solve/system/abilities.hpp"

namespace lacuna::detail {
namespace {

/// The reals of z, from a MixedPrecisionCore's output.
struct ScaledOutput {
  const float* scales;
  const float* output;
  int shift;  // 1 if two reals share a scale.

  LACUNA_INLINE double operator[](Index i) const {
    return static_cast<double>(scales[i >> shift]) * output[i];
  }
};

/// x += alpha * p and p = z + beta * p, which share their read of p. The coefficients are real.
template <class R, class Z>
void advance(Device& device, const CgScalars* s, Index count, R* x, R* p, Z z) {
  constexpr int batch = 16 / sizeof(R);
  const Index warps = ceil_div(count, Index{batch} * warp_lanes);
  for_each(device, warps * warp_lanes, [=] LACUNA_HD(Index thread) {
    // Backwards: the cache holds the end of z from the pass before, and the pass after wants the start of p.
    const Index first = (warps - 1 - thread / warp_lanes) * warp_lanes * batch + thread % warp_lanes;
    const auto alpha = static_cast<R>(s->alpha);
    const auto beta = static_cast<R>(s->beta);
    R new_x[batch];
    R new_p[batch];
    LACUNA_UNROLL
    for (Index n = 0; n < batch; ++n) {
      const Index i = first + n * warp_lanes;
      const R old_p = i < count ? p[i] : R{};
      new_x[n] = (i < count ? x[i] : R{}) + alpha * old_p;
      new_p[n] = (i < count ? z[i] : R{}) + beta * old_p;
    }
    LACUNA_UNROLL
    for (Index n = 0; n < batch && first + n * warp_lanes < count; ++n) {
      x[first + n * warp_lanes] = new_x[n];
      p[first + n * warp_lanes] = new_p[n];
    }
  });
}

/// A diagonal preconditioner's values, null for none, or nothing if it is of another kind.
std::optional<const void*> diagonal_values(Device& device, const OperatorPtr& preconditioner, DType dtype) {
  if (!preconditioner) return nullptr;
  const SparsePtr& matrix = preconditioner->matrix;
  if (!matrix || matrix->dtype() != dtype || matrix->values->rows != matrix->rows) return std::nullopt;
  const CsrView csr = matrix->pattern->csr;
  if (find_first(device, csr.rows,
                 [=] LACUNA_HD(Index i) { return csr.offsets[i] != i || csr.columns[i] != i; }) >= 0)
    return std::nullopt;
  return matrix->values->data;
}

std::optional<MixedPrecisionCore> mixed_precision_core_of(const KrylovProblem& problem) {
  const auto& core = abilities_of(problem.preconditioner).mixed_precision_core;
  return core && problem.preconditioner->dtype == problem.dtype && problem.inner->is_local() ? core()
                                                                                             : std::nullopt;
}

class Cg final : public Krylov {
 public:
  explicit Cg(const KrylovProblem& problem)
      : Krylov(problem),
        a_(problem.matrix),
        m_(problem.preconditioner),
        core_(mixed_precision_core_of(problem)),
        z_(core_ ? r : problem.preconditioned(r)),
        p_(problem.column()),
        q_(problem.column()),
        s_(problem.dtype) {
    const auto diagonal =
        core_ ? core_->scales.state()->data : diagonal_values(current_device(), m_, problem.dtype);
    if (!diagonal || !problem.inner->is_local() || current_device().info().prefers_vendor) return;
    const SparsePtr& matrix = problem.matrix->matrix;
    const CgState state{matrix ? matrix->pattern->csr : CsrView{},
                        matrix ? matrix->values->data : nullptr,
                        *diagonal,
                        x.state()->data,
                        r.state()->data,
                        (core_ ? core_->input : z_).state()->data,
                        p_.state()->data,
                        q_.state()->data,
                        s_.data(),
                        core_.has_value()};
    residual_ = cg_residual(current_backend(), state, problem.matrix->rows, problem.dtype);
    if (matrix && !core_) whole_ = whole_cg(current_device(), state, problem.dtype);
  }

  const Control* control() const override { return s_.data(); }
  bool has_one_kernel() const override { return static_cast<bool>(whole_); }
  void iterate_in_one_kernel() override { whole_(); }

  std::optional<Multiple> preconditioned_residual() const override {
    return core_ ? Multiple{core_->multiple(), hadamard_of(core_->scales, core_->output)} : Multiple{1, z_};
  }

  void start(const Control& control) override {
    s_.reset(control);
    if (core_) {
      core_->input = hadamard_of(core_->scales, r);
      core_->run(s_[&CgScalars::next_rho]);
      p_ = hadamard_of(core_->scales, core_->output);
    } else {
      if (m_) z_ = m_ * r;
      run({with_dot(p_, z_, r, s_[&CgScalars::next_rho])});
    }
    s_.update([] LACUNA_HD(CgScalars & s) { s.rho = s.next_rho.re; });
  }

  void iterate(Index /*number*/) override {
    run({with_dot(q_, a_ * p_, p_, s_[&CgScalars::curvature])});
    if (core_) return iterate_around_core();
    residual_ ? current_device().submit(residual_) : update_residual();
    current_device().submit([this, &device = current_device()] {
      dispatch(x.dtype(), [&]<class T>(T) {
        using R = RealPart<T>;
        const auto reals = [](const AnyVector& column) { return static_cast<R*>(column.state()->data); };
        advance<R, const R*>(device, s_.data(), x.state()->rows * (ComplexLike<T> ? 2 : 1), reals(x),
                             reals(p_), reals(z_));
      });
    });
  }

  void iterate_around_core() {
    if (residual_) {
      current_device().submit(residual_);
    } else {
      step_residual();
      run({});
      core_->input = hadamard_of(core_->scales, r);
      s_.update([] LACUNA_HD(CgScalars & s) { s.record(s.norm.re); });
    }
    core_->run(s_[&CgScalars::next_rho]);
    s_.update([] LACUNA_HD(CgScalars & s) { s.turn(s.next_rho.re); });
    current_device().submit([this, &device = current_device()] {
      const int shift = is_complex(x.dtype()) ? 1 : 0;
      const auto floats = [](const AnyVector& column) {
        return static_cast<const float*>(column.state()->data);
      };
      advance(device, s_.data(), x.state()->rows << shift, doubles_of(x), doubles_of(p_),
              ScaledOutput{floats(core_->scales), floats(core_->output), shift});
    });
  }

  void step_residual() {
    s_.update([] LACUNA_HD(CgScalars & s) { s.after_product(); });
    run_ahead({with_norm(r, r - s_[&CgScalars::step] * q_, s_[&CgScalars::norm])});
  }

  void update_residual() {
    step_residual();
    m_ ? run({with_dot(z_, m_ * r, r, s_[&CgScalars::next_rho])}) : run({});
    const bool is_preconditioned = m_ != nullptr;
    s_.update([is_preconditioned] LACUNA_HD(CgScalars & s) {
      s.after_sums(s.norm.re * s.norm.re, is_preconditioned ? s.next_rho.re : s.norm.re * s.norm.re);
    });
  }

 private:
  AnyExpression a_;
  OperatorPtr m_;
  std::optional<MixedPrecisionCore> core_;
  AnyVector z_;
  AnyVector p_;
  AnyVector q_;
  DeviceScalars<CgScalars> s_;
  Task residual_;
  Task whole_;
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::cg(IterationOptions options) {
  return detail::krylov_method<detail::Cg>("CG", detail::Needs::hermitian_matrix, std::move(options));
}
