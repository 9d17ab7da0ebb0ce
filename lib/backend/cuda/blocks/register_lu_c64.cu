// Each type has a file, so that they compile side by side. Its classes follow those measured for double.
#include "backend/cuda/blocks/register_kernel.cuh"

namespace lacuna::detail {

template <>
cudaError_t launch_register_lu<Complex<float>>(const BlockBatch& batch, const BlockMatrices& matrices,
                                               const BlockSides& sides, const BatchFactors& factors,
                                               cudaStream_t stream) {
  return launch_first_fit<Complex<float>, 1, RegisterClass<1, 4, 12>, RegisterClass<5, 2, 10>,
                          RegisterClass<8, 2, 8>, RegisterClass<32, 1, 8>>(batch, matrices, sides, factors,
                                                                           stream);
}

}  // namespace lacuna::detail
