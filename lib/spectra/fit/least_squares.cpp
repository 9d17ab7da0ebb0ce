// Chooses between LSMR and the direct methods for least squares, and judges what LSMR found.
#include "lacuna/spectra/least_squares.hpp"

#include <bit>

#include "base/message.hpp"
#include "solve/krylov/lsmr.hpp"
#include "solve/system/method.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"
#include "spectra/fit/direct_fit.hpp"
#include "spectra/fit/uneven_fit.hpp"
#include "spectra/operator_entries.hpp"
#include "spectra/work_times.hpp"

namespace lacuna::detail {
namespace {

// The seconds that a direct method may take: in place of LSMR, to settle a doubtful answer of LSMR, and where
// the alternative is a refusal.
constexpr double quick_fit_time = 0.1;
constexpr double doubtful_fit_time = 2;
constexpr double last_fit_time = 100;

// Scaling the columns needs a second solve to show that x is unique, so it doesn't pay for a smaller spread.
constexpr double least_scaled_spread = 30;

class LeastSquares final : public Strategy {
 public:
  /// `precision` is that of the entries, as they were given.
  LeastSquares(FitMatrix matrix, double precision, std::optional<Selection> order,
               LeastSquaresOptions options)
      : matrix_(std::move(matrix)),
        scales_(column_scales(matrix_)),
        precision_(greater(precision, scales_.epsilon)),
        order_(std::move(order)),
        options_(std::move(options)) {}

  SolveReport improve(AnyVector& guess, const AnyVector& right) override {
    const GivenMatrix& a = matrix_.a;
    const auto ordered = [&](const AnyVector& given) {
      return order_ ? select(given, Selections{*order_, {true, {}, {}}}) : AnyExpression(given);
    };
    AnyVector x = unset_vector(a.dtype, a.cols) = ordered(guess);
    const AnyVector b(a.dtype, matrix_.damped_rows());
    const AnyVector own = elements_of(b, 0, a.rows) = ordered(right);
    SolveReport report =
        a.cols > 0 ? solve_past_guess(x, b) : SolveReport{"LSMR", Outcome::converged, 0, 0, {1}};
    report.residual = norm_of(own - a.product() * x) / norm_of(own);
    const AnyVector result = unset_vector(guess.dtype(), a.cols) =
        AnyVector(in_given_order(x.state(), order_));
    if (std::isfinite(reduced(ReduceOp::abs_max, result))) {
      guess = result;
    } else {
      report.outcome = Outcome::breakdown;
    }
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& /*kind*/) override {
    return std::make_unique<LeastSquares>(FitMatrix{matrix_.adjoint, matrix_.a, matrix_.damp}, precision_,
                                          order_, options_);
  }
  double log_determinant() override { fail<Error>("log_determinant: lsmr() has no factors; use lu()"); }
  std::string describe() const override {
    return text("Least squares in double precision, for a matrix of ", matrix_.a.rows, " x ", matrix_.a.cols,
                ", by LSMR, or by factors if that is quick or LSMR stalls.");
  }

 private:
  using Callback = std::function<bool(const Progress&)>;

  /// An answer has the rounding errors of its guess, so after a far larger one it starts again from there.
  SolveReport solve_past_guess(AnyVector& x, const AnyVector& b) {
    constexpr double far = 1e3;
    const double wanted = norm_of(b);
    double before = norm_of(damped() * x);
    SolveReport report = solve(x, b);
    while (report.converged() && wanted > 0 && before > far * wanted) {
      const double after = norm_of(damped() * x);
      if (!(far * after < before)) break;
      before = after;
      const SolveReport again = solve(x, b);
      report.outcome = again.outcome;
      report.iterations += again.iterations;
      report.history.insert(report.history.end(), again.history.begin() + 1, again.history.end());
    }
    return report;
  }

  SolveReport solve(AnyVector& x, const AnyVector& b) {
    const AnyVector start = vector_of(x, matrix_.a.cols);
    SolveReport report;
    std::optional<AnyVector> factored;
    const auto has_factored = [&](double seconds) {
      if (!factored) {
        if (const std::optional<AnyVector> found = solve_directly(start, b, seconds))
          factored.emplace(*found);
      }
      return factored.has_value();
    };
    // A user who limits or watches the iterations expects LSMR to run.
    if (options_.max_iterations || options_.callback || !has_factored(0))
      report = iterate(x, start, b, has_factored);
    if (!factored) return report;
    x = *factored;
    if (report.history.empty()) report.history.push_back(norm_of(b - damped() * start) / norm_of(b));
    report.history.push_back(norm_of(b - damped() * x) / norm_of(b));
    return {text(direct_->name(), report.iterations > 0 ? ", after LSMR," : ""), Outcome::converged,
            report.iterations + 1, 0, report.history};
  }

