// Each type has a file, so that they compile side by side.
// Microseconds on an H100, for the batches of the benchmark, with the next best class in brackets:
// size 3: 159 (1 x 4: 189); 4: 145 (1 x 4: 150); 8: 225 (14 resident: 236); 10: 439 (10 resident: 451);
// 16: 248 (without packets: 265; with branches too: 315);
// 32: 541 (10 resident: 555; prefetching the next block: 550; without the tensor cores: 610).
// The kernel for 21 to 32 takes 637 on size 32 (8 resident: 740; without the vote: 664; 16 x 2: 843; pivot
// rows through shared memory: 689).
#include "backend/cuda/blocks/register_kernel.cuh"

namespace lacuna::detail {

template <>
cudaError_t launch_register_lu<double>(const BlockBatch& batch, const BlockMatrices& matrices,
                                       const BlockSides& sides, const BatchFactors& factors,
                                       cudaStream_t stream) {
  return launch_first_fit<double, 1, RegisterClass<1, 3, 16>, RegisterClass<2, 2, 16>,
                          RegisterClass<4, 2, 12>, RegisterClass<5, 2, 12>, RegisterClass<8, 2, 8, 8>,
                          RegisterClass<10, 2, 8>, RegisterClass<32, 1, 10, 8>>(batch, matrices, sides,
                                                                                factors, stream);
}

}  // namespace lacuna::detail
