#pragma once

#include "lacuna/kernels/functions.hpp"

#ifdef __CUDACC__
#define LACUNA_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define LACUNA_OUT_OF_LINE
#endif

// The built-in functions, chosen at run time.
namespace lacuna::detail {

// The table's columns as constants, since kernels can't call the host's functions.
template <Op TheOp>
inline constexpr CodeLength code_length = traits_of(TheOp).length;

template <Op TheOp, FusesInto Kernel>
inline constexpr bool can_fuse = fuses_into(TheOp, Kernel);

/// Whether its code is too long to copy for each element of a batch.
template <Op TheOp, class T>
inline constexpr bool is_long_function =
    code_length<TheOp> == CodeLength::brief_if_real ? ComplexLike<T>
                                                    : code_length<TheOp> != CodeLength::brief;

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

/// Calls f(std::integral_constant<Op, op>), if the function can be part of this kind of kernel.
template <FusesInto Kernel = FusesInto::formulas, class F>
LACUNA_INLINE void with_function(Op op, F f) {
  switch (op) {
#define LACUNA_CASE(name, ...)                                                           \
  case Op::name:                                                                         \
    if constexpr (can_fuse<Op::name, Kernel>) f(std::integral_constant<Op, Op::name>{}); \
    break;
    LACUNA_FUNCTIONS(LACUNA_CASE)
#undef LACUNA_CASE
    default:
      break;
  }
}

template <class Narrow, FusesInto Kernel, class T>
LACUNA_INLINE void call_if_type(Op op, DType type, T& a, T b, T c) {
  if constexpr (promote(dtype_of<Narrow>, dtype_of<T>) == dtype_of<T>) {
    if (type != dtype_of<Narrow>) return;
    with_function<Kernel>(op, [&](auto known) {
      a = convert<T>(
          call_function<decltype(known)::value>(convert<Narrow>(a), convert<Narrow>(b), convert<Narrow>(c)));
    });
  }
}

/// Computes in `type`, every value of which T holds exactly. `Itself` says whether that may be T.
template <bool Itself, FusesInto Kernel = FusesInto::formulas, class T>
LACUNA_OUT_OF_LINE T call_in_type(Op op, DType type, T a, T b, T c) {
#define LACUNA_TRY(id, ...)                                                                    \
  if constexpr (contains(arithmetic_types, DType::id) && (Itself || DType::id != dtype_of<T>)) \
    call_if_type<NativeFor<DType::id>, Kernel>(op, type, a, b, c);
  LACUNA_TYPES(LACUNA_TRY)
#undef LACUNA_TRY
  return a;
}

}  // namespace lacuna::detail