  /// `has_factored` tries a direct method that takes at most so many seconds.
  SolveReport iterate(AnyVector& x, const AnyVector& start, const AnyVector& b,
                      const std::function<bool(double)>& has_factored) {
    const GivenMatrix& a = matrix_.a;
    SolveReport report{"LSMR"};
    Index done = 0;
    const auto spent = [&] { return 3 * product_seconds(a) * static_cast<double>(done); };
    // Factors take over once they would cost no more than the iterations have.
    const auto goes_on = [&](const Progress& /*progress*/) {
      ++done;
      return options_.max_iterations || done < 256 ||
             !std::has_single_bit(static_cast<std::uint64_t>(done)) || !has_factored(spent());
    };
    const auto run = [&](bool is_scaled) {
      LsmrJob job = job_for(is_scaled);
      if (options_.max_iterations) job.limit -= report.iterations;
      job.stops_at_once = static_cast<bool>(options_.callback);
      job.callback = [&](const Progress& progress) {
        return (!options_.callback ||
                options_.callback({report.iterations + progress.iteration, progress.residual})) &&
               goes_on(progress);
      };
      const LsmrResult result = run_lsmr(job, x, b);
      report.history.insert(report.history.end(),
                            result.report.history.begin() + (report.history.empty() ? 0 : 1),
                            result.report.history.end());
      report.iterations += result.report.iterations;
      report.outcome = result.report.outcome;
      return result.has_settled || !job.change;
    };
    const auto must_end = [&] {
      return report.outcome == Outcome::stopped ||
             (report.outcome == Outcome::iteration_limit && options_.max_iterations);
    };

    bool is_scaled =
        scales_.spread > least_scaled_spread && matrix_.damped_rows() >= a.cols && is_unique_.value_or(true);
    bool has_settled = run(is_scaled);
    if (must_end()) return report;
    // Scaled columns change which solution is the shortest.
    if (is_scaled && !(report.converged() && is_unique(goes_on))) {
      if (has_factored(greater(doubtful_fit_time, spent()))) return report;
      x = start;
      has_settled = run(is_scaled = false);
    }
    const double loose = 100 * greater(options_.rtol.value_or(1e-8), precision_);
    // Once the heavy rows are fitted, a restart on the residual fits the lighter ones.
    for (int restarts = 0; report.converged(); ++restarts) {
      const ComponentwiseFit fit = componentwise_fit(matrix_, scales_, x, elements_of(b, 0, a.rows));
      if (fit.is_even) return report;
      double error = fit.row_error;
      // A small gradient shows a fit only if the iteration sees all the rows that matter.
      if (fit.gradient_error < error && error > 100 * backward_error()) {
        const bool sees_rows = is_scaled || (options_.rtol ? !fit.has_few_large_rows : !fit.has_small_rows);
        error = lesser(error, greater(fit.gradient_error, sees_rows       ? 0
                                                          : options_.rtol ? error
                                                                          : unseen_share(goes_on)));
      }
      if (has_settled && error <= 100 * backward_error()) return report;
      if (has_factored(greater(doubtful_fit_time, spent()))) return report;
      if (restarts > 0 && error <= loose) return report;
      if (restarts < 3) {
        has_settled = run(is_scaled);
      } else {
        report.outcome = Outcome::stagnation;
      }
    }
    if (!must_end()) has_factored(last_fit_time);
    return report;
  }

  /// A small singular value shows only once the residual is as small, so the default is near rounding.
  double backward_error() const { return greater(options_.rtol.value_or(1e-12), precision_); }

  LsmrJob job_for(bool is_scaled) const {
    const GivenMatrix& a = matrix_.a;
    const double change = default_tolerance(precision_ > 1e-10 ? DType::f32 : DType::f64);
    const AnyExpression product = damped();
    return {product,
            matrix_.damp > 0 ? detail::adjoint(product) : matrix_.adjoint.product(),
            is_scaled ? std::optional(unset_vector(a.dtype, a.cols) = scales_.values) : std::nullopt,
            scales_.epsilon,
            options_.rtol.value_or(backward_error()),
            options_.rtol ? std::nullopt : std::optional(change),
            options_.max_iterations.value_or(greater<Index>(1000, 10 * lesser(a.rows, a.cols))),
            {}};
  }

