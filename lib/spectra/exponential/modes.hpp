#pragma once

#include "spectra/host_matrix.hpp"

namespace lacuna::detail {

/// The eigenvectors in a vector that `most` Arnoldi steps resolve to rounding. The operator's norm is about
/// 1. Waits.
class RitzModes {
 public:
  struct Mode {
    std::complex<double> value;
    Eigen::VectorXcd part;  // The vector's component along it, in the Arnoldi basis.
  };

  RitzModes(const std::function<void(const AnyVector&, AnyVector&)>& apply, const AnyVector& y, Index most);

  const std::vector<Mode>& modes() const { return modes_; }
  /// The mode's part of the vector, times a factor. For a real vector it includes the conjugate mode's.
  AnyVector part(const Mode& mode, std::complex<double> factor) const;

 private:
  DensePtr basis_;
  std::vector<Mode> modes_;
};

}  // namespace lacuna::detail
