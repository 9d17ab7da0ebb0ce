#pragma once

#include "backend/pass_kernels.hpp"
#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/sliced_rows.hpp"

// 16 bytes of one row of a dense matrix, which is what a lane works on in the SpMM kernels.
namespace lacuna::detail {

template <class X, int Size = packet_bytes / sizeof(X)>
struct alignas(packet_bytes) Packet {
  static constexpr int size = Size;
  X elements[size];
};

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

/// The same packet in each row of an aligned array. A row's address takes one instruction to compute.
template <class X>
class PacketColumn {
 public:
  LACUNA_INLINE PacketColumn(const Strided& array, Index col)
      : first_(reinterpret_cast<const char*>(static_cast<const X*>(array.data) + col)),
        pitch_(static_cast<unsigned>(array.row_stride * sizeof(X))) {}

  LACUNA_INLINE const Packet<X>* address(unsigned row) const {
    return reinterpret_cast<const Packet<X>*>(first_ + std::uint64_t{row} * pitch_);
  }

 private:
  const char* first_;
  unsigned pitch_;
};

/// Loads the values of entries first, first + step, ..., of which `count` exist. So that no load has to be
/// waited for, they aren't conjugated, and the test for a map of sources is made only once.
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

template <class V, class X, int Size>
LACUNA_INLINE Packet<X, Size> multiply_add(V factor, Packet<X, Size> packet, Packet<X, Size> sum) {
  LACUNA_UNROLL
  for (int n = 0; n < Size; ++n) sum.elements[n] = multiply_add(factor, packet.elements[n], sum.elements[n]);
  return sum;
}

template <class X>
__device__ __forceinline__ void store_packet(const Strided& out, Position first, Index cols,
                                             const Packet<X>& packet) {
  X* address = &out.element<X>(first);
  if (out.col_stride == 1 && first.col + Packet<X>::size <= cols &&
      reinterpret_cast<std::uintptr_t>(address) % packet_bytes == 0) {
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