  /// LSMR's solution for the right-hand side A * known.
  AnyVector found_again(const AnyVector& known, LsmrJob job, const Callback& goes_on) const {
    job.callback = goes_on;
    job.backward_error = greater(1e-12, precision_);
    job.change = greater(1e-8, 100 * precision_);
    job.limit = greater(job.limit, 10 * matrix_.a.cols);
    AnyVector found(matrix_.a.dtype, matrix_.a.cols);
    run_lsmr(job, found, vector_of(job.a * known, matrix_.damped_rows()));
    return found;
  }

  /// Whether scaled LSMR finds a random x again. It can't if the matrix has a null vector.
  bool is_unique(const Callback& goes_on) {
    if (is_unique_) return *is_unique_;
    const GivenMatrix& a = matrix_.a;
    // The part of an empty column stays 0 in any units.
    const AnyVector is_used = vector_of(
        matrix_.adjoint.product() * (unset_vector(a.dtype, a.rows) = probe_vector(a.rows, 1)), a.cols);
    const AnyVector known = unset_vector(a.dtype, a.cols) =
        where(is_used, hadamard(scales_.values, probe_vector(a.cols, 0)), 0.0);
    LsmrJob job = job_for(true);
    // Along a null vector the gradient is only damp^2 * x, which a residual's rounding can hide. So slight
    // damping is left out of this test.
    if (matrix_.damp > 0) {
      const double least_share = lesser(1e3 * std::sqrt(greater(1e-12, precision_)), 0.1);
      job.a =
          damped(vector_of(where(matrix_.damp * scales_.values < least_share, 0.0, matrix_.damp), a.cols));
      job.adjoint = detail::adjoint(job.a);
    }
    // A null vector leaves an error of about 1, and under 1e-4 only one time in ten thousand.
    is_unique_ = norm_of((found_again(known, job, goes_on) - known) / scales_.values) <
                 greater(1e-4, 1e5 * precision_);
    return *is_unique_;
  }

  /// The componentwise backward error that LSMR leaves on a consistent system. It isn't small if the light
  /// rows decide a part of x, as where they alone link two regions.
  double unseen_share(const Callback& goes_on) {
    if (unseen_share_) return *unseen_share_;
    const GivenMatrix& a = matrix_.a;
    const AnyVector known = unset_vector(a.dtype, a.cols) = probe_vector(a.cols, 0);
    const AnyVector b = vector_of(a.product() * known, a.rows);
    unseen_share_ =
        componentwise_fit(matrix_, scales_, found_again(known, job_for(false), goes_on), b).row_error;
    return *unseen_share_;
  }

  /// The matrix with damp times the identity below it.
  AnyExpression damped() const { return matrix_.damp == 0 ? matrix_.a.product() : damped(matrix_.damp); }

  /// The same for a number, or one for each column.
  template <class Weights>
  AnyExpression damped(const Weights& weights) const {
    const GivenMatrix& a = matrix_.a;
    const auto weighted = [weights](const AnyVector& x) {
      if constexpr (std::is_same_v<Weights, double>) {
        return weights * x;
      } else {
        return hadamard(weights, x);
      }
    };
    return function_operator(
        a.dtype, {a.rows + a.cols, a.cols}, "the damped matrix", false,
        [weighted, &a](const DensePtr& in, const DensePtr& out) {
          elements_of(AnyVector(out), 0, a.rows) = a.product() * AnyVector(in);
          elements_of(AnyVector(out), a.rows, a.cols) = weighted(AnyVector(in));
        },
        [this, weighted, &a](const DensePtr& in, const DensePtr& out) {
          AnyVector{out} = matrix_.adjoint.product() * elements_of(AnyVector(in), 0, a.rows) +
                           weighted(elements_of(AnyVector(in), a.rows, a.cols));
        });
  }

  /// The matrix's entries. Null if finding an operator's would take longer than this, or they wouldn't fit.
  SparsePtr entries_within(double seconds) {
    const GivenMatrix& a = matrix_.a;
    if (entries_) return entries_;
    entries_ = a.entries;
    if (!entries_ && 2 * product_seconds(a) * static_cast<double>(lesser(a.rows, a.cols)) <= seconds) {
      const bool is_wide = a.rows < a.cols;
      entries_ = entries_from_products("lsmr", is_wide ? matrix_.adjoint : a);
      if (entries_ && is_wide) entries_ = formed(detail::adjoint(entries_));
    }
    return entries_;
  }

