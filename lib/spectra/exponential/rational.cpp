// Steps with Nørsett's restricted Padé approximant. With Z = inverse(I - pole * h * A), exp(h * A) is the sum
// of laguerre(k, 1 / pole) * (I - Z)^k * Z. Its one real pole lets every solve share factors or multigrid.
#include <algorithm>
#include <bit>

#include "base/watcher.hpp"
#include "solve/direct/costs.hpp"
#include "solve/direct/factorisation.hpp"
#include "spectra/exponential/methods.hpp"
#include "spectra/exponential/modes.hpp"
#include "spectra/work_times.hpp"

namespace lacuna::detail {
namespace {

// With this pole, eight terms have order 8 and are L-stable. On the negative axis, 16 steps leave an error of
// 2e-11, and 32 steps 9e-14.
constexpr int rational_terms = 8;
constexpr double rational_pole = 0.23437315960558355;
constexpr double first_steps = 8;
// Each band-pass filter, 4 Z (I - Z), keeps the modes whose rate is about the number of steps.
constexpr int band_filters = 8;

double largest_of(const AnyExpression& value) { return reduced(ReduceOp::abs_max, value); }

SparsePtr shifted_for(const SparsePtr& a, double steps, double shift) {
  return formed((1 + rational_pole / steps * shift) * AnyExpression(sparse_identity(a->dtype(), a->rows)) -
                rational_pole / steps * AnyExpression(a));
}

/// Bounds |eigenvalue| for the modes that don't decay away, by the parts of Gershgorin's discs that lie to
/// the right of -deepest_decay.
double gershgorin_frequency_bound(const SparsePtr& a) {
  constexpr double deepest_decay = 45;
  const AnyVector centres = vector_of(diagonal(a), a->rows);
  const AnyVector radii = vector_of(abs(row_sums(abs(a)) - abs(centres)), a->rows);
  const AnyVector depths =
      vector_of(maximum(real(centres) + (1 + 1e-15) * radii + deepest_decay, 0.0), a->rows);
  const AnyExpression heights = sqrt(2.0 * hadamard(radii, depths));
  return largest_of(depths + heights) + (is_complex(a->dtype()) ? largest_of(imag(centres)) : 0);
}

/// Bendixson's bounds, from the Hermitian and skew parts: how far up and to the right an eigenvalue can lie.
double frequency_bound(const GivenMatrix& a) {
  const SparsePtr adjoint = formed(detail::adjoint(a.entries));
  const AnyVector diagonal = vector_of(real(detail::diagonal(a.entries)), a.rows);
  const AnyVector sums = vector_of(row_sums(abs(formed(a.entries + adjoint))), a.rows);
  const double right = reduced(ReduceOp::max, diagonal - abs(diagonal) + 0.5 * sums);
  const double up = 0.5 * largest_of(row_sums(abs(formed(a.entries - adjoint))));
  const double reach = greater(right, 0.0) + up;
  return up > 0 ? lesser(reach,
                         lesser(gershgorin_frequency_bound(a.entries), gershgorin_frequency_bound(adjoint)))
                : reach;
}

}  // namespace

RationalSteps::RationalSteps(GivenMatrix matrix, const SpectralDisc& disc)
    : a_(std::move(matrix)),
      norm_(std::abs(disc.centre) + disc.radius),
      growth_(reduced(ReduceOp::max, real(diagonal(a_.entries)))),
      frequency_bound_(lesser(norm_, frequency_bound(a_))) {
  // Hundreds of solves share each set of factors, so they may take as long as 100 solves by multigrid.
  const SparsePtr shifted = shifted_for(a_.entries, first_steps, 0);
  stays_on_host_ = factors_within(shifted, 0.01, true);
  factors_ = stays_on_host_ || factors_within(shifted, 100 * solve_seconds(), !has_gpu_factoriser());
}

double RationalSteps::solve_seconds() const { return (factors_ ? 12 : 150) * product_seconds(a_); }
double RationalSteps::usual_seconds() const { return 600 * solve_seconds(); }

RationalSteps::Inverse RationalSteps::inverse_of(const SparsePtr& matrix) const {
  if (factors_) {
    const auto factors =
        std::make_shared<Factorisation>(matrix, FactorRequest{.stays_on_host = stays_on_host_});
    return [=](const AnyExpression& b, const DensePtr& x) { factors->solve(b, x, false); };
  }
  const OperatorPtr solver =
      make_solver(a_.dtype, {{a_.rows, a_.cols}, [&] { return SparsePtr(matrix); }}, {}, {});
  return [=](const AnyExpression& b, const DensePtr& x) { assign_to(x, solver * b); };
}

const RationalSteps::Inverse& RationalSteps::inverse_for(double steps) {
  if (const auto known = inverses_.find(steps); known != inverses_.end()) return known->second;
  // The next vector needs the same ones, and starts with the fewest steps.
  const std::size_t most_kept = a_.entries->values->rows < 100'000 ? 16 : 3;
  if (inverses_.size() >= most_kept) inverses_.erase(std::prev(inverses_.end()));
  const SparsePtr shifted = shifted_for(a_.entries, steps, shift_);
  return inverses_[steps] = chains_ ? chains_->inverse(shifted, rational_pole / steps,
                                                       std::bind_front(&RationalSteps::inverse_of, this))
                                    : inverse_of(shifted);
}

/// Solves with I - c * A. Refinement restores the digits of I that were lost in forming that matrix, or that
/// an iteration left out.
void RationalSteps::solve(double steps, const AnyVector& b, AnyVector& x, bool refines) {
  const Inverse& inverse = inverse_for(steps);
  inverse(b, x.state());
  if (!refines) return;
  const double c = rational_pole / steps;
  const AnyVector correction = unset_vector(a_.dtype, a_.rows);
  AnyVector residual = vector_of((b - (1 + c * shift_) * x) + c * (a_.entries * x), a_.rows);
  if (chains_) chains_->mend(residual, vector_of(b - x, a_.rows));
  inverse(residual, correction.state());
  x += correction;
}

/// `peaks` gets the largest magnitude that each element had on the way.
AnyVector RationalSteps::after_steps(const AnyVector& start, double steps, AnyVector& peaks) {
  AnyVector x = vector_of(start, a_.rows);
  AnyVector term = unset_vector(a_.dtype, a_.rows);
  AnyVector image = unset_vector(a_.dtype, a_.rows);
  peaks = abs(x);
  for (Index taken = 0; taken < static_cast<Index>(steps); ++taken) {
    Watcher::tell(taken, 1 - static_cast<double>(taken) / steps);
    solve(steps, x, image, true);
    x = term = image;
    double weight = 1;
    double before = 0;
    for (int k = 1; k < rational_terms; ++k) {
      before = std::exchange(weight, ((2 * k - 1 - 1 / rational_pole) * weight - (k - 1) * before) / k);
      // Once the first step has smoothed x, the later terms are small.
      solve(steps, term, image, k == 1 || taken == 0);
      term -= image;
      x += weight * term;
    }
    peaks = maximum(peaks, abs(x));
    const double largest = largest_of(x);
    if (largest < 1e-305) x = 0;
    if (largest < 1e-305 || !(largest < 1e300)) break;
  }
  return x;
}

/// Moves the oscillating modes that Arnoldi finds in y out of split.rest. y is split.rest after the band-pass
/// filters and `taken` trapezoidal steps. Any multiple of an eigenvector may be split off, so an error in its
/// coefficient only leaves a part for the next check.
void RationalSteps::take_modes(Split& split, double steps, Index taken, AnyVector& y,
                               const AnyVector& allowed) {
  const Index room = greater<Index>(16, (Index{1} << 27) / a_.rows);
  const RitzModes found([&](const AnyVector& v, AnyVector& image) { solve(steps, v, image, true); }, y,
                        std::min({taken / 2, Index{128}, a_.rows, room}));
  for (const RitzModes::Mode& mode : found.modes()) {
    const std::complex<double> z = mode.value;
    const std::complex<double> rate = (1.0 - 1.0 / z) * (steps / rational_pole);
    const double frequency = is_complex(a_.dtype) ? std::abs(rate.imag()) : rate.imag();
    // If the rate is far above the number of steps, z holds too few of its digits.
    const double rounding = 1e-15 * std::abs(rate / z);
    const bool has_died = rate.real() + rounding < -100;
    if (!(frequency > 1e-3 * std::abs(rate) + 1) || !(has_died || (std::abs(z) > 0.03 && rounding < 1e-2)) ||
        rate.real() > 600)
      continue;
    const AnyVector part = found.part(mode, 1);
    const std::complex<double> share = 1.0 / (std::pow(4.0 * z * (1.0 - z), band_filters) *
                                              std::pow(2.0 * z - 1.0, static_cast<double>(taken)));
    // Nearly parallel modes have huge parts, which cancel.
    if (!(largest_of(part / allowed) > 0.01 && std::abs(share) * largest_of(part) < 100 * split.largest))
      continue;
    y -= part;
    const AnyVector at_start = found.part(mode, share);
    split.rest -= at_start;
    split.mode_magnitudes += abs(at_start);
    if (!has_died) split.modes_at_end += found.part(mode, share * std::exp(rate + shift_));
    ++split.modes;
  }
}

/// Long steps damp a fast mode whether it decays or not, so two runs can agree on losing it. This keeps the
/// modes that are about as fast as these steps, and follows them with the trapezoidal rule, which damps only
/// what does decay. It splits off the modes that stand out then.
bool RationalSteps::decays_in_time(Split& split, double steps, const AnyVector& peaks, double most_solves) {
  constexpr Index batch = 32;
  const Inverse& inverse = inverse_for(steps);
  AnyVector y = vector_of(split.rest, a_.rows);
  const AnyVector image = unset_vector(a_.dtype, a_.rows);
  for (int k = 0; k < band_filters; ++k) {
    inverse(y, image.state());
    y = 4.0 * (y - image);
    inverse(y, image.state());
    y = image;
  }
  const AnyVector allowed = vector_of(1e-9 * peaks + 1e-12 * split.largest, a_.rows);
  const double limit = greater(256.0, lesser(steps / (2 * rational_pole), most_solves));
  double before = HUGE_VAL;
  for (Index taken = 0;; taken += batch) {
    Watcher::tell();
    double excess = largest_of(y / allowed);
    if (excess > 1 && excess < 1e100 && taken >= 2 * batch &&
        std::has_single_bit(static_cast<std::uint64_t>(taken))) {
      take_modes(split, steps, taken, y, allowed);
      excess = largest_of(y / allowed);
    }
    if (excess <= 1) return true;
    const double left = limit - static_cast<double>(taken);
    // Once a front has had the time to cross the matrix, decay can only slow down, so its rate is
    // extrapolated.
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

/// The least number of steps, beyond those that were taken, at whose rate split.rest has a mode that doesn't
/// decay.
std::optional<double> RationalSteps::lasting_speed(Split& split, double steps, const AnyVector& peaks,
                                                   double most_solves) {
  std::optional<double> least;
  int failures = 0;
  // Comparing two runs shows the modes with rates up to 4 * steps. Each check covers a further factor of 16.
  // One may fail for a mode that the next splits off.
  for (double faster = 4 * steps; faster < frequency_bound_ && failures < 2; faster *= 16) {
    const double speed =
        greater(lesser(faster, std::exp2(std::ceil(std::log2(frequency_bound_ / 16)))), 4 * steps);
    const bool decays = decays_in_time(split, speed, peaks, most_solves);
    if (decays) continue;
    ++failures;
    if (!least) least = speed;
  }
  return least;
}

void RationalSteps::set_shift(double shift) {
  if (std::exchange(shift_, shift) != shift) inverses_.clear();
}

/// If the whole vector grows or decays fast, most steps only follow that, and a shift saves them.
bool RationalSteps::takes_shift(const AnyVector& start, const AnyVector& end) {
  const double size = norm_of(end);
  if (chains_ || !(size > 1e-290)) return false;
  const AnyVector unit = vector_of(end / size, a_.rows);
  const double rate =
      reduced(ReduceOp::sum, real(hadamard(conj(unit), vector_of(a_.entries * unit, a_.rows))));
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
  constexpr int most_splits = 8;
  double least_steps = first_steps;
  while (least_steps < lesser(growth_, 512.0)) least_steps *= 2;
  Split split{vector_of(x, a_.rows), AnyVector(a_.dtype, a_.rows), AnyVector(DType::f64, a_.rows),
              largest_of(x)};
  AnyVector peaks = unset_doubles(a_.rows);
  std::optional<AnyVector> coarse;
  double steps = least_steps;
  double before = HUGE_VAL;
  const auto start_again = [&](double next_steps) {
    steps = next_steps / 2;
    coarse.reset();
    before = HUGE_VAL;
  };
  for (int splits = 0; (coarse ? steps : 4 * steps) <= most_steps; steps *= 2) {
    AnyVector fine = after_steps(split.rest, steps, peaks);
    if (split.modes > 0) {
      fine += std::exp(-shift_) * split.modes_at_end;
      peaks += split.mode_magnitudes;
    }
    const double size = largest_of(fine);
    if (!(size < 1e300) && steps >= 1024) return false;
    const AnyVector gap = vector_of(abs(fine - coarse.value_or(fine)), a_.rows);
    const bool is_first = !coarse;
    coarse.emplace(fine);
    if (is_first || !(size < 1e300)) continue;
    // Splitting leaves its rounding in the rest.
    const double noise = split.modes > 0 ? 1e-14 * std::exp(-shift_) * largest_of(split.modes_at_end) : 0;
    const double error = largest_of(gap) / greater(size + noise / whole_tolerance, 1e-290);
    const AnyExpression allowed =
        part_tolerance * abs(fine) + 1e-11 * peaks + greater(1e-18 * size + noise, 1e-290);
    const bool agrees = error <= whole_tolerance && largest_of(gap / allowed) <= 1;
    const bool has_settled = agrees || (error <= rounding && error > before / 4);
    before = error;
    if (!has_settled && shift_ == 0 && error <= 0.5 && takes_shift(split.rest, fine)) {
      start_again(least_steps = first_steps);
      continue;
    }
    // What decays has mostly settled by then, so an oscillation is the likely cause.
    if (!has_settled && steps != 8 * least_steps) continue;
    const int known = split.modes;
    const std::optional<double> speed =
        lasting_speed(split, has_settled ? steps : least_steps, peaks, most_solves);
    if (split.modes > known) {
      if (++splits > most_splits) return false;
      start_again(has_settled ? steps / 2 : least_steps);
    } else if (has_settled && speed) {
      start_again(*speed);
    } else if (has_settled) {
      x = std::exp(shift_) * fine;
      return true;
    }
  }
  return false;
}

bool RationalSteps::advance(AnyVector& x, double seconds) {
  set_shift(0);
  try {
    if (!knows_chains_) {
      if (auto found = FastChains::in(a_.entries, std::bind_front(&RationalSteps::inverse_of, this)))
        chains_.emplace(*found);
      knows_chains_ = true;
    }
    return search(x, seconds / solve_seconds());
  } catch (const SingularError&) {
    return false;
  } catch (const ConvergenceError&) {
    return false;
  }
}

}  // namespace lacuna::detail
