#pragma once

#include "spectra/host_matrix.hpp"

namespace lacuna::detail {

struct HostEigenpairs {
  Eigen::VectorXcd values;
  HostMatrix vectors;
};

/// Of a general matrix that isn't empty, with vectors of norm 1. The small values keep their digits beside
/// penalties. Real data gives real values, and exact conjugate pairs.
HostEigenpairs graded_eig(const HostMatrix& matrix);

}  // namespace lacuna::detail
