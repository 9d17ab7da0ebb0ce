#pragma once

#include "core/backend.hpp"
#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/sliced_rows.hpp"

// 16 bytes of one row of a dense matrix, which is what a lane works on in the SpMM kernels.
namespace lacuna::detail {

template <class X>
struct alignas(16) Packet {
  static constexpr int size = 16 / sizeof(X);
  X elements[size];
};

/// Whether every packet of the array can be moved by one instruction.
template <class X>
LACUNA_INLINE bool has_aligned_packets(const Strided& array, Index cols) {
  constexpr int size = Packet<X>::size;
  return array.col_stride == 1 && array.row_stride % size == 0 &&
         array.row_stride * sizeof(X) <= 0xffffffffU && cols % size == 0 &&
         reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0;
}

template <bool Aligned, class X>
__device__ __forceinline__ Packet<X> load_packet(const Strided& array, Position at, Index cols) {
  if constexpr (Aligned) {
    return *reinterpret_cast<const Packet<X>*>(static_cast<const X*>(array.data) + at.row * array.row_stride +
                                               at.col);
  } else {
    Packet<X> packet;
#pragma unroll
    for (int n = 0; n < Packet<X>::size; ++n)
      packet.elements[n] = at.col + n < cols ? array.element<X>({at.row, at.col + n}) : X{};
    return packet;
  }
}

/// One packet of each row of an array with aligned packets, which takes one instruction to find.
template <class X>
class PacketColumn {
 public:
  __device__ PacketColumn(const Strided& array, Index col)
      : first_(reinterpret_cast<const char*>(static_cast<const X*>(array.data) + col)),
        pitch_(static_cast<unsigned>(array.row_stride * sizeof(X))) {}

  __device__ __forceinline__ const Packet<X>* address(unsigned row) const {
    return reinterpret_cast<const Packet<X>*>(first_ + std::uint64_t{row} * pitch_);
  }

 private:
  const char* first_;
  unsigned pitch_;
};

/// The values of entries first, first + step, ..., of which `count` exist. They aren't conjugated, and the
/// test for a map is made once, so that nothing waits for a load.
template <int N, class V>
__device__ __forceinline__ void load_values(const CsrValues& values, Index first, int step, int count,
                                            V (&loaded)[N]) {
  if (values.sources == nullptr) {
#pragma unroll
    for (int n = 0; n < N; ++n)
      loaded[n] = n < count ? (static_cast<const V*>(values.data) + first)[n * step] : V{};
  } else {
#pragma unroll
    for (int n = 0; n < N; ++n) loaded[n] = n < count ? *values.address<V>(first + n * step) : V{};
  }
}

template <class V, class X>
__device__ __forceinline__ void add_scaled(Packet<X>& sum, V factor, const Packet<X>& packet) {
#pragma unroll
  for (int n = 0; n < Packet<X>::size; ++n)
    sum.elements[n] = multiply_add(factor, packet.elements[n], sum.elements[n]);
}

template <class X>
__device__ __forceinline__ void store_packet(const Strided& out, Position first, Index cols,
                                             const Packet<X>& packet) {
  X* address = &out.element<X>(first);
  if (out.col_stride == 1 && first.col + Packet<X>::size <= cols &&
      reinterpret_cast<std::uintptr_t>(address) % 16 == 0) {
    *reinterpret_cast<Packet<X>*>(address) = packet;
    return;
  }
#pragma unroll
  for (int n = 0; n < Packet<X>::size; ++n) {
    if (first.col + n < cols) address[n * out.col_stride] = packet.elements[n];
  }
}

/// Runs the epilogue on a packet that starts inside the matrix.
template <class X>
__device__ __forceinline__ void finish_packet(const LinearEpilogue<X>& epilogue, Position first, Index cols,
                                              const Packet<X>& sum) {
  constexpr int size = Packet<X>::size;
  Position at[size];
#pragma unroll
  for (int n = 0; n < size; ++n) at[n] = {first.row, lesser(first.col + n, cols - 1)};
  Packet<X> result;
  epilogue.evaluate(at, sum.elements, result.elements);
  store_packet(epilogue.sink.array, first, cols, result);
}

template <class X>
__device__ __forceinline__ void finish_element(const LinearEpilogue<X>& epilogue, Position at, X sum) {
  Partial unused{};
  finish<false>(epilogue, at, sum, unused);
}

/// Strips of columns are a grid's second dimension, which is limited. A wider matrix takes several launches.
inline constexpr Index most_strips = 65535;

inline unsigned strip_count(Index cols, Index strip) {
  return static_cast<unsigned>(lesser(ceil_div(cols, strip), most_strips));
}

}  // namespace lacuna::detail
