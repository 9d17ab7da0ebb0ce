// Least squares by Fong and Saunders' LSMR. Damping is more rows below the matrix.
#include <array>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "lacuna/spectra/least_squares.hpp"
#include "solve/inner_product.hpp"
#include "solve/strategy.hpp"
#include "spectra/uneven_fit.hpp"

namespace lacuna::detail {
namespace {

AnyVector rows_of(const DensePtr& vector, Index first, Index count) {
  return AnyVector(std::make_shared<DenseState>(part_of(*vector, {first, count, 1}, {0, 1, 1})));
}

/// The vectors and norms of Golub and Kahan's bidiagonalisation. It runs a few steps ahead, so that it seldom
/// waits.
class Bidiagonalisation {
 public:
  struct Step {
    double beta;
    double alpha;
    AnyVector v;
  };

  /// The first step normalises `start`, which it overwrites.
  Bidiagonalisation(AnyExpression a, AnyExpression adjoint, const AnyVector& start, Index cols)
      : a_(std::move(a)),
        adjoint_(std::move(adjoint)),
        u_(start),
        norms_(unset_doubles(2 * Index{ahead}).state()) {
    for (int k = 0; k < ahead; ++k) v_.push_back(unset_vector(start.dtype(), cols));
  }

  Step next() {
    const int place = static_cast<int>(taken_ % ahead);
    if (place == 0) {
      for (int k = 0; k < ahead; ++k) enqueue(k, taken_ + k == 0);
      read_dense(*norms_, Layout::row_major, known_.data());
    }
    ++taken_;
    const double beta = known_.at(2 * static_cast<std::size_t>(place));
    return {beta, beta == 0 ? 0 : known_.at(2 * static_cast<std::size_t>(place) + 1), v_[place]};
  }

 private:
  static constexpr int ahead = 4;

  void enqueue(int place, bool is_first) {
    const int before = (place + ahead - 1) % ahead;
    const auto norm_at = [&](int k) { return rows_of(norms_, k, 1).state(); };
    const auto scalar = [&](int k) { return AnyExpression(Kind::scalar, norm_at(k)); };
    const InnerProduct inner;
    inner.run({with_norm(u_, is_first ? AnyExpression(u_) : a_ * v_[before] - scalar(2 * before + 1) * u_,
                         norm_at(2 * place))});
    u_ = u_ / scalar(2 * place);
    inner.run({with_norm(v_[place], is_first ? adjoint_ * u_ : adjoint_ * u_ - scalar(2 * place) * v_[before],
                         norm_at(2 * place + 1))});
    v_[place] = v_[place] / scalar(2 * place + 1);
  }

  AnyExpression a_;
  AnyExpression adjoint_;
  AnyVector u_;
  std::vector<AnyVector> v_;
  DensePtr norms_;
  std::array<double, 2 * std::size_t{ahead}> known_{};
  Index taken_ = 0;
};

/// The two sets of rotations, for a matrix and a residual that were scaled to about 1.
struct LsmrRotations {
  double alpha_bar = 1;
  double rho = 1;
  double rho_bar = 1;
  double c_bar = 1;
  double s_bar = 0;
  double gradient = 1;  // Its size is norm(adjoint(A) * r).
  double residual = 1;  // LSQR's, which is a little less than this method's.

  struct Factors {
    double of_last_step;
    double of_step;
    double of_direction;
  };

  Factors advance(double beta, double alpha) {
    const double before = rho * rho_bar;
    rho = std::hypot(alpha_bar, beta);
    const double theta = beta / rho * alpha;
    residual *= beta / rho;
    alpha_bar *= alpha / rho;
    const double theta_bar = s_bar * rho;
    rho_bar = std::hypot(c_bar * rho, theta);
    c_bar *= rho / rho_bar;
    s_bar = theta / rho_bar;
    const double zeta = c_bar * gradient;
    gradient *= -s_bar;
    return {theta_bar * rho / before, zeta / (rho * rho_bar), theta / rho};
  }
};

class Lsmr final : public Strategy {
 public:
  Lsmr(GivenMatrix a, GivenMatrix adjoint, std::optional<Selection> order, LeastSquaresOptions options)
      : a_(std::move(a)),
        adjoint_(std::move(adjoint)),
        order_(std::move(order)),
        options_(std::move(options)) {}

  SolveReport improve(AnyVector& guess, const AnyVector& right) override {
    const auto ordered = [&](const AnyVector& given) {
      return order_ ? AnyExpression(Op::select, {given}, Selections{*order_, {true, {}, {}}})
                    : AnyExpression(given);
    };
    AnyVector x = unset_vector(a_.dtype, a_.cols) = ordered(guess);
    const AnyVector b(a_.dtype, a_.rows + (options_.damp > 0 ? a_.cols : 0));
    const AnyVector own = rows_of(b.state(), 0, a_.rows) = ordered(right);
    SolveReport report = iterate(x, b, options_.rtol.value_or(default_tolerance(guess.dtype())));
    report.residual = norm_of(own - a_.product() * x) / norm_of(own);
    const AnyVector result = unset_vector(guess.dtype(), a_.cols) =
        AnyVector(in_given_order(x.state(), order_));
    if (std::isfinite(reduced(ReduceOp::abs_max, result))) {
      guess = result;
    } else {
      report.outcome = Outcome::breakdown;
    }
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& /*kind*/) override {
    return std::make_unique<Lsmr>(adjoint_, a_, order_, options_);
  }
  double log_determinant() override { fail<Error>("log_determinant: lsmr() has no factors; use lu()"); }
  std::string describe() const override {
    return text("LSMR in double precision, for a matrix of ", a_.rows, " x ", a_.cols, ".");
  }

