#pragma once

#include "backend/cuda/spmm/packets.cuh"

// A block of 16 x 16 times 16 rows of B, on sm_90's double-precision tensor cores. Single precision is
// widened exactly, and its sums are rounded once, at the end.
namespace lacuna::detail {

/// sums += a * b, for 16 x 16 times 16 x 8. Lane 4 * g + t has a(g + 8 * (i % 2), t + 4 * (i / 2)),
/// b(t + 4 * i, g) and sums(g + 8 * (i / 2), 2 * t + i % 2).
__device__ __forceinline__ void multiply_add_tile([[maybe_unused]] double (&sums)[4],
                                                  [[maybe_unused]] const double (&a)[8],
                                                  [[maybe_unused]] const double (&b)[4]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
      "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
        "d"(b[1]), "d"(b[2]), "d"(b[3]));
#else
  __trap();  // The planner picks this kernel only where it has code.
#endif
}

/// The operands in shared memory, and later the result. The order of a block's 16 terms is free, so it is the
/// one that lets a lane load whole packets. The padding avoids bank conflicts.
template <int Width, bool ByColumns, class X>
union TileMemory {
  static constexpr int size = Packet<X>::size;
  static constexpr int side_packets = tile_side / size;
  // A line is a column of B if that is column-major, and otherwise a row.
  static constexpr int lines = ByColumns ? Width : tile_side;
  static constexpr int line_packets = ByColumns ? side_packets : Width / size;

  /// The row of a row-major B that belongs in this line.
  LACUNA_INLINE static constexpr unsigned term_of(unsigned line) {
    return (line / 4 / size * 4 + line % 4) * size + line / 4 % size;
  }

  struct {
    Packet<X> a[tile_side][side_packets | 4];
    Packet<X> b[lines][ByColumns ? line_packets | 4 : line_packets + 2];
  } operands;
  X result[tile_side][Width + 1];
};

/// A warp's sums for 16 x `Width` elements.
template <int Width, bool ByColumns, class X>
class TileSums {
 public:
  using Memory = TileMemory<Width, ByColumns, X>;

  /// Columns beyond B's last hold leftovers, which reach only sums that aren't used.
  __device__ __forceinline__ void add_block(const Memory& memory, bool conjugates_a) {
    double a_re[8];
    double a_im[8];
#pragma unroll
    for (int i = 0; i < 2 * packets; ++i) {
      const Packet<X> packet = memory.operands.a[group() + 8 * (i % 2)][i / 2 * 4 + member()];
#pragma unroll
      for (int n = 0; n < size; ++n) {
        const X factor = conjugate(packet.elements[n], conjugates_a);
        a_re[2 * (i / 2 * size + n) + i % 2] = real_part(factor);
        a_im[2 * (i / 2 * size + n) + i % 2] = imag_part(factor);
      }
    }
#pragma unroll
    for (int first = 0; first < parts; first += size) {
      Packet<X> loaded[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        loaded[i] = ByColumns
                        ? memory.operands.b[8 * (first + i / packets) + group()][i % packets * 4 + member()]
                        : memory.operands.b[4 * i + member()][first / size * 8 + group()];
      }
#pragma unroll
      for (int n = 0; n < size; ++n) {
        double re[4];
        double im[4];
        double minus_im[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const X b = ByColumns ? loaded[n * packets + i / size].elements[i % size] : loaded[i].elements[n];
          re[i] = real_part(b);
          im[i] = imag_part(b);
          minus_im[i] = -im[i];
        }
        multiply_add_tile(sums_[first + n][0], a_re, re);
        if constexpr (planes == 2) {
          multiply_add_tile(sums_[first + n][1], a_re, im);
          multiply_add_tile(sums_[first + n][0], a_im, minus_im);
          multiply_add_tile(sums_[first + n][1], a_im, re);
        }
      }
    }
  }

  __device__ __forceinline__ void store(Memory& memory) const {
#pragma unroll
    for (int part = 0; part < parts; ++part) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int n = 2 * member() + i % 2;
        const int col = ByColumns ? 8 * part + n : (part / size * 8 + n) * size + part % size;
        memory.result[group() + 8 * (i / 2)][col] =
            convert<X>(Complex<double>{sums_[part][0][i], sums_[part][planes - 1][i]});
      }
    }
  }

 private:
  static constexpr int size = Packet<X>::size;
  static constexpr int parts = Width / 8;
  static constexpr int planes = ComplexLike<X> ? 2 : 1;
  static constexpr int packets = 4 / size;  // The packets that hold a lane's 4 terms.

  __device__ static int group() { return threadIdx.x % warp_lanes / 4; }
  __device__ static int member() { return threadIdx.x % 4; }

  double sums_[parts][planes][4]{};
};

}  // namespace lacuna::detail
