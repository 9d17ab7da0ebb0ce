#pragma once

#include "lacuna/kernels/operands.hpp"

// The scalars of an iteration, which live on the device and are updated there.
namespace lacuna::detail {

using WideComplex = Complex<double>;

/// A coefficient of vectors, stored in their type.
struct VectorFactor {
  WideComplex storage;
};

enum class Status : std::uint8_t { running, converged, at_limit, broke_down };

/// The host looks at this only every few iterations. Once the status has changed, coefficients become 0, so
/// the iterations that were already enqueued change nothing.
struct Control {
  static constexpr Index history_size = 1 << 14;

  Status status;
  DType dtype;
  Index iterations;
  Index limit;
  double tolerance;
  double residual;
  double* history;  // A ring. Null in a copy that mustn't write it.

  LACUNA_INLINE bool is_running() const { return status == Status::running; }

  /// Breaks down unless `holds`.
  LACUNA_INLINE void require(bool holds) {
    if (is_running() && !holds) status = Status::broke_down;
  }

  LACUNA_INLINE void set(VectorFactor& factor, WideComplex value) {
    require(std::isfinite(value.re) && std::isfinite(value.im));
    store_as(Strided{&factor.storage}, dtype, {0, 0}, is_running() ? value : WideComplex{});
  }
  LACUNA_INLINE void set(VectorFactor& factor, double value) { set(factor, WideComplex{value, 0}); }

  /// Ends an iteration with this norm of the residual.
  LACUNA_INLINE void record(double norm) {
    require(std::isfinite(norm));
    if (!is_running()) return;
    residual = norm;
    if (history != nullptr) history[iterations % history_size] = norm;
    ++iterations;
    status = norm <= tolerance ? Status::converged : iterations >= limit ? Status::at_limit : Status::running;
  }
};

template <class T>
LACUNA_INLINE double real_dot(T a, T b) {
  return static_cast<double>(real_part(a)) * real_part(b) + static_cast<double>(imag_part(a)) * imag_part(b);
}

/// Shared by the iteration of many kernels and the one of a single kernel.
struct CgScalars : Control {
  WideComplex curvature;  // dot(p, A * p)
  WideComplex norm;
  WideComplex next_rho;  // dot(r, z)
  double rho;
  double alpha;
  double beta;
  VectorFactor step;

  /// 0 once it has stopped, or breaks down. A change of sign shows that the matrix isn't definite.
  LACUNA_INLINE double next_alpha() const {
    const double next = rho / curvature.re;
    return is_running() && std::isfinite(next) && (iterations == 0 || (next > 0) == (alpha > 0)) ? next : 0;
  }

  LACUNA_INLINE void after_product() {
    alpha = next_alpha();
    require(alpha != 0);
    set(step, alpha);
  }

  LACUNA_INLINE void after_sums(double r_dot_r, double r_dot_z) {
    record(std::sqrt(r_dot_r));
    turn(r_dot_z);
  }

  LACUNA_INLINE void turn(double r_dot_z) {
    beta = is_running() ? r_dot_z / rho : 0;
    rho = r_dot_z;
  }
};

}  // namespace lacuna::detail
