#pragma once

#include "lacuna/kernels/reduction.hpp"

// The built-in element-wise functions, for both back ends and for users' kernels.
namespace lacuna::detail {

// The library whose functions take KernelScalar.
#ifdef __CUDACC__
namespace math = cuda::std;
#else
namespace math = std;
#endif

template <class T>
LACUNA_INLINE auto in_library_type(T value) {
  return convert<KernelScalarFor<T, ThisCompiler>>(value);
}

/// Treats 0 separately: the libraries compute log(a), and disagree about a complex 0.
template <class T>
LACUNA_INLINE T power(T a, T b) {
  if (b == T{}) return convert<T>(1);
  if (ComplexLike<T> && a == T{} && real_part(b) > 0) return T{};
  return convert<T>(math::pow(in_library_type(a), in_library_type(b)));
}

/// The libraries have this and the next only for real numbers.
template <class T>
LACUNA_INLINE T log_of_one_plus(T a) {
  if constexpr (ComplexLike<T>) {
    return {2 * magnitude(a) < 1 ? std::log1p(a.re * (2 + a.re) + a.im * a.im) / 2
                                 : std::log(std::hypot(1 + a.re, a.im)),
            std::atan2(a.im, 1 + a.re)};
  } else {
    return std::log1p(a);
  }
}

template <class T>
LACUNA_INLINE T exp_minus_one(T a) {
  if constexpr (ComplexLike<T>) {
    const auto half = std::sin(a.im / 2);
    return {std::expm1(a.re) * std::cos(a.im) - 2 * half * half,
            a.im == 0 ? a.im : std::exp(a.re) * std::sin(a.im)};
  } else {
    return std::expm1(a);
  }
}

/// With the sign of b.
template <class R>
LACUNA_INLINE R modulo(R a, R b) {
  const R rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// 0 for 0, and NaN for NaN.
template <class T>
LACUNA_INLINE T sign_of(T a) {
  if constexpr (ComplexLike<T>) {
    return a == T{} ? T{} : a / convert<T>(magnitude(a));
  } else {
    return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a;
  }
}

/// NaN if either is.
template <class R>
LACUNA_INLINE R smaller(R a, R b) {
  return -larger(-a, -b);
}

/// Operands and result have one type; a function with a real result leaves the imaginary part 0.
template <Op TheOp, class T>
LACUNA_INLINE T evaluate_function([[maybe_unused]] T a, [[maybe_unused]] T b = T{},
                                  [[maybe_unused]] T c = T{}) {
#define LACUNA_FORMULA(name, arity, operands, result, sparsity, fusion, length, formula, derivative) \
  if constexpr (TheOp == Op::name) {                                                                 \
    return convert<T>(formula);                                                                      \
  } else
  LACUNA_FUNCTIONS(LACUNA_FORMULA) {
    static_assert(!std::is_same_v<T, T>, "This operation has no row in the function table.");
  }
#undef LACUNA_FORMULA
}

}  // namespace lacuna::detail
