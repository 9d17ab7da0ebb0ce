#pragma once

#include "lacuna/spectra/dense.hpp"

// Dense decompositions in which each value is right on its own scale, also beside a penalty or in mixed
// units. They take a finite matrix in double precision that isn't empty, and wait.
namespace lacuna::detail {

/// The values ascend.
Spectrum graded_eigh(const DensePtr& matrix);

/// For no fewer rows than columns. The values descend.
Spectrum graded_svd(const DensePtr& matrix);

std::pair<DensePtr, DensePtr> householder_qr(const DensePtr& matrix);

}  // namespace lacuna::detail
