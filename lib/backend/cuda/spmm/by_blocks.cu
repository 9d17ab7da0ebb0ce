// Sparse times wide dense, for a pattern of dense blocks. A warp takes `Height` rows with the same columns,
// so each packet of B that it loads is used that many times.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spmm/early_loads.cuh"
#include "backend/cuda/spmm/packets.cuh"

namespace lacuna::detail {
namespace {

constexpr int warps = 2;
constexpr int stage = 8;  // Columns of A, and rows of B, that are fetched while as many others are used.

/// One column of the rows, as a warp keeps it in shared memory. The padding spreads columns over the banks.
template <class X, int Height>
struct alignas(16) Column {
  X values[Height];
  char padding[Height * sizeof(X) % 32 == 0 ? 16 : 1];
};

template <class X, int Height>
union WarpMemory {
  struct Stage {
    Column<X, Height> a[stage];
    Packet<X> b[stage][warp_lanes];
  } stages[2];
  Column<X, Height> result[warp_lanes];
};

template <class X>
__device__ __forceinline__ Packet<X> conjugate_packet(Packet<X> packet, bool wanted) {
#pragma unroll
  for (int n = 0; n < Packet<X>::size; ++n) packet.elements[n] = conjugate(packet.elements[n], wanted);
  return packet;
}

/// A's values go to shared memory as they are, so conj(A) * B is computed as conj(A * conj(B)).
template <int Height, class X>
__device__ __forceinline__ void sum_rows(const Spmm& product, Index first_row, Index col,
                                         WarpMemory<X, Height>& memory, Packet<X> (&sums)[Height]) {
  const int lane = threadIdx.x % warp_lanes;
  const int own = lane % stage;
  const Index first = product.csr.offsets[first_row];
  const int length = static_cast<int>(product.csr.offsets[first_row + 1] - first);
  const PacketColumn<X> right(product.right, col);
  const auto column_at = [&](int k) { return k < length ? product.csr.columns[first + k] : 0; };
  int column = column_at(own);
  const auto fetch = [&](int done) {
    auto& into = memory.stages[done / stage % 2];
#pragma unroll
    for (int n = 0; n < stage; ++n)
      start_copy(&into.b[n][lane], right.address(shuffle(column, n)), done + n < length);
    column = column_at(done + stage + own);
    const Index entry = first + lesser(done + own, length - 1);
#pragma unroll
    for (int h = 0; h < Height; h += warp_lanes / stage) {
      const int row = h + lane / stage;
      if (row < Height)
        start_copy(&into.a[own].values[row], product.values.address<X>(entry + Index{row} * length),
                   done + own < length);
    }
  };
  if (length > 0) fetch(0);
#pragma unroll 1
  for (int done = 0; done < length; done += stage) {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
    if (done + stage < length) fetch(done + stage);
    const auto& from = memory.stages[done / stage % 2];
#pragma unroll
    for (int n = 0; n < stage; ++n) {
      const Packet<X> packet = conjugate_packet(from.b[n][lane], product.values.conjugated);
#pragma unroll
      for (int h = 0; h < Height; ++h) sums[h] = multiply_add(from.a[n].values[h], packet, sums[h]);
    }
  }
#pragma unroll
  for (int h = 0; h < Height; ++h) sums[h] = conjugate_packet(sums[h], product.values.conjugated);
}

/// A column-major result passes through shared memory, so that neighbouring lanes write neighbouring rows.
template <int Height, class X>
__device__ __forceinline__ void finish_by_columns(const LinearEpilogue<X>& epilogue, Position corner,
                                                  Index cols, Column<X, Height>* staged,
                                                  const Packet<X> (&sums)[Height]) {
  constexpr int size = Packet<X>::size;
  const int lane = threadIdx.x % warp_lanes;
#pragma unroll
  for (int n = 0; n < size; ++n) {
    __syncwarp();
#pragma unroll
    for (int h = 0; h < Height; ++h) staged[lane].values[h] = sums[h].elements[n];
    __syncwarp();
    constexpr int together = Height % 4 == 0 ? 4 : Height;
#pragma unroll 1
    for (int first = lane; first < Height * warp_lanes; first += together * warp_lanes) {
      Position at[together];
      X products[together];
      X values[together];
      const auto col_of = [&](int m) { return corner.col + (first + m * warp_lanes) / Height * size + n; };
#pragma unroll
      for (int m = 0; m < together; ++m) {
        const int i = first + m * warp_lanes;
        at[m] = {corner.row + i % Height, lesser(col_of(m), cols - 1)};
        products[m] = staged[i / Height].values[i % Height];
      }
      epilogue.evaluate(at, products, values);
#pragma unroll
      for (int m = 0; m < together; ++m) {
        if (col_of(m) < cols) epilogue.sink.array.template element<X>(at[m]) = values[m];
      }
    }
  }
}

template <int Height, class X>
__global__ void LACUNA_LAUNCH_BOUNDS(warps* warp_lanes, 8)
    blocks_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                  Extent extent, Index first_col) {
  __shared__ WarpMemory<X, Height> memory[warps];
  const int warp = threadIdx.x / warp_lanes;
  const Index first_row = (Index{blockIdx.x} * warps + warp) * Height;
  const Index strip = first_col + Index{blockIdx.y} * warp_lanes * Packet<X>::size;
  const Index col = strip + threadIdx.x % warp_lanes * Packet<X>::size;
  begin_pass();
  if (first_row >= extent.rows) return;
  Packet<X> sums[Height]{};
  prefetch_addends<Height>(epilogue.linear, {first_row, strip}, warp_lanes * Packet<X>::size, extent,
                           sizeof(X));
  sum_rows<Height>(product, first_row, col < extent.cols ? col : strip, memory[warp], sums);
  if (extent.by_columns)
    return finish_by_columns<Height>(epilogue, {first_row, strip}, extent.cols, memory[warp].result, sums);
  if (col >= extent.cols) return;
#pragma unroll
  for (int h = 0; h < Height; ++h) finish_packet(epilogue, {first_row + h, col}, extent.cols, sums[h]);
}

template <int Height, class X>
cudaError_t launch_blocks(const Spmm& product, const LinearEpilogue<X>& epilogue, const Extent& extent,
                          const Launch& launch) {
  constexpr Index strip = warp_lanes * Packet<X>::size;
  cudaError_t status = cudaSuccess;
  for (Index first = 0; first < extent.cols && status == cudaSuccess; first += most_strips * strip) {
    const dim3 grid(static_cast<unsigned>(ceil_div(extent.rows, warps * Height)),
                    strip_count(extent.cols - first, strip));
    status = launch_pass<blocks_kernel<Height, X>>(grid, warps * warp_lanes, launch, product, epilogue,
                                                   extent, first);
  }
  return status;
}

}  // namespace

cudaError_t launch_spmm_by_blocks(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  return dispatch(pass.dtype, [&]<class X>(X) {
    const auto chosen = product.method == SpmmMethod::sixteen_rows ? launch_blocks<16, X>
                        : product.method == SpmmMethod::four_rows  ? launch_blocks<4, X>
                                                                   : launch_blocks<3, X>;
    return chosen(product, LinearEpilogue<X>{terms, pass.sink}, pass.extent, launch);
  });
}

}  // namespace lacuna::detail
