#pragma once

#include <span>

#include "kernels/element_products.hpp"
#include "lacuna/kernels/epilogue.hpp"
#include "lacuna/kernels/spmv.hpp"

// The CPU's vectorised loops. Each is compiled for several instruction sets, and the best one runs.
// None fuses a multiplication with an addition or reorders a row's entries, so sums and products have the
// bits of plain loops. A result may be one of the operands.
namespace lacuna::detail {

/// LinearTerms over contiguous arrays, of which the product is one.
struct WeightedSum {
  struct Term {
    Complex<double> weight;
    const void* values;  // Without them, the term is the weight itself.
  };

  int count = 0;
  int scaled_count = -1;  // So many of the first terms are scaled together, if there is a scale.
  Term scale;
  Term terms[LinearTerms::capacity + 1];
};

/// The rows [begin, end) of a product, and where they go.
struct RowRun {
  Index begin;
  Index end;
  DType dtype;
  void* out;
};

struct SimdKernels {
  const char* name;
  void (*weighted_sum)(DType dtype, const WeightedSum& sum, Index count, void* out);
  /// Operands that the function doesn't have must still be readable.
  void (*apply)(Op function, DType dtype, const void* const operands[3], Index count, void* out);
  void (*convert)(DType from, const void* values, Index count, DType to, void* out);
  void (*fill)(Complex<double> value, Index count, DType dtype, void* out);
  /// Only a dot product reads `others`.
  Partial (*reduce)(const Reduction& reduction, DType dtype, const void* values, const void* others,
                    Index count);
  /// Returns false for a format that it has no kernel for.
  bool (*spmv)(const Spmv& product, const RowRun& rows);
  /// The columns [first_col, first_col + cols), row after row.
  void (*spmm)(const Spmm& product, const RowRun& rows, Index first_col, Index cols);
  void (*sampled)(const SampledProduct& product, Index begin, Index end);
  void (*sort_distinct)(const std::int32_t* keys, Index count, std::int32_t* out);
  /// Counts the columns in [first, end) that have the mark, and writes as many as there is room for.
  Index (*find_marked)(const std::int32_t* marks, Index first, Index end, std::int32_t mark,
                       std::span<std::int32_t> room);
};

const SimdKernels& simd();

/// SimdKernels::apply without vector instructions.
void apply_plainly(Op function, DType dtype, const void* const operands[3], Index count, void* out);

}  // namespace lacuna::detail