 private:
  /// The matrix with damp times the identity below it.
  AnyExpression damped() const {
    return function_operator(
        a_.dtype, {a_.rows + a_.cols, a_.cols}, "the damped matrix", false,
        [this](const DensePtr& in, const DensePtr& out) {
          rows_of(out, 0, a_.rows) = a_.product() * AnyVector(in);
          rows_of(out, a_.rows, a_.cols) = options_.damp * AnyVector(in);
        },
        [this](const DensePtr& in, const DensePtr& out) {
          AnyVector{out} =
              adjoint_.product() * rows_of(in, 0, a_.rows) + options_.damp * rows_of(in, a_.rows, a_.cols);
        });
  }

  SolveReport iterate(AnyVector& x, const AnyVector& b, double rtol) const {
    const AnyExpression a = options_.damp > 0 ? damped() : a_.product();
    const AnyExpression adjoint = options_.damp > 0 ? adjoint_of(a) : adjoint_.product();
    const Index rows = b.state()->rows;
    const double b_norm = norm_of(b);
    Bidiagonalisation process(a, adjoint, vector_of(b - a * x, rows), a_.cols);
    const Bidiagonalisation::Step first = process.next();
    SolveReport report{"LSMR", Outcome::converged, 0, 0, {first.beta / b_norm}};
    const auto fits_all_lines = [&] {
      return fits_small_lines(a_, adjoint_, options_.damp, x, rows_of(b.state(), 0, a_.rows), rtol);
    };
    if (first.alpha == 0 || (first.beta <= rtol * b_norm && fits_all_lines())) return report;

    double a_norm = first.alpha;
    const auto is_confirmed = [&] {
      const AnyVector r = vector_of(b - a * x, rows);
      const double r_norm = norm_of(r);
      const double rounding = 8 * a_.epsilon * (b_norm + a_norm * norm_of(x));
      return (r_norm <= rtol * b_norm ||
              norm_of(adjoint * (r / r_norm)) / a_norm <= rtol + rounding / r_norm) &&
             fits_all_lines();
    };
    const AnyVector direction = vector_of(first.v, a_.cols);
    const AnyVector step(a_.dtype, a_.cols);
    const Index limit = options_.max_iterations.value_or(greater<Index>(1000, 10 * lesser(a_.rows, a_.cols)));
    LsmrRotations rotations;
    for (double goal = greater(rtol, a_.epsilon); report.iterations < limit;) {
      const auto [beta, alpha, v] = process.next();
      if (!std::isfinite(alpha + beta + first.alpha)) return ended(report, Outcome::breakdown);
      a_norm = greater(a_norm, std::hypot(alpha, beta));
      const LsmrRotations::Factors factors = rotations.advance(beta / first.alpha, alpha / first.alpha);
      InnerProduct().run({{step, direction - factors.of_last_step * step},
                          {x, x + factors.of_step * (first.beta / first.alpha) * step},
                          {direction, v - factors.of_direction * direction}});
      const double residual = rotations.residual * (first.beta / b_norm);
      report.history.push_back(residual);
      Watcher::tell(++report.iterations, residual);
      if (residual <= goal ||
          std::abs(rotations.gradient) <= goal * (a_norm / first.alpha) * rotations.residual) {
        if (is_confirmed()) return report;
        goal /= 2;
        if (alpha == 0 || goal < 1e-4 * greater(rtol, a_.epsilon)) return ended(report, Outcome::stagnation);
      }
      if (options_.callback && !options_.callback({report.iterations, residual}))
        return ended(report, Outcome::stopped);
    }
    return ended(report, Outcome::iteration_limit);
  }

  static SolveReport ended(SolveReport report, Outcome outcome) {
    report.outcome = outcome;
    return report;
  }

  GivenMatrix a_;
  GivenMatrix adjoint_;
  std::optional<Selection> order_;
  LeastSquaresOptions options_;
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::lsmr(LeastSquaresOptions options) {
  using namespace detail;  // NOLINT(google-build-using-namespace)
  if (!(options.damp >= 0 && std::isfinite(options.damp) && options.rtol.value_or(0) >= 0 &&
        options.max_iterations.value_or(0) >= 0))
    fail<Error>("lsmr: damp, rtol and max_iterations must be finite, and at least 0");
  const auto set_up = [options = std::move(options)](DType dtype, const SystemMatrix& system) -> StrategyPtr {
    GivenMatrix a("lsmr", dtype, system);
    if (a.given && !a.given->has_adjoint)
      fail<Error>("lsmr: give linear_operator() the adjoint's product too");
    const std::optional<Selection> order = a.prepare(true);
    return std::make_unique<Lsmr>(a, a.adjoint(), order, options);
  };
  return Method({.name = "LSMR", .for_any_shape = set_up});
}
