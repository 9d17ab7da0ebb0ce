#pragma once

#include "storage/blocks.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {

/// out = source(rows, cols), for checked selections.
void select_dense(Device& device, const DenseState& out, const DenseState& source, const Selection& rows,
                  const Selection& cols);

/// out[i] = values[sources[i]].
void gather(Device& device, DType dtype, void* out, const void* values, const Array<std::uint32_t>& sources);

inline Task gathering(Device& device, const DenseState& out, const DenseState& values,
                      const Array<std::uint32_t>& sources) {
  return [=, &device] { gather(device, out.dtype, out.data, values.data, sources); };
}

/// Writes each block of `source` in the other layout.
void transpose_blocks(Device& device, const BlockShape& shape, const DenseState& out,
                      const DenseState& source);

}  // namespace lacuna::detail
