#pragma once

#include "backend/interpreter.hpp"
#include "kernels/sweep.hpp"

// Runs the steps of a Sweep or a ResidentLoop, on either back end. T holds every element exactly.
namespace lacuna::detail {

/// `memory` starts with the cells. An operand that is read in single precision points to that half of its
/// cell.
template <class T>
LACUNA_INLINE T& at_operand(char* memory, SweepOperand operand) {
  return *reinterpret_cast<T*>(memory + std::ptrdiff_t{operand.number()} * SweepOperand::unit_bytes);
}

LACUNA_INLINE void set_cell(CellValue& cell, Complex<double> value) {
  cell = {value, convert<Complex<float>>(value)};
}

LACUNA_INLINE void load_cell(const SweepCell& cell, CellValue& value) {
  set_cell(value, cell.is_read
                      ? load_as<Complex<double>, arithmetic_types>(Strided{cell.address}, cell.dtype, {0, 0})
                      : cell.number);
}

LACUNA_INLINE void store_cell(const SweepCell& cell, const CellValue& value) {
  if (cell.is_written) store_as<arithmetic_types>(Strided{cell.address}, cell.dtype, {0, 0}, value.wide);
}

LACUNA_INLINE void finish_total(const SweepTotal& total, const Partial& partial, char* memory) {
  Complex<double> value = total.reduction().value_of(partial);
  if (!is_complex(total.dtype)) value.im = 0;
  if (has_single_precision(total.dtype)) value = convert<Complex<double>>(convert<Complex<float>>(value));
  set_cell(at_operand<CellValue>(memory, total.cell), value);
}

LACUNA_INLINE void run_on_cells(const SweepStep& step, char* memory, const SweepHistory& history) {
  using Wide = Complex<double>;
  const Wide a = at_operand<Wide>(memory, step.operands[0]);
  const Wide b = at_operand<Wide>(memory, step.operands[1]);
  const Wide c = at_operand<Wide>(memory, step.operands[2]);
  if (step.action == SweepAction::note) return history.note(a.re, b.re);
  set_cell(at_operand<CellValue>(memory, step.result), call_in_type<true>(step.op, step.type, a, b, c));
}

/// Replaces `a` by the step's result.
template <class T, int N>
LACUNA_INLINE void compute_step(const SweepStep& step, T (&a)[N], const T (&b)[N], const T (&c)[N]) {
  if (step.action == SweepAction::add_scaled) {
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) a[n] = a[n] + scaled(b[n], c[n]);
  } else if (step.action == SweepAction::subtract_scaled) {
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) a[n] = a[n] + scaled(-b[n], c[n]);
  } else {
    apply_function<FunctionSet::calls>(step.op, step.type, a, b, c);
  }
}

template <class T, int N, int Stride>
LACUNA_INLINE void store_run(const SweepArray& array, const VectorRun<Stride>& at, const T (&values)[N]) {
  const auto store = [&](auto stored) {
    using To = decltype(stored);
    To* next = static_cast<To*>(array.data) + at.first * array.stride;
    if (array.stride == 1 && at.count == N) {
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) next[Index{n} * Stride] = convert<To>(values[n]);
      return;
    }
    LACUNA_UNROLL
    for (int n = 0; n < N; ++n) {
      if (n < at.count) next[Index{n} * Stride * array.stride] = convert<To>(values[n]);
    }
  };
  if (types_below<T> == TypeSet{} || array.dtype == dtype_of<T>) {
    store(T{});
  } else if constexpr (types_below<T> != TypeSet{}) {
    dispatch_unchecked<types_below<T>>(array.dtype, store);
  }
}

