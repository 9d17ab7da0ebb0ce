#pragma once

#include <concepts>

#include "lacuna/base/config.hpp"

// Integer atomics for portable loops. Their results don't depend on the order in which they happen.
namespace lacuna::detail {

template <class I>
LACUNA_INLINE I atomic_read(const I* address) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile I*>(address);
#else
  return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

/// A relaxed load, which may give a stale value from the first-level cache.
template <class I>
LACUNA_INLINE I atomic_peek(const I* address) {
#ifdef __CUDA_ARCH__
  return __ldca(address);
#else
  return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

/// Stores the value if *address is 0, and returns what was there.
LACUNA_INLINE unsigned long long atomic_claim(unsigned long long* address, unsigned long long value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(address, 0, value);
#else
  unsigned long long seen = 0;
  __atomic_compare_exchange_n(address, &seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return seen;
#endif
}

/// One of the values that threads write at once wins.
template <class I>
LACUNA_INLINE void atomic_write(I* address, I value) {
#ifdef __CUDA_ARCH__
  *address = value;
#else
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
#endif
}

/// Returns the old value.
template <class I>
LACUNA_INLINE I atomic_add(I* address, I amount) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(I) == 8) {
    return static_cast<I>(
        atomicAdd(reinterpret_cast<unsigned long long*>(address), static_cast<unsigned long long>(amount)));
  } else {
    return atomicAdd(address, amount);
  }
#else
  return __atomic_fetch_add(address, amount, __ATOMIC_RELAXED);
#endif
}

LACUNA_INLINE void atomic_keep(std::uint32_t* address, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicAnd(address, bits);
#else
  __atomic_fetch_and(address, bits, __ATOMIC_RELAXED);
#endif
}

/// Lowers *address to value. Unsigned, so that all ones mean "none yet".
template <std::unsigned_integral I>
LACUNA_INLINE void atomic_lower(I* address, std::type_identity_t<I> value) {
  I seen = atomic_read(address);
#ifdef __CUDA_ARCH__
  if (value < seen) atomicMin(address, value);
#else
  while (value < seen &&
         !__atomic_compare_exchange_n(address, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

}  // namespace lacuna::detail
