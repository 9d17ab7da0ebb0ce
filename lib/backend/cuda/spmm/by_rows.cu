// Picks the shape of the kernel. Measurements are microseconds on an H100, for the benchmark's inputs.
#include "backend/cuda/spmm/by_rows.cuh"

namespace lacuna::detail {
namespace {

using Narrowest = RowsShape<2, 1, 8, 256, 3>;
// 3d27 with 8 doubles: 341; 377 with batches of 4, and 346 with 2 lanes of 2 packets.
using Narrow = RowsShape<4, 1, 8, 256, 3>;
// 3d27 with 32 floats: 445; 481 with 256 threads, 567 with 8 lanes of 1 packet, and 716 with 2 lanes of 4.
using Wide = RowsShape<4, 2, 4, 128, 6>;
// For a column-major B that is read in place. 3d7 with 8 doubles: 373; 462 with 4 lanes of 1 packet.
using ByColumns = RowsShape<1, 4, 2, 128, 6>;

/// As many rows for each warp as still leave a few waves of warps.
int rows_per_warp(const CsrView& csr, const Launch& launch) {
  constexpr Index warps_per_multiprocessor = 96;
  int rows = warp_lanes;
  while (rows > 1 && csr.rows / rows < warps_per_multiprocessor * launch.multiprocessors) rows /= 2;
  return rows;
}

template <class V, class X>
auto launcher_for(const Strided& right, Index cols) {
  const Index packets = ceil_div(cols, Packet<X>::size);
  if (has_aligned_packets(right, cols, dtype_of<X>)) {
    return packets <= 2   ? launch_rows<Narrowest, true, V, X>
           : packets <= 4 ? launch_rows<Narrow, true, V, X>
                          : launch_rows<Wide, true, V, X>;
  }
  if (right.row_stride == 1) return launch_rows<ByColumns, false, V, X>;
  return packets <= 2 ? launch_rows<Narrowest, false, V, X> : launch_rows<Wide, false, V, X>;
}

}  // namespace

cudaError_t launch_spmm_by_rows(const Pass& pass, const LinearTerms& terms, void* chunk_sums,
                                const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    return launcher_for<V, X>(product.right, pass.extent.cols)(product, {terms, pass.sink}, pass.extent.cols,
                                                               rows_per_warp(product.csr, launch),
                                                               static_cast<X*>(chunk_sums), launch);
  });
}

}  // namespace lacuna::detail
