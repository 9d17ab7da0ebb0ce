#pragma once

#include "lacuna/kernels/functions.hpp"

#ifdef __CUDACC__
#define LACUNA_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define LACUNA_OUT_OF_LINE
#endif

// The built-in functions, chosen at run time.
namespace lacuna::detail {

/// Whether its code is too long to copy for each element of a batch.
template <Op TheOp, class T>
inline constexpr bool is_long_function = (TheOp >= Op::sqrt && TheOp <= Op::atan2) || TheOp == Op::divide ||
                                         (ComplexLike<T> && (TheOp == Op::abs || TheOp == Op::sign));

template <Op TheOp, class T>
LACUNA_OUT_OF_LINE T call_long_function(T a, T b) {
  return evaluate_function<TheOp>(a, b);
}

template <Op TheOp, class T>
LACUNA_INLINE T call_function(T a, T b, T c) {
  if constexpr (is_long_function<TheOp, T>) {
    return call_long_function<TheOp>(a, b);
  } else {
    return evaluate_function<TheOp>(a, b, c);
  }
}

/// Calls f(std::integral_constant<Op, op>), for a function up to `Last` in the table.
template <Op Last = Op::functor, class F>
LACUNA_INLINE void with_function(Op op, F f) {
  switch (op) {
#define LACUNA_CASE(name, ...)                                                 \
  case Op::name:                                                               \
    if constexpr (Op::name <= Last) f(std::integral_constant<Op, Op::name>{}); \
    break;
    LACUNA_FUNCTIONS(LACUNA_CASE)
#undef LACUNA_CASE
    default:
      break;
  }
}

template <class Narrow, Op Last, class T>
LACUNA_INLINE void call_if_type(Op op, DType type, T& a, T b, T c) {
  if constexpr (promote(dtype_of<Narrow>, dtype_of<T>) == dtype_of<T>) {
    if (type != dtype_of<Narrow>) return;
    with_function<Last>(op, [&](auto known) {
      a = convert<T>(
          call_function<decltype(known)::value>(convert<Narrow>(a), convert<Narrow>(b), convert<Narrow>(c)));
    });
  }
}

/// Computes in `type`, every value of which T holds exactly. `Itself` says whether that may be T.
template <bool Itself, Op Last = Op::functor, class T>
LACUNA_OUT_OF_LINE T call_in_type(Op op, DType type, T a, T b, T c) {
  if constexpr (Itself || !std::same_as<T, float>) call_if_type<float, Last>(op, type, a, b, c);
  if constexpr (Itself || !std::same_as<T, double>) call_if_type<double, Last>(op, type, a, b, c);
  if constexpr (Itself || !std::same_as<T, Complex<float>>)
    call_if_type<Complex<float>, Last>(op, type, a, b, c);
  if constexpr (Itself) call_if_type<Complex<double>, Last>(op, type, a, b, c);
  return a;
}

}  // namespace lacuna::detail
