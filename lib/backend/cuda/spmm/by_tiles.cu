// Sparse times dense for a pattern of 16 x 16 blocks. A warp takes a tile of the result, and fetches each
// block's operands while it multiplies the one before.
#include <algorithm>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/opaque.cuh"
#include "backend/cuda/spmm/early_loads.cuh"
#include "backend/cuda/spmm/tile_epilogue.cuh"
#include "backend/cuda/spmm/tile_product.cuh"

namespace lacuna::detail {
namespace {

/// Read anew each time, or the compiler would keep all addresses that follow from it, and spill them.
__device__ __forceinline__ unsigned fresh_lane() {
  unsigned lane = 0;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane < warp_lanes);
  return lane;
}

/// Starts copying the rows of B that a block needs. `cols` of B's columns lie from `corner` on.
template <int Width, bool ByColumns, class X>
__device__ __forceinline__ void fetch_right(const Strided& right, const X* corner, int cols,
                                            TileMemory<Width, ByColumns, X>& memory) {
  using Memory = TileMemory<Width, ByColumns, X>;
  static_assert(warp_lanes % Memory::line_packets == 0);
  const unsigned lane = fresh_lane();
  const unsigned packet = lane % Memory::line_packets;
  const unsigned own = lane / Memory::line_packets;
  const auto pitch = static_cast<unsigned>((ByColumns ? right.col_stride : right.row_stride) * sizeof(X));
  const auto offset = [&](unsigned line) {
    return std::uint64_t{pitch} * (ByColumns ? line : Memory::term_of(line));
  };
  const char* from =
      opaque_address(reinterpret_cast<const char*>(corner) + packet * packet_bytes + offset(own));
#pragma unroll
  for (unsigned line = 0; line < Memory::lines; line += warp_lanes / Memory::line_packets) {
    if (static_cast<int>(ByColumns ? line + own : packet * Memory::size) < cols)
      start_copy(&memory.operands.b[line + own][packet],
                 reinterpret_cast<const Packet<X>*>(from + offset(line)));
  }
}

/// Starts copying a block of A, whose rows lie `length` entries apart. Its values are in whole packets, or
/// else unaligned or behind a map. One kernel for both would be 2% slower.
template <bool InPackets, int Width, bool ByColumns, class X>
__device__ __forceinline__ void fetch_left(const CsrValues& values, Index corner, int length,
                                           TileMemory<Width, ByColumns, X>& memory) {
  constexpr int size = Packet<X>::size;
  constexpr int row_packets = tile_side / size;
  const unsigned lane = fresh_lane();
  const int packet = lane % row_packets;
  const int own = lane / row_packets;
  const Index first = corner + (own * length + packet * size);
  if constexpr (InPackets) {
    const X* from = opaque_address(static_cast<const X*>(values.data) + first);
#pragma unroll
    for (int row = 0; row < tile_side; row += warp_lanes / row_packets)
      start_shared_copy(&memory.operands.a[row + own][packet],
                        reinterpret_cast<const Packet<X>*>(from + row * length));
  } else {
#pragma unroll 1
    for (int row = 0; row < tile_side; row += warp_lanes / row_packets) {
#pragma unroll
      for (int n = 0; n < size; ++n)
        start_copy(&memory.operands.a[row + own][packet].elements[n],
                   values.address<X>(first + row * length + n));
    }
  }
}

/// Tiles are numbered row by row, so a thread block's warps mostly share their blocks of A.
template <int Width, int Warps, int Resident, bool ByColumns, bool InPackets, class X>
__global__ void LACUNA_LAUNCH_BOUNDS(Warps* warp_lanes, Resident)
    tiles_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                 const __grid_constant__ Extent extent) {
  __shared__ TileMemory<Width, ByColumns, X> stages[Warps][2];
  __shared__ const X* right_corners[Warps][warp_lanes];  // For 32 blocks. There is no register to spare.
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = shuffle<int>(threadIdx.x / warp_lanes, 0);
  const Position tile = Extent{0, ceil_div(extent.cols, Width)}.at(Index{blockIdx.x} * Warps + warp);
  const Position corner{tile.row * tile_side, tile.col * Width};
  let_next_pass_start();
  if (corner.row >= extent.rows) return;
  const Index first = product.csr.offsets[corner.row];
  const auto blocks = static_cast<unsigned>(product.csr.length(corner.row)) / tile_side;
  const auto look_up = [&](unsigned block) {
    const unsigned lane = fresh_lane();
    const std::uint32_t* columns = product.tile_columns + first / (tile_side * tile_side) + block;
    if (block + lane < blocks)
      right_corners[warp][lane] = &product.right.element<X>({columns[lane], corner.col});
    __syncwarp();
  };
  const auto fetch = [&](unsigned block) {
    fetch_right(product.right, right_corners[warp][block % warp_lanes],
                static_cast<int>(extent.cols - corner.col), stages[warp][block % 2]);
    fetch_left<InPackets>(product.values, first + block * tile_side, blocks * tile_side,
                          stages[warp][block % 2]);
    __pipeline_commit();
  };
  look_up(0);
  await_last_pass();  // Only now: the pattern was complete when it was analysed, and never changes.
  if (blocks > 0) fetch(0);
  prefetch_addends<tile_side>(epilogue.linear, corner, Width, extent, sizeof(X));
  TileSums<Width, ByColumns, X> sums;
#pragma unroll 1
  for (unsigned block = 0; block < blocks; ++block) {
    __pipeline_wait_prior(0);
    __syncwarp();
    if ((block + 1) % warp_lanes == 0) look_up(block + 1);
    if (block + 1 < blocks) fetch(block + 1);
    sums.add_block(stages[warp][block % 2], product.values.conjugated);
  }
  __syncwarp();
  sums.store(stages[warp][0]);
  __syncwarp();
  finish_tile(epilogue, extent, corner, stages[warp][0].result);
}

