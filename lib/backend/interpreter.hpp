#pragma once

#include <algorithm>

#include "backend/any_function.hpp"
#include "backend/computed_inputs.hpp"
#include "backend/pass_kernels.hpp"

// The epilogue that runs a formula of built-in functions. Each instruction works on a batch of elements,
// which share the cost of decoding it.
namespace lacuna::detail {

/// A MapInput in 32 bytes.
struct FormulaInput {
  const void* data = nullptr;  // Null for a number.
  union {
    Index strides[2];
    double number[2];
  };
  DType dtype = DType::f64;
  bool conjugated = false;
};

/// Stores and reduces values whose own type may be narrower than the one that holds them.
template <TypeSet Types>
struct NarrowingSink : Sink {
  DType type = DType::f64;

  template <bool Reduces, class T>
  LACUNA_INLINE void put(Position at, T value, Partial& partial) const {
    if (type == dtype_of<T>) return Sink::put<Reduces>(at, value, partial);
    if (array.data != nullptr) store_as<Types>(array, type, at, value);
    if (!Reduces || reduction.op == ReduceOp::none) return;
    if (reduction.partner.data == nullptr) return reduction.add_pair(partial, value, value);
    using Wide = Complex<double>;
    const Wide product = conjugate(load_as<Wide, Types>(reduction.partner, type, at)) * convert<Wide>(value);
    partial.first += product.re;
    partial.second += reduction.op == ReduceOp::dot ? product.im : -product.im;
  }
};

/// Elements of a vector that lie `Step` apart, of which the first `count` exist.
template <int Step>
struct VectorRun {
  Index first;
  int count;
};

template <class From, class T, int N>
LACUNA_INLINE void load_elements(const FormulaInput& input, const Position (&at)[N], T (&loaded)[N]) {
  LACUNA_UNROLL
  for (int n = 0; n < N; ++n) {
    loaded[n] = convert<T>(
        static_cast<const From*>(input.data)[at[n].row * input.strides[0] + at[n].col * input.strides[1]]);
  }
}

template <class From, int Step, class T, int N>
LACUNA_INLINE void load_elements(const FormulaInput& input, const VectorRun<Step>& at, T (&loaded)[N]) {
  const From* next = static_cast<const From*>(input.data) + at.first * input.strides[0];
  if (input.strides[0] == 1 && at.count == N) {
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) loaded[n] = convert<T>(next[Index{n} * Step]);
    return;
  }
  LACUNA_UNROLL
  for (int n = 0; n < N; ++n)
    loaded[n] = n < at.count ? convert<T>(next[Index{n} * Step * input.strides[0]]) : T{};
}

/// Positions in a formula that has computed inputs.
template <int N>
struct ComputedBatch {
  const Position (&at)[N];
  const ComputedInput (&computed)[ComputedInput::capacity];
};

template <class From, class T, int N>
LACUNA_INLINE void load_elements(const FormulaInput& input, const ComputedBatch<N>& batch, T (&loaded)[N]) {
  load_elements<From>(input, batch.at, loaded);
}

template <DType Wide>
constexpr bool is_below(DType type) {
  return type != Wide && is_arithmetic(type) && promote(type, Wide) == Wide;
}

/// The other arithmetic types whose values T holds exactly.
template <class T>
inline constexpr TypeSet types_below = types_where(is_below<dtype_of<T>>);

template <FunctionSet Takes, class Batch, class T, int N>
LACUNA_INLINE void load_input(const FormulaInput& input, const Batch& at, T (&loaded)[N]) {
  constexpr TypeSet others = Takes == FunctionSet::halves ? half_types : types_below<T>;
  if (Takes == FunctionSet::brief || others == TypeSet{} || input.dtype == dtype_of<T>) {
    load_elements<T>(input, at, loaded);
  } else if constexpr (others != TypeSet{}) {
    dispatch_unchecked<others>(input.dtype,
                               [&](auto stored) { load_elements<decltype(stored)>(input, at, loaded); });
  }
  LACUNA_UNROLL
  for (int n = 0; n < N; ++n) loaded[n] = conjugate(loaded[n], input.conjugated);
}

/// T must be wide enough to hold every value of the formula exactly.
template <class T, FunctionSet Takes = FunctionSet::calls>
struct Interpreter {
  using Product = T;
  using Value = T;

