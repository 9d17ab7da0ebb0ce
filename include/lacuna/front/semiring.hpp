#pragma once

#include "lacuna/front/node.hpp"
#include "lacuna/ir/tree.hpp"
#include "lacuna/kernels/semiring.hpp"

#ifdef __CUDACC__
#include "lacuna/kernels/launch.cuh"
#endif

namespace lacuna {

/// The type of min_plus and the other built-in semirings.
struct BuiltinSemiring {
  detail::BuiltinRing which;
};

inline constexpr BuiltinSemiring min_plus{detail::BuiltinRing::min_plus};
inline constexpr BuiltinSemiring max_plus{detail::BuiltinRing::max_plus};
inline constexpr BuiltinSemiring max_times{detail::BuiltinRing::max_times};
inline constexpr BuiltinSemiring max_min{detail::BuiltinRing::max_min};
inline constexpr BuiltinSemiring or_and{detail::BuiltinRing::or_and};

/// Your own sum and product, and the identity of that sum. On a GPU it needs a .cu file.
template <std::copy_constructible Add, std::copy_constructible Multiply, detail::HostNumber N>
struct Semiring {
  Semiring(Add sum, Multiply times, N empty_sum)
      : add(std::move(sum)), multiply(std::move(times)), identity(empty_sum) {}

  Add add;
  Multiply multiply;
  N identity;
};

namespace detail {

template <class T, class Compiler, class Add, class Multiply>
struct UsersRing {
  using Value = Native<T>;
  using Given = KernelScalarFor<T, Compiler>;

  Add sum;
  Multiply times;
  Value empty_sum;

  LACUNA_INLINE Value identity() const { return empty_sum; }
  LACUNA_INLINE Value add(Value a, Value b) const {
    return convert<Value>(sum(convert<Given>(a), convert<Given>(b)));
  }
  LACUNA_INLINE Value multiply(Value a, Value b) const {
    return convert<Value>(times(convert<Given>(a), convert<Given>(b)));
  }
};

template <class R>
void run_ring_on_host(const void* ring, const SemiringJob& job, Index begin, Index end) {
  for (Index number = begin; number < end; ++number)
    job.compute<typename R::Value>(*static_cast<const R*>(ring), number);
}

#ifdef __CUDACC__
inline constexpr int ring_threads = 128;

template <class R>
__global__ void __launch_bounds__(ring_threads) ring_kernel(const __grid_constant__ SemiringJob job, R ring) {
  const Index number = Index{blockIdx.x} * ring_threads + threadIdx.x;
  if (number < job.extent.size()) job.compute<typename R::Value>(ring, number);
}

template <class R>
int run_ring_on_device(const void* ring, const SemiringJob& job, CUstream_st* stream) {
  return launch_kernel(ring_kernel<R>, static_cast<unsigned>(ceil_div(job.extent.size(), ring_threads)),
                       ring_threads, 0, stream, job, *static_cast<const R*>(ring));
}
#endif

SemiringPtr builtin_semiring(BuiltinRing which);

}  // namespace detail

/// The matrix product, with the semiring's sum and product. Absent entries take no part, and stored zeros do.
template <SparseExpression A, Expression B>
auto product(const A& left, const B& right, BuiltinSemiring ring) {
  detail::refuse_at_compile_time<detail::ComplexLike<detail::Common<A, B>> ? detail::Misuse::complex_order
                                                                           : detail::Misuse::none>();
  return detail::make_node<detail::Op::semiring_product>(detail::builtin_semiring(ring.which), left, right);
}

template <SparseExpression A, Expression B, class Add, class Multiply, class N,
          class Compiler = detail::ThisCompiler>
auto product(const A& left, const B& right, const Semiring<Add, Multiply, N>& ring) {
  using R = detail::UsersRing<detail::Common<A, B>, Compiler, Add, Multiply>;
  auto compiled = std::make_shared<detail::CompiledSemiring>();
  compiled->ring = std::make_shared<const R>(
      R{ring.add, ring.multiply, detail::convert<typename R::Value>(ring.identity)});
  compiled->on_host = detail::run_ring_on_host<R>;
#ifdef __CUDACC__
  compiled->on_device = detail::run_ring_on_device<R>;
#endif
  return detail::make_node<detail::Op::semiring_product>(detail::SemiringPtr(std::move(compiled)), left,
                                                         right);
}

}  // namespace lacuna
