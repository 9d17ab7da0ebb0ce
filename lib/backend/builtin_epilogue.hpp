#pragma once

#include "backend/pass_kernels.hpp"
#include "lacuna/kernels/functions.hpp"

#ifdef __CUDACC__
#define LACUNA_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define LACUNA_OUT_OF_LINE
#endif

namespace lacuna::detail {

/// Not inlined, or each element of a batch would get a copy of every function.
template <class T>
LACUNA_OUT_OF_LINE T call_function(Op op, T a, T b, T c) {
  switch (op) {
#define LACUNA_CASE(name, ...) \
  case Op::name:               \
    return evaluate_function<Op::name>(a, b, c);
    LACUNA_FUNCTIONS(LACUNA_CASE)
#undef LACUNA_CASE
    default:
      return T{};
  }
}

/// One built-in function, computed in T from inputs of any type.
template <class T, class Result>
struct BuiltinEpilogue {
  using Product = float;  // There is none.
  using Value = Result;
  static constexpr int most_inputs = 3;

  BuiltinEpilogue(const MapFunction& function, const Sink& destination) : op(function.op), sink(destination) {
    for (std::size_t k = 0; k < function.inputs.size(); ++k) inputs[k] = function.inputs[k];
  }

  template <int N>
  LACUNA_INLINE void evaluate(const Position (&at)[N], const Product (&/*products*/)[N],
                              Result (&values)[N]) const {
    T operands[most_inputs][N];
    LACUNA_UNROLL
    for (int k = 0; k < most_inputs; ++k) load(inputs[k], at, operands[k]);
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n)
      values[n] =
          convert<Result>(op == Op::cast ? operands[0][n]
                                         : call_function(op, operands[0][n], operands[1][n], operands[2][n]));
  }

  Op op;
  MapInput inputs[most_inputs];
  Sink sink;

 private:
  template <int N>
  LACUNA_INLINE static void load(const MapInput& input, const Position (&at)[N], T (&loaded)[N]) {
    if (input.array.data != nullptr && input.dtype == dtype_of<T>) {
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) loaded[n] = input.array.load<T>(at[n]);
    } else {
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n)
        loaded[n] =
            input.array.data != nullptr ? load_as<T>(input.array, input.dtype, at[n]) : input.number.as<T>();
    }
  }
};

/// Calls f with the epilogue. A cast computes in its result's type, so the result is T or T's real type.
template <class F>
decltype(auto) with_builtin_epilogue(const Pass& pass, const MapFunction& function, F&& f) {
  return dispatch_product(pass.dtype, function.compute_type, [&](auto result, auto computed) {
    return f(BuiltinEpilogue<decltype(computed), decltype(result)>(function, pass.sink));
  });
}

}  // namespace lacuna::detail
