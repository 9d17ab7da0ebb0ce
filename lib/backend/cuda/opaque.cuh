#pragma once

#include "lacuna/base/complex.hpp"

// Hides a value's origin from the optimiser, which then has to keep it in a register.
namespace lacuna::detail {

/// Without this, a choice between array elements would become one between their addresses, which moves the
/// array to memory and makes the LU kernels ten times slower.
template <class T>
__device__ __forceinline__ T opaque(T value) {
  if constexpr (ComplexLike<T>) {
    value = {opaque(value.re), opaque(value.im)};
  } else if constexpr (std::is_same_v<T, int>) {
    asm("" : "+r"(value));
  } else if constexpr (std::is_same_v<T, float>) {
    asm("" : "+f"(value));
  } else {
    asm("" : "+d"(value));
  }
  return value;
}

/// Without this, an address in global memory would be computed anew for each load, at up to 14 instructions
/// each.
template <class T>
__device__ __forceinline__ T* opaque_address(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

}  // namespace lacuna::detail
