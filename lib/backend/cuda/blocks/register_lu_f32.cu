// Each type has a file, so that they compile side by side. Its classes follow those measured for double.
#include "backend/cuda/blocks/register_kernel.cuh"

namespace lacuna::detail {

template <>
cudaError_t launch_register_lu<float>(const BlockBatch& batch, const BlockMatrices& matrices,
                                      const BlockSides& sides, const BatchFactors& factors,
                                      cudaStream_t stream) {
  return launch_first_fit<float, 1, RegisterClass<1, 4, 16>, RegisterClass<4, 2, 16>, RegisterClass<5, 2, 16>,
                          RegisterClass<8, 2, 12>, RegisterClass<32, 1, 14>>(batch, matrices, sides, factors,
                                                                             stream);
}

}  // namespace lacuna::detail
