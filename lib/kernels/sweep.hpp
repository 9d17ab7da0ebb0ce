#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// Programs for the two kernels that run several statements at once. The fusion layer writes them.
namespace lacuna::detail {

inline int tuning(const char* name, int usual) {
  const char* set = std::getenv(name);
  return set != nullptr ? std::atoi(set) : usual;
}  // TEMPORARY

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

  static SweepOperand of(In in, Index number) {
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
  // These are for a resident loop.
  std::uint32_t size : 30;  // Of the vectors.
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
  const void* x;  // Null if the loop writes it, so that it is in shared memory.
  bool is_real;
  int lanes;  // To a row.
};

/// A whole loop as one kernel. Each thread block keeps its share of every vector in shared memory, after the
/// cells.
struct ResidentLoop {
  static constexpr int most_combined = 4;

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

  /// Two turns of three numbers for each total, each of which takes 16 bytes with its stamps.
  Index mail_bytes() const { return Index{2} * most_combined * 3 * blocks * 16; }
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
