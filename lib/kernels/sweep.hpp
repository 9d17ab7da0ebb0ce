#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// Programs for the two kernels that run several statements at once. The fusion layer writes them.
namespace lacuna::detail {

enum class SweepAction : std::uint8_t {
  function,
  add_scaled,       // a + b * c
  subtract_scaled,  // a - b * c
  reduce,           // Into the total with the result's number. A dot product has two operands.
  note,             // Writes a into the history, at position b.
  // Only in a resident loop.
  product,      // With the matrix whose number is the second operand.
  combine,      // Finishes `size` totals, from the result's number on.
  skip_unless,  // These two go to step `size`, and test a.
  repeat_if
};

/// Where a step finds an operand, or leaves its result.
struct SweepOperand {
  enum class In : std::uint8_t { accumulator, cell, array, temporary };

  static constexpr int number_bits = 14;

  /// A cell's number is its offset in shared memory in these units. In a resident loop, so is an array's.
  static constexpr int unit_bytes = 16;

  LACUNA_INLINE static SweepOperand of(In in, Index number) {
    return {static_cast<std::uint16_t>(static_cast<Index>(in) << number_bits | number)};
  }

  LACUNA_INLINE In in() const { return static_cast<In>(bits >> number_bits); }
  LACUNA_INLINE int number() const { return bits & ((1 << number_bits) - 1); }

  std::uint16_t bits;
};

struct alignas(16) SweepStep {
  SweepAction action;
  Op op;
  DType type;  // In which it is computed.
  std::uint8_t arity;
  SweepOperand result;
  SweepOperand operands[3];
  std::uint32_t starts_level : 1;  // Steps on cells that are in one level don't depend on each other.
  // These are for a resident loop.
  std::uint32_t size : 29;  // Of the vectors. For steps on cells, it is where their run ends.
  std::uint32_t is_scalar : 1;
  std::uint32_t follows_barrier : 1;
};

/// A Scalar, a constant or an intermediate number, of which each thread block has a copy.
struct SweepCell {
  Complex<double> number;
  void* address;
  DType dtype;
  bool is_read;  // If not, it starts as `number`.
  bool is_written;
};

/// That copy, in both precisions so that no thread converts it.
struct CellValue {
  Complex<double> wide;
  Complex<float> narrow;
};

struct SweepArray {
  void* data;
  Index stride;
  DType dtype;
  bool is_read;  // Before any step writes it.
  bool is_written;
  // These are for a resident loop.
  SweepOperand slot;
  std::uint32_t size;
};

struct SweepTotal {
  ReduceOp op;
  DType dtype;
  bool includes_zero;
  SweepOperand cell;

  LACUNA_INLINE Reduction reduction() const { return {op, dtype, includes_zero, nullptr, {}}; }
};

/// A ring of the numbers that `note` has written.
struct SweepHistory {
  static constexpr Index size = 1 << 14;

  LACUNA_INLINE void note(double number, double position) const {
    numbers[static_cast<Index>(position) & (size - 1)] = number;
  }

  double* numbers;
};

template <class T, int Capacity>
struct FixedList {
  static constexpr int capacity = Capacity;

  int count;
  T items[Capacity];

  LACUNA_INLINE const T& operator[](int k) const { return items[k]; }
};

/// One pass over vectors of one size, which does the work of several statements. Every thread block first
/// runs the steps on cells before `first_on_vectors`. The last to finish completes the totals, runs the steps
/// from `first_after`, and stores the cells. The limits keep a kernel's arguments under 4 kB.
struct Sweep {
  // They keep a thread's stack under CUDA's usual 1 kB. One pass may have all but five of them.
  static constexpr int most_temporaries = 16;
  static constexpr int most_temporaries_of_pass = 11;

  DType type;  // It holds every element exactly.
  Index size;
  int first_on_vectors;
  int first_after;
  SweepHistory history;
  FixedList<SweepStep, 80> steps;
  FixedList<SweepCell, 56> cells;
  FixedList<SweepArray, 16> arrays;
  FixedList<SweepTotal, 4> totals;
};

struct ResidentMatrix {
  CsrView csr;
  CsrValues values;
  const void* x;      // Null if the loop writes it, so that it is in shared memory.
  SweepOperand slot;  // Where it is then.
  bool is_real;
  bool is_soon_overwritten;  // Whether a step may write x before the thread blocks next meet.
  int lanes;                 // To a row.
  int width;                 // The most entries that one lane has.
  void* packed;              // Room for a value and an int, for each of the entries below.

  /// With padding.
  LACUNA_INLINE Index packed_per_block(int blocks) const {
    return ceil_div(ceil_div(csr.rows, blocks) * lanes, warp_lanes) * warp_lanes * (width + 1);
  }
};

/// A whole loop as one kernel. Each thread block keeps its share of every vector in shared memory, after the
/// cells.
struct ResidentLoop {
  static constexpr int most_combined = 4;
  static constexpr int boxes_per_block = 2 * most_combined * 3;  // Two turns of three numbers for each total.
  static constexpr int most_in_cluster = 16;

  DType type;
  int blocks;
  int threads;
  int shared_bytes;
  void* published;  // Two vectors that take turns in showing a product's operand to all thread blocks.
  Index published_size;
  void* mail;  // Through which the thread blocks exchange their parts of totals.
  SweepHistory history;
  FixedList<SweepStep, 256> steps;
  FixedList<SweepCell, 160> cells;
  FixedList<SweepArray, 32> arrays;
  FixedList<SweepTotal, 24> totals;
  FixedList<ResidentMatrix, 12> matrices;

  /// A number takes 16 bytes with its stamps.
  Index mail_bytes() const { return Index{boxes_per_block} * blocks * 16; }
};

/// The elements of a vector that one thread block of a resident loop holds.
struct Share {
  LACUNA_INLINE Share(int size, int block, int blocks)
      : most((size + blocks - 1) / blocks),
        first(block * most),
        count(greater(lesser(most, size - first), 0)) {}

  int most;
  int first;
  int count;
};

}  // namespace lacuna::detail
