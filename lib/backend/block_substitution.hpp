#pragma once

#include "kernels/magnitudes.hpp"
#include "storage/block_jobs.hpp"

// One thread's solve with one block's factors.
namespace lacuna::detail {

/// Forward and back substitution. The transpose's factors are U' and L', with the diagonal in the first.
template <class T>
LACUNA_INLINE void substitute_in_block(Index n, const T* lu, const BatchFactors& use, T* x) {
  const auto at = [&](Index i, Index j) {
    return conjugate(use.transposed ? lu[i * n + j] : lu[j * n + i], use.conjugated);
  };
  for (Index j = 0; j < n; ++j) {
    if (use.transposed) x[j] = x[j] / at(j, j);
    for (Index i = j + 1; i < n; ++i) x[i] = multiply_add(-at(i, j), x[j], x[i]);
  }
  for (Index j = n - 1; j >= 0; --j) {
    if (!use.transposed) x[j] = x[j] / at(j, j);
    for (Index i = 0; i < j; ++i) x[i] = multiply_add(-at(i, j), x[j], x[i]);
  }
}

/// Solves for each right-hand side. `x` is scratch.
template <class T>
LACUNA_INLINE void apply_block_factors(const BlockBatch& batch, Index block, const T* lu,
                                       const std::int32_t* rows, const std::int32_t* shifts,
                                       const BatchFactors& use, const BlockSides& sides, T* x) {
  const Index n = batch.size;
  const Index first = batch.index.first_row(block);
  const bool failed = batch.failed[block] != 0;
  if (failed && !sides.clears_failed) return;
  for (Index column = 0; column < sides.columns; ++column) {
    for (Index i = 0; i < n; ++i)
      x[i] = failed ? T{}
             : use.transposed
                 ? sides.element<T>(sides.right, first + i, column)
                 : shifted(sides.element<T>(sides.right, first + rows[i], column), shifts[rows[i]]);
    if (!failed) substitute_in_block(n, lu, use, x);
    for (Index i = 0; i < n; ++i)
      sides.element<T>(sides.out, first + (use.transposed && !failed ? rows[i] : i), column) =
          use.transposed ? shifted(x[i], shifts[rows[i]]) : x[i];
  }
}

}  // namespace lacuna::detail