template <int Width, int Warps, int Resident, class X>
cudaError_t launch_tiles(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  const Index tiles = pass.extent.rows / tile_side * ceil_div(pass.extent.cols, Width);
  const auto run = [&]<bool ByColumns, bool InPackets>() {
    return launch_pass<tiles_kernel<Width, Warps, Resident, ByColumns, InPackets, X>>(
        static_cast<unsigned>(ceil_div(tiles, Warps)), Warps * warp_lanes, launch, product,
        LinearEpilogue<X>{terms, pass.sink}, pass.extent);
  };
  const bool by_columns = product.right.col_stride != 1;
  if (product.values.sources != nullptr ||
      reinterpret_cast<std::uintptr_t>(product.values.data) % packet_bytes != 0)
    return by_columns ? run.template operator()<true, false>() : run.template operator()<false, false>();
  return by_columns ? run.template operator()<true, true>() : run.template operator()<false, true>();
}

}  // namespace

bool is_built_for_tensor_cores() {
  constexpr int architectures[] = {__CUDA_ARCH_LIST__};
  return std::count(std::begin(architectures), std::end(architectures), 900) > 0;
}

// Measured on an H100, with the benchmark's block16. With 256 floats, a width of 32, 3 resident thread
// blocks, or one warp each cost over a tenth; a third stage, or several tiles to a warp, gain nothing. With
// 16 floats, a width of 32 takes 11 microseconds, and 64 takes 16. For the wider types, twice the width gains
// at most 2%.
cudaError_t launch_spmm_by_tiles(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  switch (pass.dtype) {
    case DType::f32:
      return pass.extent.cols <= 32 ? launch_tiles<32, 4, 5, float>(pass, terms, launch)
                                    : launch_tiles<64, 4, 4, float>(pass, terms, launch);
    case DType::f64:
      return launch_tiles<32, 2, 6, double>(pass, terms, launch);
    case DType::c64:
      return launch_tiles<16, 2, 8, Complex<float>>(pass, terms, launch);
    case DType::c128:
      return launch_tiles<16, 2, 5, Complex<double>>(pass, terms, launch);
    default:
      refuse_type(pass.dtype);
  }
}

}  // namespace lacuna::detail
