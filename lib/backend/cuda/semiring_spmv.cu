// The SpMV kernels for the built-in semirings. They are the ordinary ones, on a number type whose + and * are
// the ring's. Padding is 0 times the identity, which each of these rings leaves out of a sum.
#include "backend/cuda/cuda_backend.hpp"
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
struct StoreEpilogue {
  using Product = InRing<R>;
  using Value = typename R::Value;
  Sink sink;

  LACUNA_INLINE void evaluate(const Position (&/*at*/)[1], const Product (&products)[1],
                              Value (&values)[1]) const {
    values[0] = products[0].value;
  }
};

}  // namespace

cudaError_t launch_semiring_spmv(const Pass& pass, BuiltinRing ring, const Launch& launch) {
  return dispatch_ring(ring, pass.dtype, [&]<class R>(R) {
    return launch_spmv<false, typename R::Value>(std::get<Spmv>(pass.product), StoreEpilogue<R>{pass.sink},
                                                 launch);
  });
}

}  // namespace lacuna::detail
