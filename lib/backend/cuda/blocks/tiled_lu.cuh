#pragma once

#include "backend/cuda/blocks/register_lu.cuh"

// LU of a 32 x 32 block of doubles on the tensor cores. Plain elimination is limited by shuffling every pivot
// row to all lanes. Here only panels of four columns are shuffled, and products of 8 x 4 by 4 x 8 update the
// rest.
namespace lacuna::detail {

template <int Pitch>
class TiledLu {
 public:
  using Lu = RegisterLu<double, warp_lanes, 1, warp_lanes>;

  /// `staged` has the block by rows. It passes data between the two arrangements, and is overwritten.
  __device__ explicit TiledLu(double* staged) : staged_(staged) {
#pragma unroll
    for (int i = 0; i < tiles; ++i) {
#pragma unroll
      for (int j = 0; j < tiles; ++j) rest_[i][j] = pair_at(i, j);
    }
  }

  template <int First = 0>
  __device__ __forceinline__ void factor(Lu& lu) {
    auto* own = reinterpret_cast<double2*>(staged_ + lane() * Pitch + First);
    if constexpr (First > 0) {
      __syncwarp();
#pragma unroll
      for (int i = 0; i < tiles; ++i) {
        if (First % side == 0 || member() >= 2) pair_at(i, First / side) = rest_[i][First / side];
      }
      __syncwarp();
    }
    double panel[width] = {own[0].x, own[0].y, own[1].x, own[1].y};
    int pivots[width];
    lu.factor_panel<First>(panel, pivots);
    if constexpr (First + width < warp_lanes) {
      __syncwarp();
      own[0] = {panel[0], panel[1]};
      own[1] = {panel[2], panel[3]};
      update<First>(pivots);
      factor<First + width>(lu);
    }
  }

 private:
  static constexpr int side = 8;
  static constexpr int tiles = warp_lanes / side;
  static constexpr int width = 4;

  __device__ static int lane() { return threadIdx.x % warp_lanes; }
  __device__ static int member() { return lane() % width; }

  /// Four lanes share a row of a tile. The rows go to them in bit-reversed order, which avoids bank
  /// conflicts.
  __device__ static int row_in_tile() { return static_cast<int>(__brev(lane() / width) >> 29); }
  __device__ double* row_of(int i) const { return staged_ + (i * side + row_in_tile()) * Pitch; }
  __device__ double2& pair_at(int i, int j) const {
    return reinterpret_cast<double2*>(row_of(i) + j * side)[member()];
  }

  template <int First>
  __device__ __forceinline__ void update(const int (&pivots)[width]) {
    const unsigned is_pivot =
        (1U << pivots[0] | 1U << pivots[1] | 1U << pivots[2] | 1U << pivots[3]) >> row_in_tile();
#pragma unroll
    for (int i = 0; i < tiles; ++i) {
#pragma unroll
      for (int j = First / side + 1; j < tiles; ++j) {
        if (First > 0 && (is_pivot >> i * side & 1) != 0) pair_at(i, j) = rest_[i][j];
      }
    }
    __syncwarp();
    const int own_pivot =
        member() < 2 ? (member() == 0 ? pivots[0] : pivots[1]) : (member() == 2 ? pivots[2] : pivots[3]);
    const double* pivot_row = staged_ + own_pivot * Pitch;
    const double2 near = *reinterpret_cast<const double2*>(pivot_row + First);
    const double triangle[width - 1] = {near.x, near.y, pivot_row[First + 2]};
    double multipliers[tiles];
#pragma unroll
    for (int i = 0; i < tiles; ++i) multipliers[i] = -row_of(i)[First + member()];
#pragma unroll
    for (int j = (First + width) / side; j < tiles; ++j) {
      double above = pivot_row[j * side + lane() / width];
#pragma unroll
      for (int k = 0; k < width - 1; ++k)
        above = fma(-triangle[k], __shfl_sync(whole_warp, above, k, width), above);
#pragma unroll
      for (int i = 0; i < tiles; ++i) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(rest_[i][j].x), "+d"(rest_[i][j].y)
            : "d"(multipliers[i]), "d"(above));
      }
    }
  }

  double* staged_;
  double2 rest_[tiles][tiles];
};

/// The block is loaded in `lu`, and staged in either layout.
template <int Pitch>
__device__ __forceinline__ void factor_by_tiles(typename TiledLu<Pitch>::Lu& lu,
                                                [[maybe_unused]] double* staged,
                                                [[maybe_unused]] bool is_by_rows) {
#if __CUDA_ARCH__ >= 800
  staged = static_cast<double*>(__builtin_assume_aligned(staged, 16));
  if (!is_by_rows) {
    __syncwarp();
#pragma unroll
    for (int c = 0; c < warp_lanes; ++c) staged[threadIdx.x % warp_lanes * Pitch + c] = lu.element(c);
    __syncwarp();
  }
  TiledLu<Pitch>(staged).factor(lu);
#else
  lu.factor();
#endif
}

}  // namespace lacuna::detail
