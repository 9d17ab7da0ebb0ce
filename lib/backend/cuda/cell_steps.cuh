#pragma once

#include "backend/sweep_steps.hpp"
#include "lacuna/kernels/combine.cuh"

// A warp runs steps on cells, one level at a time and a step to each lane. A lone warp takes about four
// cycles for an instruction, and a branch costs as much as five. So the common real functions are one short
// formula, which masks turn into each of them.
namespace lacuna::detail {

/// The same address. The compiler then keeps it in a register, rather than asking a slow special one each
/// time.
template <class T>
__device__ __forceinline__ T* pinned(T* shared) {
  auto offset = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  asm volatile("" : "+r"(offset));
  return static_cast<T*>(__cvta_shared_to_generic(offset));
}

class alignas(16) CellStep {
 public:
  CellStep() = default;

  __device__ explicit CellStep(const SweepStep& step) {
    for (int k = 0; k < 3; ++k) operands_[k] = step.operands[k].number() * SweepOperand::unit_bytes;
    result_ = step.result.number() * SweepOperand::unit_bytes;
    const Op op = step.op;
    const auto flag = [](bool holds, unsigned bit) { return holds ? bit : 0; };
    const unsigned tests = flag(op == Op::less, less) | flag(op == Op::less_equal, less_equal) |
                           flag(op == Op::isfinite, finite) | flag(op == Op::both, both);
    const bool is_sum = op == Op::add || op == Op::subtract;
    const bool is_short = tests != 0 || is_sum || op == Op::multiply || op == Op::negate || op == Op::abs ||
                          op == Op::cast || op == Op::where;
    flags_ = tests | flag(op == Op::multiply, multiplies) | flag(op == Op::where, chooses) |
             flag(step.type == DType::f32, rounds) |
             flag(!is_short || is_complex(step.type) || step.action == SweepAction::note, branches) |
             flag(op == Op::abs, sign);
    first_flip_ = flag(op == Op::negate, sign);
    second_mask_ = flag(is_sum, ~0U);
    second_flip_ = flag(op != Op::add, sign);
  }

  __device__ __forceinline__ void run(const SweepStep& step, char* cells, const SweepHistory& history) const {
    const auto load = [&](int k) { return *reinterpret_cast<const double*>(cells + operands_[k]); };
    const double a = load(0);
    const double b = load(1);
    const double c = load(2);
    const double chosen = has(chooses) ? (a == 0 ? c : b) : a;
    const double first =
        __hiloint2double((__double2hiint(chosen) & ~(flags_ & sign)) ^ first_flip_, __double2loint(chosen));
    const double second =
        __hiloint2double((__double2hiint(b) & second_mask_) ^ second_flip_, __double2loint(b) & second_mask_);
    const unsigned truths = (a < b ? less : 0) | (a <= b ? less_equal : 0) | (std::isfinite(a) ? finite : 0) |
                            ((a != 0) & (b != 0) ? both : 0);
    const double sum = __fma_rn(first, has(multiplies) ? b : 1.0, second);
    double value = has(less | less_equal | finite | both) ? (has(truths) ? 1 : 0) : sum;
    if (has(branches)) {
      const Op op = is_complex(step.type) ? Op::leaf : step.op;
      if (op == Op::divide) {
        value = a / b;
      } else if (op == Op::sqrt) {
        value = std::sqrt(a);
      } else if (step.action == SweepAction::note) {
        history.note(a, b);
      } else if (op == Op::hypot && !has(rounds)) {
        value = std::hypot(a, b);
      } else if (op == Op::maximum) {
        value = larger(a, b);
      } else {
        return run_any(step, cells);
      }
    }
    // For these functions, rounding a double result gives the right single one.
    const auto narrow = static_cast<float>(value);
    *reinterpret_cast<CellValue*>(cells + result_) = {{has(rounds) ? narrow : value, 0}, {narrow, 0}};
  }

 private:
  static constexpr unsigned less = 1, less_equal = 2, finite = 4, both = 8, multiplies = 16, chooses = 32,
                            rounds = 64, branches = 128, sign = 1U << 31;

  __device__ bool has(unsigned bits) const { return (flags_ & bits) != 0; }
  __device__ __noinline__ static void run_any(SweepStep step, char* cells) { run_on_cells(step, cells, {}); }

  unsigned operands_[3];
  unsigned result_;
  unsigned flags_;
  unsigned first_flip_;
  unsigned second_mask_;
  unsigned second_flip_;
};

/// A whole warp calls it. `quick` has the same steps as `steps`.
__device__ __forceinline__ void run_cell_steps(const SweepStep* steps, const CellStep* quick, int first,
                                               int end, char* cells, const SweepHistory& history) {
  const int lane = threadIdx.x % warp_lanes;
#pragma unroll 1
  for (; first < end; first += warp_lanes) {
    const int own = lesser(first + lane, end - 1);
    const CellStep step = quick[own];
    const unsigned starts =
        __ballot_sync(whole_warp, (first + lane < end) & (steps[own].starts_level | (lane == 0)));
    const int own_level = first + lane < end ? __popc(starts >> lane >> 1) : -1;  // They count down.
#pragma unroll 1
    for (int level = __popc(starts) - 1; level >= 0; --level) {
      if (level == own_level) step.run(steps[own], cells, history);
      __syncwarp();
    }
  }
}

}  // namespace lacuna::detail
