// Stands in for spectra/cuda in a build without the CUDA toolkit, where no context is a GPU.
#include "spectra/dense_routines.hpp"

namespace lacuna::detail {

Spectrum cusolver_eigh(const DensePtr& /*matrix*/) { throw std::logic_error("there is no cuSOLVER"); }
Spectrum cusolver_svd(const DensePtr& /*matrix*/) { throw std::logic_error("there is no cuSOLVER"); }
std::pair<DensePtr, DensePtr> cusolver_qr(const DensePtr& /*matrix*/) {
  throw std::logic_error("there is no cuSOLVER");
}

}  // namespace lacuna::detail
