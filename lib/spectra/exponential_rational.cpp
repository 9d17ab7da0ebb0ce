// Steps with Nørsett's restricted Padé approximant. With Z = inverse(I - pole * h * A), exp(h * A) is the sum
// of laguerre(k, 1 / pole) * (I - Z)^k * Z. Its one real pole lets every solve share factors or multigrid.
#include "base/watcher.hpp"
#include "solve/direct/factorisation.hpp"
#include "spectra/exponential_methods.hpp"
#include "spectra/work_times.hpp"

namespace lacuna::detail {
namespace {

// With this pole, eight terms have order 8 and are L-stable. On the negative axis, 16 steps leave an error of
// 2e-11, and 32 steps 9e-14.
constexpr int rational_terms = 8;
constexpr double rational_pole = 0.23437315960558355;
constexpr double first_steps = 8;

double largest_of(const AnyExpression& value) { return reduced(ReduceOp::abs_max, value); }

SparsePtr shifted_for(const GivenMatrix& a, double steps, double shift) {
  return formed((1 + rational_pole / steps * shift) * AnyExpression(sparse_identity(a.dtype, a.rows)) -
                rational_pole / steps * AnyExpression(a.entries));
}

/// Bendixson's bounds, from the Hermitian and skew parts: how far up and to the right an eigenvalue can lie.
double reach_of(const GivenMatrix& a) {
  const SparsePtr adjoint = formed(adjoint_of(a.entries));
  const AnyVector diagonal = vector_of({Op::real, {diagonal_of(a.entries)}}, a.rows);
  const AnyVector sums = vector_of(row_sums_of(abs_of(formed(a.entries + adjoint))), a.rows);
  const double right = reduced(ReduceOp::max, diagonal - abs_of(diagonal) + 0.5 * sums);
  return greater(right, 0.0) + 0.5 * largest_of(row_sums_of(abs_of(formed(a.entries - adjoint))));
}

}  // namespace

RationalSteps::RationalSteps(GivenMatrix matrix, const SpectralDisc& disc)
    : a_(std::move(matrix)),
      norm_(std::abs(disc.centre) + disc.radius),
      growth_(reduced(ReduceOp::max, {Op::real, {diagonal_of(a_.entries)}})),
      reach_(lesser(norm_, reach_of(a_))) {
  // Hundreds of solves share each set of factors, so they may take as long as 100 solves by multigrid.
  const SparsePtr shifted = shifted_for(a_, first_steps, 0);
  stays_on_host_ = factors_within(shifted, 0.01, true);
  factors_ = stays_on_host_ || factors_within(shifted, 100 * solve_seconds(), !has_gpu_factoriser());
}

double RationalSteps::solve_seconds() const { return (factors_ ? 12 : 150) * product_seconds(a_); }
double RationalSteps::usual_seconds() const { return 600 * solve_seconds(); }

const RationalSteps::Inverse& RationalSteps::inverse_for(double steps) {
  if (const auto known = inverses_.find(steps); known != inverses_.end()) return known->second;
  // The next vector needs the same ones, and starts with the fewest steps.
  const std::size_t most_kept = a_.entries->values->rows < 100'000 ? 16 : 3;
  if (inverses_.size() >= most_kept) inverses_.erase(std::prev(inverses_.end()));
  const SparsePtr shifted = shifted_for(a_, steps, shift_);
  if (factors_) {
    const auto factors =
        std::make_shared<Factorisation>(shifted, FactorOptions{.stays_on_host = stays_on_host_});
    return inverses_[steps] = [=](const AnyExpression& b, const DensePtr& x) { factors->solve(b, x, false); };
  }
  const OperatorPtr solver =
      make_solver(a_.dtype, {{a_.rows, a_.cols}, [&] { return SparsePtr(shifted); }}, {}, {});
  return inverses_[steps] = [=](const AnyExpression& b, const DensePtr& x) { assign_to(x, solver * b); };
}

/// `peaks` gets the largest magnitude that each element had on the way.
AnyVector RationalSteps::after_steps(const AnyVector& start, double steps, AnyVector& peaks) {
  const Inverse& inverse = inverse_for(steps);
  AnyVector x = vector_of(start, a_.rows);
  AnyVector term = unset_vector(a_.dtype, a_.rows);
  AnyVector image = unset_vector(a_.dtype, a_.rows);
  AnyVector residual = unset_vector(a_.dtype, a_.rows);
  const AnyVector correction = unset_vector(a_.dtype, a_.rows);
  // A second solve gives back the digits that I lost beside A, or that an iteration left out.
  const auto solve = [&](const AnyVector& b, bool refines) {
    inverse(b, image.state());
    if (!refines) return;
    residual =
        (b - (1 + rational_pole / steps * shift_) * image) + rational_pole / steps * (a_.entries * image);
    inverse(residual, correction.state());
    image += correction;
  };
  peaks = abs_of(x);
  for (Index taken = 0; taken < static_cast<Index>(steps); ++taken) {
    Watcher::tell(taken, 1 - static_cast<double>(taken) / steps);
    solve(x, true);
    x = term = image;
    double weight = 1;
    double before = 0;
    for (int k = 1; k < rational_terms; ++k) {
      before = std::exchange(weight, ((2 * k - 1 - 1 / rational_pole) * weight - (k - 1) * before) / k);
      // Once the first step has smoothed x, the later terms are small.
      solve(term, k == 1 || taken == 0);
      term -= image;
      x += weight * term;
    }
    peaks = {Op::maximum, {peaks, abs_of(x)}};
    const double largest = largest_of(x);
    if (largest < 1e-305) x = 0;
    if (largest < 1e-305 || !(largest < 1e300)) break;
  }
  return x;
}

/// Long steps damp a fast mode whether it decays or not, so two runs can agree on losing it. This keeps the
/// modes that are about as fast as these steps, and follows them with the trapezoidal rule, which damps only
/// what does decay.
bool RationalSteps::decays_in_time(const AnyVector& start, double steps, const AnyVector& peaks,
                                   double most_solves) {
  constexpr int filters = 8;
  constexpr Index batch = 32;
  const Inverse& inverse = inverse_for(steps);
  AnyVector y = vector_of(start, a_.rows);
  const AnyVector image = unset_vector(a_.dtype, a_.rows);
  for (int k = 0; k < filters; ++k) {
    inverse(y, image.state());
    y = 4.0 * (y - image);
    inverse(y, image.state());
    y = image;
  }
  const AnyVector allowed = vector_of(1e-9 * peaks + 1e-12 * largest_of(start), a_.rows);
  const double limit = greater(256.0, lesser(steps / (2 * rational_pole), most_solves));
  double before = HUGE_VAL;
  for (Index taken = 0;; taken += batch) {
    Watcher::tell();
    const double excess = largest_of(y / allowed);
    if (excess <= 1) return true;
    const double left = limit - static_cast<double>(taken);
    // Decay only slows down, once a front has had the time to cross the matrix.
    const bool is_too_slow =
        taken > 512 + a_.rows && !(std::log(excess) * batch < left * std::log(before / excess));
    if (left <= 0 || is_too_slow || !(excess < 1e100)) return false;
    before = excess;
    for (Index k = 0; k < batch; ++k) {
      inverse(y, image.state());
      y = 2.0 * image - y;
    }
  }
}

void RationalSteps::set_shift(double shift) {
  if (std::exchange(shift_, shift) != shift) inverses_.clear();
}

/// If the whole vector grows or decays fast, most steps only follow that, and a shift saves them.
bool RationalSteps::takes_shift(const AnyVector& start, const AnyVector& end) {
  const double size = norm_of(end);
  if (!(size > 1e-290)) return false;
  const AnyVector unit = vector_of(end / size, a_.rows);
  const double rate = reduced(
      ReduceOp::sum, {Op::real, {hadamard_of({Op::conj, {unit}}, vector_of(a_.entries * unit, a_.rows))}});
  const double mean_rate = std::log(size) - std::log(norm_of(start));
  // In uneven units, the Rayleigh quotient can be anything.
  if (!(std::abs(rate) > 20 && std::abs(rate) < 700 && std::abs(rate - mean_rate) < std::abs(rate) / 2))
    return false;
  set_shift(std::round(rate));
  return true;
}

/// Doubles the number of steps until two results agree.
bool RationalSteps::search(AnyVector& x, double most_solves) {
  // Each doubling divides the error by about 256, so the finer result is that much better than these.
  constexpr double whole_tolerance = 1e-9;
  constexpr double part_tolerance = 1e-7;
  const double most_steps = lesser(most_solves / (2 * (rational_terms + 2)), 0x1p16);
  const double rounding = lesser(16 * epsilon_of(DType::f64) * norm_ + (factors_ ? 0 : 1e-8), 1e-3);
  double steps = first_steps;
  while (steps < lesser(growth_, 512.0)) steps *= 2;
  AnyVector peaks = unset_doubles(a_.rows);
  std::optional<AnyVector> coarse;
  for (double before = HUGE_VAL; (coarse ? steps : 4 * steps) <= most_steps; steps *= 2) {
    const AnyVector fine = after_steps(x, steps, peaks);
    const double size = largest_of(fine);
    if (!(size < 1e300) && steps >= 1024) return false;
    const AnyVector gap = vector_of(abs_of(fine - coarse.value_or(fine)), a_.rows);
    const bool is_first = !coarse;
    coarse.emplace(fine);
    if (is_first || !(size < 1e300)) continue;
    const double error = largest_of(gap) / greater(size, 1e-290);
    const AnyExpression allowed =
        part_tolerance * abs_of(fine) + 1e-11 * peaks + greater(1e-18 * size, 1e-290);
    const bool agrees = error <= whole_tolerance && largest_of(gap / allowed) <= 1;
    const bool is_rounding = error <= rounding && error > before / 4;
    before = error;
    if (!agrees && !is_rounding) {
      if (shift_ != 0 || error > 0.5 || !takes_shift(x, fine)) continue;
      steps = first_steps / 2;
      coarse.reset();
      before = HUGE_VAL;
      continue;
    }
    // The comparison shows modes up to 4 * steps. Each check covers the next 16 times faster ones.
    double faster = 4 * steps;
    while (faster < reach_ && decays_in_time(x, faster, peaks, most_solves)) faster *= 16;
    if (faster >= reach_) {
      x = std::exp(shift_) * fine;
      return true;
    }
    steps = faster / 2;
    coarse.reset();
    before = HUGE_VAL;
  }
  return false;
}

bool RationalSteps::advance(AnyVector& x, double seconds) {
  set_shift(0);
  try {
    return search(x, seconds / solve_seconds());
  } catch (const SingularError&) {
    return false;
  } catch (const ConvergenceError&) {
    return false;
  }
}

}  // namespace lacuna::detail
