#pragma once

#include "lacuna/spectra/dense.hpp"

// cuSOLVER's decompositions. They overwrite a matrix that is packed by columns, in double precision, and not
// empty.
namespace lacuna::detail {

Spectrum cusolver_eigh(const DensePtr& matrix);
/// For no fewer rows than columns.
Spectrum cusolver_svd(const DensePtr& matrix);
std::pair<DensePtr, DensePtr> cusolver_qr(const DensePtr& matrix);

}  // namespace lacuna::detail
