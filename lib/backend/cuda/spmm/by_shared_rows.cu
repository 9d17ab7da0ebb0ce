// Sparse times dense for a small matrix, which takes as long as its chain of dependent loads. Up to a warp
// shares each row: its lanes split the columns of B, and what are left over split the entries.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spmm/packets.cuh"

namespace lacuna::detail {
namespace {

// On an H100, bcsstk16 times 64 columns takes 19.5 microseconds; 20.7 with batches of 8, and 22.9 with 1024
// threads.
constexpr int threads = 256;
constexpr int batch = 4;

/// As powers of two.
struct Sharing {
  int column_bits;
  int lane_bits;
};

template <class V, class X>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, 4)
    shared_rows_kernel(const __grid_constant__ Spmm product,
                       const __grid_constant__ LinearEpilogue<X> epilogue, int cols, Sharing sharing) {
  const unsigned thread = blockIdx.x * threads + threadIdx.x;
  const Index row = thread >> sharing.lane_bits;
  const int member = thread & ((1 << sharing.lane_bits) - 1);
  const int groups = 1 << (sharing.lane_bits - sharing.column_bits);
  const int col = (blockIdx.y * warp_lanes + (member & ((1 << sharing.column_bits) - 1))) * Packet<X>::size;
  const bool exists = row < product.csr.rows && col < cols;
  const PacketColumn<X> right(product.right, col);
  begin_pass();
  const int end = exists ? static_cast<int>(product.csr.offsets[row + 1]) : 0;
  Packet<X> sum{};
  for (int first = exists ? static_cast<int>(product.csr.offsets[row]) + (member >> sharing.column_bits) : 0;
       first < end; first += batch * groups) {
    const int count = (end - first + groups - 1) >> (sharing.lane_bits - sharing.column_bits);
    int columns[batch];
    V factors[batch];
    Packet<X> loaded[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) columns[n] = n < count ? product.csr.columns[first + n * groups] : 0;
    load_values(product.values, first, groups, count, factors);
#pragma unroll
    for (int n = 0; n < batch; ++n) loaded[n] = n < count ? *right.address(columns[n]) : Packet<X>{};
#pragma unroll
    for (int n = 0; n < batch; ++n)
      sum = multiply_add(conjugate(factors[n], product.values.conjugated), loaded[n], sum);
  }
  for (int distance = 1 << sharing.column_bits; distance < 1 << sharing.lane_bits; distance *= 2) {
#pragma unroll
    for (X& element : sum.elements) element = element + shuffle(element, threadIdx.x % warp_lanes ^ distance);
  }
  if (exists && member >> sharing.column_bits == 0) finish_packet(epilogue, {row, col}, cols, sum);
}

Index packets_in_row(const Pass& pass) { return pass.extent.cols * size_of(pass.dtype) / packet_bytes; }

}  // namespace

bool suits_shared_rows(const Pass& pass, const Launch& launch) {
  constexpr Index most_threads = 4096;  // For each multiprocessor.
  const Spmm& product = std::get<Spmm>(pass.product);
  return product.chunk_count == 0 && has_aligned_packets(product.right, pass.extent.cols, pass.dtype) &&
         product.csr.rows * greater<Index>(packets_in_row(pass), 8) <= most_threads * launch.multiprocessors;
}

cudaError_t launch_spmm_by_shared_rows(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  Sharing sharing{0, 0};
  while (1 << sharing.column_bits < lesser<Index>(packets_in_row(pass), warp_lanes)) ++sharing.column_bits;
  sharing.lane_bits = sharing.column_bits;
  while (1 << sharing.lane_bits < warp_lanes &&
         (product.csr.rows * batch << (sharing.lane_bits - sharing.column_bits)) < product.csr.nnz)
    ++sharing.lane_bits;
  const dim3 grid(static_cast<unsigned>(ceil_div(product.csr.rows << sharing.lane_bits, threads)),
                  static_cast<unsigned>(ceil_div(packets_in_row(pass), warp_lanes)));
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    return launch_pass<shared_rows_kernel<V, X>>(grid, threads, launch, product,
                                                 LinearEpilogue<X>{terms, pass.sink},
                                                 static_cast<int>(pass.extent.cols), sharing);
  });
}

}  // namespace lacuna::detail
