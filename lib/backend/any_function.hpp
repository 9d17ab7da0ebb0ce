#pragma once

#include "lacuna/kernels/functions.hpp"

#ifdef __CUDACC__
#define LACUNA_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define LACUNA_OUT_OF_LINE
#endif

// The built-in functions, chosen at run time.
namespace lacuna::detail {

// The table's column as a constant, since kernels can't call the host's functions.
template <Op TheOp>
inline constexpr CodeLength code_length = traits_of(TheOp).length;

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

/// Calls f(std::integral_constant<Op, op>).
template <class F>
LACUNA_INLINE void with_function(Op op, F f) {
  switch (op) {
#define LACUNA_CASE(name, ...)                 \
  case Op::name:                               \
    f(std::integral_constant<Op, Op::name>{}); \
    break;
    LACUNA_FUNCTIONS(LACUNA_CASE)
#undef LACUNA_CASE
    default:
      break;
  }
}

template <class Narrow, class T>
LACUNA_INLINE void call_if_type(Op op, DType type, T& a, T b, T c) {
  if constexpr (promote(dtype_of<Narrow>, dtype_of<T>) == dtype_of<T>) {
    if (type != dtype_of<Narrow>) return;
    with_function(op, [&](auto known) {
      a = convert<T>(
          call_function<decltype(known)::value>(convert<Narrow>(a), convert<Narrow>(b), convert<Narrow>(c)));
    });
  }
}

/// Computes in `type`, every value of which T holds exactly. `Itself` says whether that may be T.
template <bool Itself, class T>
LACUNA_OUT_OF_LINE T call_in_type(Op op, DType type, T a, T b, T c) {
#define LACUNA_TRY(id, ...)                                                                    \
  if constexpr (contains(arithmetic_types, DType::id) && (Itself || DType::id != dtype_of<T>)) \
    call_if_type<NativeFor<DType::id>>(op, type, a, b, c);
  LACUNA_TYPES(LACUNA_TRY)
#undef LACUNA_TRY
  return a;
}

/// How an interpreter handles long functions, such as exp.
enum class FunctionSet : std::uint8_t {
  calls,
  halves,   // The same, and its arrays may hold 16 bits.
  inlines,  // The common ones are inlined for each element of a batch, so that their steps overlap.
  brief     // It has no long function and only one type, so that its code is short.
};

template <class T, int N>
LACUNA_INLINE void copy_batch(T (&to)[N], const T (&from)[N]) {
  LACUNA_UNROLL
  for (int n = 0; n < N; ++n) to[n] = from[n];
}

/// Replaces each element of `a` by the function's value, computed in `type`.
template <FunctionSet Takes, class T, int N>
LACUNA_INLINE void apply_function(Op function, DType type, T (&a)[N], const T (&b)[N], const T (&c)[N]) {
  if (Takes != FunctionSet::brief && !std::same_as<T, float> && type != dtype_of<T>) {
    using Single = std::conditional_t<ComplexLike<T>, Complex<float>, float>;
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) {
      a[n] = function == Op::cast && type == dtype_of<Single>
                 ? convert<T>(convert<Single>(a[n]))
                 : call_in_type<false>(function, type, a[n], b[n], c[n]);
    }
    return;
  }
  with_function(function, [&](auto known) {
    constexpr Op op = decltype(known)::value;
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) {
      if constexpr (Takes == FunctionSet::inlines && code_length<op> == CodeLength::inlined) {
        a[n] = evaluate_function<op>(a[n], b[n], c[n]);
      } else if constexpr (Takes != FunctionSet::brief || !is_long_function<op, T>) {
        a[n] = call_function<op>(a[n], b[n], c[n]);
      }
    }
  });
}

}  // namespace lacuna::detail