/// A sweep's steps on N elements of each vector, which share the cost of decoding them. The accumulator holds
/// the last step's result. On a GPU the vectors push a thread's stack out of the cache. So the first total
/// stays in registers, or without `Reduces` the first temporary.
template <class T, int N, bool Reduces, int Stride>
LACUNA_INLINE void sweep_elements(const Sweep& sweep, const VectorRun<Stride>& at, char* cells,
                                  Partial& first_partial, Partial* partials) {
  using In = SweepOperand::In;
  T temporaries[Sweep::most_temporaries][N];
  T first_temporary[N] = {};
  T a[N] = {};
  const auto is_first_temporary = [](SweepOperand operand) {
    return !Reduces && operand.bits == SweepOperand::of(In::temporary, 0).bits;
  };
  const auto fetch = [&](SweepOperand operand, T(&to)[N]) {
    if (operand.in() == In::array) {
      const SweepArray& array = sweep.arrays[operand.number()];
      load_input<FunctionSet::calls>(FormulaInput{array.data, {{array.stride, 0}}, array.dtype}, at, to);
    } else if (operand.in() == In::cell) {
      const T value = at_operand<T>(cells, operand);
      LACUNA_UNROLL
      for (int n = 0; n < N; ++n) to[n] = value;
    } else if (is_first_temporary(operand)) {
      copy_batch(to, first_temporary);
    } else if (operand.in() == In::temporary) {
      copy_batch(to, temporaries[operand.number()]);
    } else {
      copy_batch(to, a);
    }
  };
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int number = sweep.first_on_vectors; number < sweep.first_after; ++number) {
    const SweepStep step = sweep.steps[number];
    T b[N] = {};
    T c[N] = {};
    if (step.arity > 1) fetch(step.operands[1], b);
    if (step.arity > 2) fetch(step.operands[2], c);
    fetch(step.operands[0], a);
    if (Reduces && step.action == SweepAction::reduce) {
      const int total = step.result.number();
      Partial partial = first_partial;
      if (total != 0) partial = partials[total];
      const auto add = [&](const Reduction& reduction) {
        LACUNA_UNROLL
        for (int n = 0; n < N; ++n) {
          if (n < at.count) reduction.add_pair(partial, a[n], b[n]);
        }
      };
      sweep.totals[total].op == ReduceOp::dot ? add({ReduceOp::dot}) : add(sweep.totals[total].reduction());
      if (total != 0) partials[total] = partial;
      if (total == 0) first_partial = partial;
      continue;
    }
    compute_step(step, a, b, c);
    if (step.result.in() == In::array) {
      store_run(sweep.arrays[step.result.number()], at, a);
    } else if (is_first_temporary(step.result)) {
      copy_batch(first_temporary, a);
    } else if (step.result.in() == In::temporary) {
      copy_batch(temporaries[step.result.number()], a);
    }
  }
}

/// So many of a thread's elements share the cost of decoding a step in a resident loop.
inline constexpr int share_batch = 4;

/// An operand of such a step: a thread block's share of a vector, or one number.
template <class T>
class SharedOperand {
 public:
  LACUNA_INLINE SharedOperand(char* memory, SweepOperand operand)
      : first_(&at_operand<T>(memory, operand)), mask_(operand.in() == SweepOperand::In::array ? -1 : 0) {}

  /// Elements from `count` on are left as 0.
  LACUNA_INLINE void load(int element, int distance, int count, T (&batch)[share_batch]) const {
    const T* next = first_ + (element & mask_);
    LACUNA_UNROLL
    for (int n = 0; n < share_batch; ++n, next += distance & mask_)
      batch[n] = element + n * distance < count ? *next : T{};
  }

 private:
  const T* first_;
  int mask_;
};

/// One thread's part of a step on vectors in a resident loop. `count` is its thread block's.
template <class T>
LACUNA_INLINE void run_on_share(const SweepStep& step, char* memory, int count, int thread, int threads) {
  const SharedOperand<T> first(memory, step.operands[0]);
  const SharedOperand<T> second(memory, step.operands[1]);
  const SharedOperand<T> third(memory, step.operands[2]);
  T* result = &at_operand<T>(memory, step.result);
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int element = thread; element < count; element += share_batch * threads) {
    T a[share_batch], b[share_batch], c[share_batch];
    first.load(element, threads, count, a);
    second.load(element, threads, count, b);
    third.load(element, threads, count, c);
    compute_step(step, a, b, c);
    LACUNA_UNROLL
    for (int n = 0; n < share_batch; ++n) {
      if (element + n * threads < count) result[element + n * threads] = a[n];
    }
  }
}

template <class T>
LACUNA_INLINE Partial reduce_share(const SweepStep& step, const Reduction& reduction, char* memory, int count,
                                   int thread, int threads) {
  const SharedOperand<T> first(memory, step.operands[0]);
  const SharedOperand<T> second(memory, step.operands[1]);
  Partial partial = reduction.identity();
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int element = thread; element < count; element += share_batch * threads) {
    T a[share_batch], b[share_batch];
    first.load(element, threads, count, a);
    second.load(element, threads, count, b);
    LACUNA_UNROLL
    for (int n = 0; n < share_batch; ++n) {
      if (element + n * threads < count) reduction.add_pair(partial, a[n], b[n]);
    }
  }
  return partial;
}

/// Copies a thread's elements of an array into shared memory, or back.
template <class T>
LACUNA_INLINE void move_share(const SweepArray& array, bool stores, char* memory, Share share, int thread,
                              int threads) {
  if (!(stores ? array.is_written : array.is_read)) return;
  const Strided home{array.data, array.stride};
  T* own = &at_operand<T>(memory, array.slot);
  for (int element = thread; element < share.count; element += threads) {
    if (stores) {
      store_as<arithmetic_types>(home, array.dtype, {share.first + element, 0}, own[element]);
    } else {
      own[element] = load_as<T, arithmetic_types>(home, array.dtype, {share.first + element, 0});
    }
  }
}

}  // namespace lacuna::detail
