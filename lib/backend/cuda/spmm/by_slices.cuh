#pragma once

#include "backend/cuda/opaque.cuh"
#include "backend/cuda/spmm/packets.cuh"

// Sparse times dense in the sliced and block formats, for patterns whose neighbouring rows have neighbouring
// columns. A warp's loads of B are then contiguous in either layout.
namespace lacuna::detail {

/// `Lanes` lanes share a row, with `Columns` columns each, and load `Batch` rows of B at a time.
template <int Lanes, int Columns, int Batch, int Threads, int Resident>
struct SlicesShape {
  static constexpr int lanes = Lanes;
  static constexpr int columns = Columns;
  static constexpr int batch = Batch;
  static constexpr int threads = Threads;
  static constexpr int resident = Resident;
};

/// From a row-major B. A lane's packets lie `Lanes` apart.
template <class Shape, class X>
struct GatherPackets {
  static constexpr int step = Shape::lanes;
  using Values = Packet<X, Shape::columns>;
  PacketColumn<X> right;
  int count;  // Of B's columns, from this lane's first on.

  LACUNA_INLINE GatherPackets(const Strided& array, Index col, int columns)
      : right(array, col), count(columns) {}

  LACUNA_INLINE Values operator()(int row) const {
    constexpr int size = Packet<X>::size;
    Values values;
    LACUNA_UNROLL
    for (int first = 0; first < Shape::columns; first += size) {
      const Packet<X> packet = row >= 0 && (first == 0 || first * step < count)
                                   ? right.address(row)[first / size * step]
                                   : Packet<X>{};
      LACUNA_UNROLL
      for (int n = 0; n < size; ++n) values.elements[first + n] = packet.elements[n];
    }
    return values;
  }
};

/// From a column-major B. Columns beyond its last repeat that one.
template <class Shape, class X>
struct GatherColumns {
  static constexpr int step = 1;
  using Values = Packet<X, Shape::columns>;
  const X* columns[Shape::columns];

  __device__ GatherColumns(const Strided& array, Index col, int count) {
#pragma unroll
    for (int n = 0; n < Shape::columns; ++n)
      columns[n] = opaque_address(&array.element<X>({0, col + lesser(n, count - 1)}));
  }

  LACUNA_INLINE Values operator()(int row) const {
    Values values;
    LACUNA_UNROLL
    for (int n = 0; n < Shape::columns; ++n)
      values.elements[n] = row >= 0 ? columns[n][static_cast<unsigned>(row)] : X{};
    return values;
  }
};

/// Neighbouring thread blocks take the same rows and different strips of B, so they find A in the cache.
template <class Shape, class GatherB, class V, class X>
__global__ void LACUNA_LAUNCH_BOUNDS(Shape::threads, Shape::resident)
    slices_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                  Index cols, unsigned strips) {
  constexpr int size = Packet<X>::size;
  const unsigned position =
      blockIdx.x / strips * (Shape::threads / Shape::lanes) + threadIdx.x / Shape::lanes;
  const unsigned col =
      blockIdx.x % strips * (Shape::lanes * Shape::columns) + threadIdx.x % Shape::lanes * size;
  const int number = static_cast<int>(position / warp_lanes);
  const int lane = static_cast<int>(position % warp_lanes);
  begin_pass();
  if (number >= product.sliced.slice_count || col >= cols) return;
  const Slice slice = product.sliced.slices[number];
  const LaneRow mine = row_of_lane(product.sliced, slice, number, lane);
  if (mine.row < 0) return;
  const auto sums = sum_sliced_row<Shape::batch, V>(
      product, slice, lane, mine, GatherB(product.right, col, static_cast<int>(cols - col)));
#pragma unroll
  for (int first = 0; first < Shape::columns; first += size) {
    Packet<X> sum;
#pragma unroll
    for (int n = 0; n < size; ++n) sum.elements[n] = sums.elements[first + n];
    const Position at{mine.row, Index{col} + first * GatherB::step};
    if (at.col < cols) finish_packet(epilogue, at, cols, sum);
  }
}

template <class Shape, template <class, class> class GatherB, class V, class X>
cudaError_t launch_slices(const Spmm& product, const LinearEpilogue<X>& epilogue, Index cols,
                          const Launch& launch) {
  const Index strips = ceil_div(cols, Shape::lanes * Shape::columns);
  const Index groups = ceil_div(product.sliced.slice_count * warp_lanes, Shape::threads / Shape::lanes);
  return launch_pass<slices_kernel<Shape, GatherB<Shape, X>, V, X>>(static_cast<unsigned>(groups * strips),
                                                                    Shape::threads, launch, product, epilogue,
                                                                    cols, static_cast<unsigned>(strips));
}

}  // namespace lacuna::detail
