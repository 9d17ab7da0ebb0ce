#pragma once

#include <cstdint>

#ifdef __CUDACC__
#include <cuda/std/complex>
#define LACUNA_HD __host__ __device__
#define LACUNA_INLINE __host__ __device__ __forceinline__
#else
#include <complex>
#define LACUNA_HD
#define LACUNA_INLINE inline
#endif

#ifdef __CUDA_ARCH__
#define LACUNA_UNROLL _Pragma("unroll")
#else
#define LACUNA_UNROLL
#endif

struct CUstream_st;  // What cudaStream_t points to, so that no CUDA header is needed.

namespace lacuna {

using Index = std::int64_t;

enum class Layout : std::uint8_t { row_major, col_major };

/// Whether a context prefers Lacuna's own kernels, or the vendor's routines.
enum class Kernels : std::uint8_t { automatic, vendor };

namespace detail {

// Evaluating templates take ThisCompiler as a defaulted argument. A .cpp and a .cu file then instantiate
// different symbols, and link order can't decide which one a statement gets.
struct HostCompiler;
struct CudaCompiler;

template <class Compiler, class Real>
struct ComplexOf;

#ifdef __CUDACC__
using ThisCompiler = CudaCompiler;
template <class Real>
struct ComplexOf<CudaCompiler, Real> {
  using type = cuda::std::complex<Real>;
};
#else
using ThisCompiler = HostCompiler;
template <class Real>
struct ComplexOf<HostCompiler, Real> {
  using type = std::complex<Real>;
};
#endif

// std::min and std::max are host functions.
template <class T>
LACUNA_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
LACUNA_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

LACUNA_INLINE constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

constexpr Layout flipped(Layout layout) {
  return layout == Layout::row_major ? Layout::col_major : Layout::row_major;
}

}  // namespace detail
}  // namespace lacuna
