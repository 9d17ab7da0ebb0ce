#pragma once

#include "storage/blocks.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {

/// out = source(rows, cols), for checked selections.
void select_dense(Device& device, const DenseState& out, const DenseState& source, const Selection& rows,
                  const Selection& cols);

/// out[i] = values[sources[i]].
void gather(Device& device, DType dtype, void* out, const void* values, const Array<std::uint32_t>& sources);

/// The same for each of several sets of values, which follow each other.
void gather_members(Device& device, const DenseState& out, const void* values,
                    const Array<std::uint32_t>& sources);

inline Task gathering(Device& device, const DenseState& out, const DenseState& values,
                      const Array<std::uint32_t>& sources, Index members = 1) {
  return [=, &device] {
    members == 1 ? gather(device, out.dtype, out.data, values.data, sources)
                 : gather_members(device, out, values.data, sources);
  };
}

/// Writes each block of `source` in the other layout.
void transpose_blocks(Device& device, const BlockShape& shape, const DenseState& out,
                      const DenseState& source);

}  // namespace lacuna::detail
