#pragma once

#include <map>

#include "spectra/exponential/chains.hpp"
#include "spectra/given_matrix.hpp"

// The ways to an exponential. Each is a fixed polynomial or rational function of the matrix, so its rounding
// and truncation follow the units of the unknowns. All of them wait.
namespace lacuna::detail {

/// The whole exponential, by scaling and squaring. It holds infinities if it is beyond the range of its type.
/// Throws ConvergenceError if the rounding of the entries decides it.
DensePtr dense_exponential(const SparsePtr& matrix);
double dense_exponential_seconds(const SparsePtr& matrix);

/// A disc that holds the eigenvalues, by an estimate.
struct SpectralDisc {
  std::complex<double> centre;
  double radius;
};

SpectralDisc spectral_disc(const GivenMatrix& matrix);

/// x = exp(A) * x, in steps with the Taylor series. x isn't finite if it overflowed.
void advance_by_series(const GivenMatrix& matrix, const SpectralDisc& disc, AnyVector& x);
double series_products(const SpectralDisc& disc);

/// A piece of the real or the imaginary axis that holds the eigenvalues.
struct SpectralInterval {
  std::complex<double> centre;
  double half_length;
  bool is_real;
};

/// Nothing unless the matrix is Hermitian or skew-Hermitian, and the interval short enough.
std::optional<SpectralInterval> spectral_interval(const GivenMatrix& matrix);

/// The same with Chebyshev polynomials. They take far fewer products, but what decays keeps only an error
/// that is small beside its start.
void advance_by_chebyshev(const GivenMatrix& matrix, const SpectralInterval& interval, AnyVector& x);
double chebyshev_products(const SpectralInterval& interval);

/// x = exp(A) * x for a stiff matrix, in steps that solve with I - c * A.
class RationalSteps {
 public:
  RationalSteps(GivenMatrix matrix, const SpectralDisc& disc);

  /// If it fails, or would take longer than this, it is false and x is unchanged.
  bool advance(AnyVector& x, double seconds);
  /// For a matrix whose fast modes all decay.
  double usual_seconds() const;

 private:
  using Inverse = StepInverse;

  /// The start as oscillating modes, whose exponentials are known, and a rest that needs steps.
  struct Split {
    AnyVector rest;
    AnyVector modes_at_end;
    AnyVector mode_magnitudes;
    double largest;  // The start's largest magnitude.
    int modes = 0;
  };

  Inverse inverse_of(const SparsePtr& matrix) const;
  const Inverse& inverse_for(double steps);
  void solve(double steps, const AnyVector& b, AnyVector& x, bool refines);
  AnyVector after_steps(const AnyVector& start, double steps, AnyVector& peaks);
  void take_modes(Split& split, double steps, Index taken, AnyVector& y, const AnyVector& allowed);
  bool decays_in_time(Split& split, double steps, const AnyVector& peaks, double most_solves);
  std::optional<double> lasting_speed(Split& split, double steps, const AnyVector& peaks, double most_solves);
  bool search(AnyVector& x, double most_solves);
  bool takes_shift(const AnyVector& start, const AnyVector& end);
  void set_shift(double shift);
  double solve_seconds() const;

  GivenMatrix a_;
  double norm_;
  double growth_;           // The largest real part on the diagonal.
  double frequency_bound_;  // It bounds |eigenvalue| for the modes that don't decay away.
  double shift_ = 0;        // It steps with A - shift * I.
  std::optional<FastChains> chains_;
  bool knows_chains_ = false;
  bool factors_ = false;
  bool stays_on_host_ = false;
  std::map<double, Inverse> inverses_;  // By the number of steps.
};

}  // namespace lacuna::detail