  Interpreter(const Pass& pass, const MapFunction& function)
      : program(function.program), product_input(function.product_input), alpha(function.alpha) {
    sink = {pass.sink, pass.dtype};
    for (std::size_t k = 0; k < function.inputs.size(); ++k) {
      const MapInput& given = function.inputs[k];
      FormulaInput& input = inputs[k];
      input = {given.array.data,
               {{given.array.row_stride, given.array.col_stride}},
               given.dtype,
               given.array.conjugated};
      if (input.data == nullptr) {
        input.number[0] = given.number.wide.re;
        input.number[1] = given.number.wide.im;
      } else if (given.array.row_stride != 0 && array_count < most_announced) {
        announced[array_count++] = {static_cast<const char*>(input.data),
                                    given.array.row_stride * size_of(given.dtype)};
      }
    }
  }

  /// Starts to fetch a row of each vector. The instructions would otherwise wait for one after another.
  LACUNA_INLINE void announce([[maybe_unused]] Index row) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1
    for (int k = 0; k < array_count; ++k)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(announced[k].data + row * announced[k].pitch));
#endif
  }

  template <class Batch, int N>
  LACUNA_INLINE void evaluate(const Batch& at, const T (&products)[N], T (&a)[N]) const {
    T stack[Instructions::most_depth + Instructions::most_registers][N];
    constexpr int to_register = Instructions::most_depth - Instruction::first_register;
    int depth = 0;
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) a[n] = T{};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int number = 0; number < program.count; ++number) {
      const Instruction next = program.list[number];
      T b[N] = {};
      T c[N] = {};
      const auto fetch = [&](int source, T(&to)[N]) {
        source < Instruction::first_register
            ? load(source, at, products, to)
            : copy_batch(to, stack[source == Instruction::from_stack ? --depth : source + to_register]);
      };
      if (next.op == Op::leaf) {
        if (next.pushes) copy_batch(stack[depth++], a);
        fetch(next.others[0], a);
        continue;
      }
      if (next.arity > 1) {
        if (next.arity > 2) fetch(next.others[1], c);
        fetch(next.others[0], b);
        if (next.position > 0) exchange(a, b);
        if (next.position > 1) exchange(b, c);
      }
      apply_function<Takes>(next.op, next.type, a, b, c);
      if (next.keeps != 0) copy_batch(stack[next.keeps + to_register], a);
    }
  }

  Instructions program;
  FormulaInput inputs[Instructions::most_inputs] = {};
  int product_input;
  Multiplier alpha;
  NarrowingSink<Takes == FunctionSet::halves ? real_stored_types : arithmetic_types> sink;

 private:
  static constexpr int most_announced = 8;
  struct Announced {
    const char* data;
    Index pitch;
  };

  template <int N>
  LACUNA_INLINE static void exchange(T (&a)[N], T (&b)[N]) {
    T old[N];
    copy_batch(old, a);
    copy_batch(a, b);
    copy_batch(b, old);
  }

  template <class Batch, int N>
  LACUNA_INLINE void load(int number, const Batch& at, const T (&products)[N], T (&loaded)[N]) const {
    const FormulaInput& input = inputs[number];
    if (input.data == nullptr) {
      if constexpr (std::same_as<Batch, ComputedBatch<N>>) {
        for (const ComputedInput& computed : at.computed) {
          if (computed.number != number) continue;
          for (int n = 0; n < N; ++n) loaded[n] = convert<T>(computed(at.at[n]));
          return;
        }
      }
      const bool is_product = number == product_input;
      const T given =
          is_product ? alpha.as<T>() : convert<T>(Complex<double>{input.number[0], input.number[1]});
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) loaded[n] = is_product ? scaled(given, products[n]) : given;
      return;
    }
    load_input<Takes>(input, at, loaded);
  }

  int array_count = 0;
  Announced announced[most_announced] = {};
};

template <class T>
struct ComputingInterpreter : Interpreter<T> {
  ComputingInterpreter(const Pass& pass, const MapFunction& function) : Interpreter<T>(pass, function) {
    std::ranges::transform(*function.computed, computed, &BoundInput::input);
  }

  template <int N>
  LACUNA_INLINE void evaluate(const Position (&at)[N], const T (&products)[N], T (&values)[N]) const {
    Interpreter<T>::evaluate(ComputedBatch<N>{at, computed}, products, values);
  }

  ComputedInput computed[ComputedInput::capacity];
};

}  // namespace lacuna::detail
