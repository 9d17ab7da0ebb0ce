#pragma once

#include "backend/cuda/spmm/packets.cuh"

// Runs the epilogue on a warp's tile in shared memory. All loads of an array are issued before any is used.
namespace lacuna::detail {

/// `count` packets of `length` elements, which lie `step` lines apart. A line is a row, or a column.
struct PacketBatch {
  Position first;
  bool by_columns;
  int length;
  int step;
  int count;

  /// Calls whole(packet, number) if the array's packets are whole and aligned, and otherwise
  /// single(element, number) for each element.
  template <int N, class X, class Whole, class Single>
  __device__ __forceinline__ void visit(const Strided& array, Whole whole, Single single) const {
    constexpr int size = Packet<X>::size;
    const Index along = by_columns ? array.row_stride : array.col_stride;
    const Index across = step * (by_columns ? array.col_stride : array.row_stride);
    X* line = &array.element<X>(first);
    if ((size == 1 || along == 1) && length == size && across % size == 0 &&
        reinterpret_cast<std::uintptr_t>(line) % packet_bytes == 0) {
#pragma unroll
      for (int p = 0; p < N / size; ++p, line += across) {
        if (p < count) whole(*reinterpret_cast<Packet<X>*>(line), p * size);
      }
      return;
    }
#pragma unroll
    for (int p = 0; p < N / size; ++p, line += across) {
#pragma unroll
      for (int n = 0; n < size; ++n) {
        if (p < count && n < length) single(line[n * along], p * size + n);
      }
    }
  }
};

template <class X, int N>
__device__ __forceinline__ void load_packets(const Strided& array, const PacketBatch& batch, X (&loaded)[N]) {
#pragma unroll
  for (int n = 0; n < N; ++n) loaded[n] = X{};
  batch.visit<N, X>(
      array,
      [&](Packet<X> packet, int first) {
#pragma unroll
        for (int n = 0; n < Packet<X>::size; ++n) loaded[first + n] = packet.elements[n];
      },
      [&](X element, int number) { loaded[number] = element; });
#pragma unroll
  for (int n = 0; n < N; ++n) loaded[n] = conjugate(loaded[n], array.conjugated);
}

/// The epilogue is compiled for the host too, which never has such a batch.
template <class X, int N>
LACUNA_INLINE void load_batch([[maybe_unused]] const Strided& array,
                              [[maybe_unused]] const PacketBatch& batch, [[maybe_unused]] X (&loaded)[N]) {
#ifdef __CUDA_ARCH__
  load_packets(array, batch, loaded);
#endif
}

/// Neighbouring lanes finish neighbouring packets, in the result's own layout. All of the tile's rows exist.
template <class X, int Height, int Pitch>
__device__ __forceinline__ void finish_tile(const LinearEpilogue<X>& epilogue, const Extent& extent,
                                            Position corner, const X (&tile)[Height][Pitch]) {
  constexpr int size = Packet<X>::size;
  constexpr int width = Pitch - 1;
  constexpr int per_lane = Height * width / warp_lanes;
  constexpr int at_once = lesser(per_lane, 8 * size);
  const bool by_columns = extent.by_columns;
  const int position = threadIdx.x % warp_lanes * size;
  const int cols = static_cast<int>(lesser<Index>(extent.cols - corner.col, width));
  const int step = by_columns ? warp_lanes * size / Height : warp_lanes * size / width;
  int row = by_columns ? position % Height : position / width;
  int col = by_columns ? position / Height : position % width;
#pragma unroll 1
  for (int done = 0; done < per_lane && col < cols; done += at_once) {
    const PacketBatch batch{{corner.row + row, corner.col + col},
                            by_columns,
                            by_columns ? size : lesser(size, cols - col),
                            step,
                            by_columns ? (cols - col - 1) / (warp_lanes * size / Height) + 1 : at_once};
    X sums[at_once];
    X values[at_once];
    if (by_columns) {
#pragma unroll
      for (int n = 0; n < at_once; ++n) sums[n] = tile[row + n % size][col + n / size * step];
    } else {
#pragma unroll
      for (int n = 0; n < at_once; ++n) sums[n] = tile[row + n / size * step][col + n % size];
    }
    epilogue.evaluate(batch, sums, values);
    batch.visit<at_once, X>(
        epilogue.sink.array,
        [&](Packet<X>& out, int first) {
          Packet<X> packet;
#pragma unroll
          for (int n = 0; n < size; ++n) packet.elements[n] = values[first + n];
          // So that the result doesn't push B out of the cache, which costs block16 3 to 8 microseconds.
          int4 bits;
          memcpy(&bits, &packet, sizeof(bits));
          __stcs(reinterpret_cast<int4*>(&out), bits);
        },
        [&](X& out, int number) { out = values[number]; });
    row += by_columns ? 0 : at_once / size * step;
    col += by_columns ? at_once / size * step : 0;
  }
}

}  // namespace lacuna::detail
