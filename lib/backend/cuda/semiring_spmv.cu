// The SpMV kernels for the built-in semirings. They are the ordinary ones, on a number type whose + and * are
// the ring's. Padding is 0 times the identity, which each of these rings leaves out of a sum.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/interpreter.hpp"
#include "kernels/builtin_rings.hpp"
#include "lacuna/kernels/spmv.cuh"

namespace lacuna::detail {
namespace {

template <class R>
struct InRing {
  using T = typename R::Value;
  T value = R::identity();

  LACUNA_INLINE friend InRing operator+(InRing a, InRing b) { return {R::add(a.value, b.value)}; }
  LACUNA_INLINE friend InRing operator*(T a, InRing b) { return {R::multiply(a, b.value)}; }
};

template <class R>
__device__ __forceinline__ InRing<R> shuffle(InRing<R> number, int lane) {
  return {__shfl_sync(whole_warp, number.value, lane)};
}

template <class R>
__device__ __forceinline__ InRing<R> load_published(const InRing<R>* address) {
  return {__ldcg(&address->value)};
}

template <class R>
struct RingEpilogue {
  using Product = InRing<R>;
  using Value = typename R::Value;
  Sink sink;
  bool only_stores;
  Interpreter<Value, FunctionSet::brief> formula;

  LACUNA_INLINE void evaluate(const Position (&at)[1], const Product (&products)[1],
                              Value (&values)[1]) const {
    const Value product[1] = {values[0] = products[0].value};
    if (!only_stores) formula.evaluate(at, product, values);
  }
};

}  // namespace

cudaError_t launch_semiring_spmv(const Pass& pass, const MapFunction& function, const Launch& launch) {
  const bool only_stores = function.program.count == 2 && function.program.list[1].op == Op::cast;
  return dispatch_ring(function.ring.value(), pass.dtype, [&]<class R>(R) {
    return launch_spmv<false, typename R::Value>(
        std::get<Spmv>(pass.product), RingEpilogue<R>{pass.sink, only_stores, {pass, function}}, launch);
  });
}

}  // namespace lacuna::detail
