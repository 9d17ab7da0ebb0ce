// Picks the shape of the kernel. Measurements are microseconds on an H100, for the benchmark's inputs.
#include "backend/cuda/spmm/by_slices.cuh"

#include "backend/cuda/cuda_backend.hpp"

namespace lacuna::detail {
namespace {

template <class V, class X>
auto launcher_for(const Strided& right, Index cols) {
  constexpr int size = Packet<X>::size;
  if (right.row_stride == 1) {
    // 3d27 with 2 doubles: 120; 154 with 8 columns.
    constexpr int few = sizeof(X) > 8 ? 2 : 4;
    if (cols <= few) return launch_slices<SlicesShape<1, few, 4, 128, 8>, GatherColumns, V, X>;
    // 3d27 with 8 doubles: 202; 219 with 4 columns. With 32 floats: 386; 400 with 128 threads.
    using Wide =
        std::conditional_t<sizeof(X) == 4, SlicesShape<1, 8, 3, 256, 4>, SlicesShape<1, 2 * few, 2, 128, 6>>;
    return launch_slices<Wide, GatherColumns, V, X>;
  }
  // 3d27 with 2 doubles: 131; 199 with 4 lanes.
  if (cols <= 2 * size) return launch_slices<SlicesShape<2, size, 7, 128, 8>, GatherPackets, V, X>;
  // 3d27 with 8 doubles: 223; 233 with 2 lanes of 2 packets.
  if (cols <= 4 * size) return launch_slices<SlicesShape<4, size, 7, 128, 8>, GatherPackets, V, X>;
  // 3d27 with 32 floats: 375; 408 with 8 lanes of 1 packet, and 650 with 2 lanes of 4.
  return launch_slices<SlicesShape<4, 2 * size, 3, 128, 8>, GatherPackets, V, X>;
}

}  // namespace

cudaError_t launch_spmm_by_slices(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    return launcher_for<V, X>(product.right, pass.extent.cols)(product, {terms, pass.sink}, pass.extent.cols,
                                                               launch);
  });
}

}  // namespace lacuna::detail