  /// Solves with the factors that it has, or with new ones that take at most this long.
  std::optional<AnyVector> solve_directly(const AnyVector& start, const AnyVector& b, double seconds) {
    const GivenMatrix& a = matrix_.a;
    if (direct_) {
      if (std::optional<AnyVector> x = refined(start, b)) return x;
      direct_.reset();
    }
    const double dense_time =
        dense_fit_seconds(a.dtype, a.rows + (matrix_.damp > 0 ? 2 * lesser(a.rows, a.cols) : 0), a.cols);
    // Dense factors are slower than sparse ones, but decide the rank better.
    const bool is_dense_cheap = dense_time <= doubtful_fit_time;
    if (dense_time > greater(seconds, quick_fit_time) && (seconds == 0 || is_dense_cheap))
      return std::nullopt;
    const SparsePtr entries = entries_within(greater(seconds, quick_fit_time));
    if (!entries) return std::nullopt;
    try {
      if (!is_dense_cheap && !has_tried_sparse_ &&
          augmented_fit_takes_at_most(entries, lesser(seconds, dense_time))) {
        has_tried_sparse_ = true;
        direct_ = augmented_fit(entries, matrix_.damp, precision_);
        return solve_directly(start, b, seconds);
      }
      if (dense_time > greater(seconds, quick_fit_time)) return std::nullopt;
      direct_ = dense_fit(entries, matrix_.damp, precision_);
    } catch (const OutOfMemory&) {
      direct_.reset();
      return std::nullopt;
    }
    return refined(start, b);
  }

  std::optional<AnyVector> refined(const AnyVector& start, const AnyVector& b) const {
    constexpr int most_solves = 4;
    const GivenMatrix& a = matrix_.a;
    // Damping leaves one solution, which has no part along a null vector.
    AnyVector x = matrix_.damp > 0 ? AnyVector(a.dtype, a.cols) : vector_of(start, a.cols);
    const AnyVector r = unset_vector(a.dtype, matrix_.damped_rows());
    for (int solves = 0; solves < most_solves; ++solves) {
      elements_of(r, 0, a.rows) = elements_of(b, 0, a.rows) - entries_ * x;
      if (matrix_.damp > 0) elements_of(r, a.rows, a.cols) = -matrix_.damp * x;
      const std::optional<AnyVector> step = direct_->solve(r);
      if (!step) return std::nullopt;
      x += *step;
      if (direct_->refines() || !(norm_of(*step) > 1e-10 * norm_of(x))) break;
    }
    return x;
  }

  FitMatrix matrix_;
  ColumnScales scales_;
  double precision_;
  std::optional<Selection> order_;
  LeastSquaresOptions options_;
  std::optional<bool> is_unique_;
  std::optional<double> unseen_share_;
  SparsePtr entries_;
  std::unique_ptr<DirectFit> direct_;
  bool has_tried_sparse_ = false;
};

StrategyPtr least_squares_strategy(DType dtype, const SystemMatrix& system,
                                   const LeastSquaresOptions& options) {
  const SparsePtr given = system.product ? nullptr : system.entries();
  GivenMatrix a("lsmr", dtype, {system.extents, [&] { return SparsePtr(given); }, system.product});
  if (a.given && !a.given->has_adjoint) fail<Error>("lsmr: give linear_operator() the adjoint's product too");
  const double precision = given && dtype != a.dtype ? precision_of(given) : a.epsilon;
  const std::optional<Selection> order = a.prepare(true);
  return std::make_unique<LeastSquares>(FitMatrix{a, a.adjoint(), options.damp}, precision, order, options);
}

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::lsmr(LeastSquaresOptions options) {
  if (!(options.damp >= 0 && std::isfinite(options.damp) && options.rtol.value_or(0) >= 0 &&
        options.max_iterations.value_or(0) >= 0))
    detail::fail<Error>("lsmr: damp, rtol and max_iterations must be finite, and at least 0");
  const double damp = options.damp;
  const auto set_up = [options = std::move(options)](const detail::SolverRequest& request) {
    return detail::least_squares_strategy(request.dtype, request.matrix, options);
  };
  return detail::described({.name = "LSMR",
                            .set_up = set_up,
                            .entries = detail::EntryUse::never,
                            .takes_any_shape = true,
                            .damp = damp});
}
