// One cycle of GMRES with modified Gram-Schmidt, preconditioned from the right, so that its residual is the
// system's own.
#include "data/dense.hpp"
#include "solve/krylov/scalars.hpp"

namespace lacuna::detail {
namespace {

struct GmresScalars : Control {
  Wide norm;
  VectorFactor inverse_norm;
};

/// The small least-squares problem, which Givens rotations keep triangular.
struct Hessenberg {
  VectorFactor* projections;  // This iteration's column, and in the end the solution.
  Wide* triangle;             // Column j starts at j * (j + 1) / 2.
  Wide* cosines;
  Wide* sines;
  Wide* right;

  LACUNA_INLINE Wide& at(Index i, Index j) const { return triangle[j * (j + 1) / 2 + i]; }

  LACUNA_INLINE void add_column(GmresScalars& s, Index j) const {
    if (!s.is_running()) return s.set(s.inverse_norm, 0.0);
    if (j == 0) right[0] = {1, 0};
    const auto projection = [&](Index i) { return load_as<Wide>({projections + i}, s.dtype, {0, 0}); };
    Wide carried = projection(0);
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
      const Wide y = right[j] / at(j, j);
      store_as({projections + j}, dtype, {0, 0}, y);
      for (Index i = 0; i < j; ++i) right[i] = right[i] - at(i, j) * y;
    }
  }
};

class Gmres final : public Krylov {
 public:
  Gmres(const KrylovProblem& problem, Index restart)
      : Krylov(problem),
        problem_(problem),
        restart_(restart),
        basis_{r},
        memory_(current_device().array<Wide>(restart * (restart + 1) / 2 + 4 * restart + 1)),
        s_(problem.dtype) {
    Wide* next = memory_.data();
    h_ = {reinterpret_cast<VectorFactor*>(next), next + 4 * restart + 1, next + restart, next + 2 * restart,
          next + 3 * restart};
  }

  const Control* control() const override { return s_.data(); }
  Index period() const override { return restart_; }
  Index longest_run() const override { return restart_; }
  void start(const Control& control) override { s_.reset(control); }

  void iterate(Index j) override {
    if (std::ssize(basis_) == j + 1) basis_.push_back(problem_.column());
    Column& w = basis_[j + 1];
    // Each pass takes out one projection, and finds the next.
    w.assign_with_dot(problem_.matrix * preconditioned(basis_[j]), basis_[0], projection(0));
    for (Index i = 0; i < j; ++i)
      w.assign_with_dot(w - coefficient(i) * basis_[i], basis_[i + 1], projection(i + 1));
    w.assign_with_norm(w - coefficient(j) * basis_[j], s_[&GmresScalars::norm]);
    const Hessenberg h = h_;
    s_.update([h, j] LACUNA_HD(GmresScalars & s) { h.add_column(s, j); });
    w = s_[&GmresScalars::inverse_norm] * w;
  }

  void finish(Index iterations) override {
    const Hessenberg h = h_;
    s_.update([h, iterations] LACUNA_HD(GmresScalars & s) { h.solve(s.dtype, iterations); });
    for (Index i = 0; i < iterations; ++i) x += coefficient(i) * basis_[i];
    x = preconditioned(x);
  }

 private:
  Value preconditioned(const Value& v) const {
    return problem_.preconditioner ? problem_.preconditioner * v : v;
  }
  DensePtr projection(Index i) const { return scalar_at(memory_.buffer, h_.projections + i, problem_.dtype); }
  Value coefficient(Index i) const { return {Kind::scalar, projection(i)}; }

  KrylovProblem problem_;
  Index restart_;
  std::vector<Column> basis_;  // It grows only as far as it is used.
  Array<Wide> memory_;
  Hessenberg h_{};
  DeviceScalars<GmresScalars> s_;
};

}  // namespace

std::unique_ptr<Krylov> make_gmres(const KrylovProblem& problem, Index restart) {
  return std::make_unique<Gmres>(problem, restart);
}

}  // namespace lacuna::detail
