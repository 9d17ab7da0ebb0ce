#pragma once

#include <utility>

#include "lacuna/base/parts.hpp"
#include "lacuna/kernels/compiled_map.hpp"
#include "lacuna/kernels/functions.hpp"

#ifdef __CUDACC__
#include "lacuna/kernels/dense_pass.cuh"
#include "lacuna/kernels/spmv.cuh"
#endif

// A formula is the element-wise top of an expression as a functor that runs in a kernel.
namespace lacuna::detail {

/// What a formula reads for one element.
template <class X>
struct FormulaElement {
  const MapInput* inputs;
  Position at;
  X product;
};

/// An input that is the fused product has no array. There are several if the product appears again.
template <int Number, class T, Kind K, bool MayBeProduct>
struct InputFormula {
  using Value = T;
  static constexpr bool is_number = K == Kind::number;
  static constexpr bool is_stateless = true;

  LACUNA_INLINE static bool is_destination(const MapInput* inputs) { return inputs[Number].is_destination; }
  static void append_state(std::string& /*bytes*/) {}

  template <class X>
  LACUNA_INLINE T operator()(const FormulaElement<X>& element) const {
    const MapInput& input = element.inputs[Number];
    if constexpr (is_number) {
      return input.number.as<T>();
    } else {
      if constexpr (MayBeProduct && std::is_same_v<T, X>) {
        if (input.array.data == nullptr) return element.product;
      }
      return input.array.load<T>(element.at);
    }
  }
};

template <class Compiler, Op TheOp, class T, class Functor, class... Children>
struct CallFormula {
  using Value = T;
  static constexpr bool is_number = false;
  static constexpr bool is_stateless = std::is_empty_v<Functor> && (Children::is_stateless && ...);

  Functor functor;
  PartsOf<Children...> children;

  LACUNA_INLINE static bool is_destination(const MapInput* /*inputs*/) { return false; }

  void append_state(std::string& bytes) const {
    if constexpr (!std::is_empty_v<Functor> && std::is_trivially_copyable_v<Functor>)
      bytes.append(reinterpret_cast<const char*>(&functor), sizeof(Functor));
    children.apply([&](const auto&... child) { (child.append_state(bytes), ...); });
  }

  template <class X>
  LACUNA_INLINE T operator()(const FormulaElement<X>& element) const {
    return call(element, std::index_sequence_for<Children...>{});
  }

 private:
  template <class X, std::size_t... Is>
  LACUNA_INLINE T call(const FormulaElement<X>& element, std::index_sequence<Is...> /*numbers*/) const {
    return apply(element, static_cast<const Part<Is, Children>&>(children).value...);
  }

  template <class X>
  LACUNA_INLINE T apply(const FormulaElement<X>& element, const Children&... child) const {
    if constexpr (TheOp == Op::functor) {
      return convert<T>(
          functor(convert<KernelScalarFor<typename Children::Value, Compiler>>(child(element))...));
    } else {
      // The destination times the host number 0 gives 0 without being read, since it may hold NaN.
      if constexpr (TheOp == Op::multiply) {
        if (((Children::is_number && child(element) == typename Children::Value{}) || ...) &&
            (Children::is_destination(element.inputs) || ...))
          return T{};
      }
      using Shared = NativeFor<promote_all(dtype_of<typename Children::Value>...)>;
      return convert<T>(evaluate_function<TheOp>(convert<Shared>(child(element))...));
    }
  }
};

template <class Formula, int Inputs, class X>
struct FormulaEpilogue {
  using Product = X;
  using Value = typename Formula::Value;

  FormulaEpilogue(const void* erased, const MapCall& call)
      : formula(*static_cast<const Formula*>(erased)), alpha(call.alpha), sink(call.sink) {
    for (int i = 0; i < Inputs; ++i) inputs[i] = call.inputs[i];
  }

  template <int N>
  LACUNA_INLINE void evaluate(const Position (&at)[N], const X (&products)[N], Value (&values)[N]) const {
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n)
      values[n] = formula(FormulaElement<X>{inputs, at[n], scaled(alpha.as<X>(), products[n])});
  }

  Formula formula;
  MapInput inputs[Inputs];
  Multiplier alpha;
  Sink sink;
};

template <class Epilogue>
Partial run_formula_on_host(const void* formula, const MapCall& call, const HostChunk& chunk) {
  return finish_chunk(Epilogue(formula, call), chunk);
}

#ifdef __CUDACC__
/// V is the matrix's type, or void if the formula has no product.
template <class Epilogue, class V>
int run_formula_on_device(const void* formula, const MapCall& call, const Extent& extent,
                          [[maybe_unused]] const Spmv* product, const Launch& launch) {
  const Epilogue epilogue(formula, call);
  if constexpr (!std::is_void_v<V>) {
    if (product != nullptr) return launch_spmv<true, V>(*product, epilogue, launch);
  }
  return launch_dense<true>(extent, NoProduct<typename Epilogue::Product>{}, epilogue, launch);
}
#endif

}  // namespace lacuna::detail
