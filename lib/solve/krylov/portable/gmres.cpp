// One cycle of GMRES, preconditioned from the right, so that its residual is the
// system's own. The flexible kind keeps the preconditioned basis too, so that the preconditioner may vary.
#include "solve/krylov/device_scalars.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

struct GmresScalars : Control {
  WideComplex norm;
  VectorFactor inverse_norm;
};

/// The small least-squares problem, which Givens rotations keep triangular.
struct Hessenberg {
  VectorFactor* projections;  // This iteration's column, and in the end the solution.
  VectorFactor* corrections;  // To those, from a second round. Null if there is none.
  WideComplex* triangle;      // Column j starts at j * (j + 1) / 2.
  WideComplex* cosines;
  WideComplex* sines;
  WideComplex* right;

  LACUNA_INLINE WideComplex& at(Index i, Index j) const { return triangle[j * (j + 1) / 2 + i]; }

  LACUNA_INLINE void add_column(GmresScalars& s, Index j) const {
    if (!s.is_running()) return s.set(s.inverse_norm, 0.0);
    if (j == 0) right[0] = {1, 0};
    const auto projection = [&](Index i) {
      const auto first = load_as<WideComplex>({projections + i}, s.dtype, {0, 0});
      return corrections != nullptr ? first + load_as<WideComplex>({corrections + i}, s.dtype, {0, 0})
                                    : first;
    };
    WideComplex carried = projection(0);
    for (Index i = 0; i < j; ++i) {
      at(i, j) = conjugate(cosines[i]) * carried + sines[i] * projection(i + 1);
      carried = cosines[i] * projection(i + 1) - sines[i] * carried;
    }
    const double length = std::hypot(magnitude(carried), s.norm.re);
    s.require(length > 0);
    at(j, j) = {length, 0};
    cosines[j] = (1 / length) * carried;
    sines[j] = {s.norm.re / length, 0};
    right[j + 1] = -sines[j] * right[j];
    right[j] = conjugate(cosines[j]) * right[j];
    s.record(magnitude(right[j + 1]));
    s.set(s.inverse_norm, 1 / s.norm.re);
  }

  LACUNA_INLINE void solve(DType dtype, Index count) const {
    for (Index j = count - 1; j >= 0; --j) {
      const WideComplex y = right[j] / at(j, j);
      store_as({projections + j}, dtype, {0, 0}, y);
      for (Index i = 0; i < j; ++i) right[i] = right[i] - at(i, j) * y;
    }
  }
};

template <bool IsFlexible>
class Gmres final : public Krylov {
 public:
  Gmres(const KrylovProblem& problem, const IterationOptions& options)
      : Krylov(problem),
        problem_(problem),
        restart_(lesser(options.restart, greater<Index>(problem.total_size(), 1))),
        basis_{r},
        memory_(current_device().array<WideComplex>(restart_ * (restart_ + 1) / 2 + 5 * restart_ + 1)),
        s_(problem.dtype) {
    WideComplex* next = memory_.data();
    auto* corrections = reinterpret_cast<VectorFactor*>(next + 4 * restart_ + 1);
    h_ = {reinterpret_cast<VectorFactor*>(next),
          problem.inner->is_local() ? nullptr : corrections,
          next + 5 * restart_ + 1,
          next + restart_,
          next + 2 * restart_,
          next + 3 * restart_};
  }

  const Control* control() const override { return s_.data(); }
  Index period() const override { return restart_; }
  Index longest_run() const override { return restart_; }
  void start(const Control& control) override { s_.reset(control); }

  void iterate(Index j) override {
    if (std::ssize(basis_) == j + 1) basis_.push_back(problem_.column());
    AnyVector& w = basis_[j + 1];
    if (IsFlexible && std::ssize(directions_) == j) directions_.push_back(problem_.preconditioned(basis_[j]));
    const AnyExpression direction =
        IsFlexible ? directions_[j] = preconditioned(basis_[j]) : preconditioned(basis_[j]);
    const AnyExpression product = problem_.matrix * direction;
    h_.corrections != nullptr ? project_twice(w, product, j) : project_in_turn(w, product, j);
    const Hessenberg h = h_;
    s_.update([h, j] LACUNA_HD(GmresScalars & s) { h.add_column(s, j); });
    w = s_[&GmresScalars::inverse_norm] * w;
  }

  void finish(Index iterations) override {
    const Hessenberg h = h_;
    s_.update([h, iterations] LACUNA_HD(GmresScalars & s) { h.solve(s.dtype, iterations); });
    for (Index i = 0; i < iterations; ++i) x += coefficient(i) * (IsFlexible ? directions_ : basis_)[i];
    if (!IsFlexible) x = preconditioned(x);
  }

 private:
  /// Modified Gram-Schmidt. Each pass takes out one projection, and finds the next.
  void project_in_turn(const AnyVector& w, const AnyExpression& product, Index j) {
    run({with_dot(w, product, basis_[0], projection(0))});
    for (Index i = 0; i < j; ++i)
      run({with_dot(w, w - coefficient(i) * basis_[i], basis_[i + 1], projection(i + 1))});
    run({with_norm(w, w - coefficient(j) * basis_[j], s_[&GmresScalars::norm])});
  }

  /// Classical Gram-Schmidt, twice. It reads more, but processes combine three times, not j + 2.
  void project_twice(AnyVector& w, const AnyExpression& product, Index j) {
    w = product;
    for (VectorFactor* factors : {h_.projections, h_.corrections}) {
      const auto factor = [&](Index i) { return scalar_at(memory_.buffer, factors + i, problem_.dtype); };
      for (Index i = 0; i <= j; ++i) run_ahead({only_dot(basis_[i], w, factor(i))});
      run({});
      for (Index i = 0; i <= j; ++i) w -= AnyExpression(Kind::scalar, factor(i)) * basis_[i];
    }
    run({only_norm(w, s_[&GmresScalars::norm])});
  }

  AnyExpression preconditioned(const AnyExpression& v) const {
    return problem_.preconditioner ? problem_.preconditioner * v : v;
  }
  DensePtr projection(Index i) const { return scalar_at(memory_.buffer, h_.projections + i, problem_.dtype); }
  AnyExpression coefficient(Index i) const { return {Kind::scalar, projection(i)}; }

  KrylovProblem problem_;
  Index restart_;
  std::vector<AnyVector> basis_;  // It grows only as far as it is used.
  std::vector<AnyVector> directions_;
  Array<WideComplex> memory_;
  Hessenberg h_{};
  DeviceScalars<GmresScalars> s_;
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::gmres(IterationOptions options) {
  return detail::krylov_method<detail::Gmres<false>>("GMRES", detail::Needs::any_matrix, std::move(options));
}

lacuna::Method lacuna::fgmres(IterationOptions options) {
  return detail::krylov_method<detail::Gmres<true>>("FGMRES", detail::Needs::any_matrix, std::move(options));
}
