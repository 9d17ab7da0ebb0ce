#pragma once

#include "plan/program.hpp"
#include "portable/sparse_moves.hpp"

namespace lacuna::detail {

inline DType lookup_type(const DenseState& state) { return state.dtype; }
inline DType lookup_type(const SparseState& state) { return state.dtype(); }

inline Lookup lookup_in(const DenseRef& ref) { return {{}, strided(ref), ref.state->dtype}; }

inline Lookup lookup_in(const SparseRef& ref) {
  const SparseState& state = *ref.state;
  return {state.pattern->csr, strided(DenseRef{state.values, {false, ref.flags.conjugated}}), state.dtype(),
          ref.flags.transposed};
}

}  // namespace lacuna::detail
