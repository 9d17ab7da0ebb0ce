#pragma once

#include "formats/compact_format.hpp"
#include "formats/packed_format.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// One copy of a matrix's values, with all it takes to make it again.
struct PackedValues {
  PackedValues(const SparseState& matrix, bool transposed);

  void pack(Device& device) const;
  FormatView view() const;
  MatrixValues in_csr_order() const;
  Device& home() const { return source.buffer->device(); }

  Format format = Format::csr;
  std::shared_ptr<const Rearranged> transpose;  // Null for the stored orientation.
  PatternPtr pattern;                           // In the copy's orientation.
  DenseState source;
  BufferPtr values;
  Index version = -1;
  Index captured_version = 0;

  // Both are null for a copy in CSR order.
  std::shared_ptr<const PackedPattern> indices;
  CompactLayoutPtr compact;

  Array<int> misfit_flag;
  Misfit misfit;
  std::atomic<bool> is_given_up = false;
};
using PackedValuesPtr = std::shared_ptr<PackedValues>;

/// In CSR order or a format that depends only on the pattern. It isn't filled yet.
PackedValuesPtr allocate_copy(const SparseState& matrix, bool transposed, Format format);

/// The first compact format that the values fit, filled, or null. `given_up` has a bit for each to leave out.
/// Waits.
PackedValuesPtr find_compact_copy(const SparseState& matrix, MatrixFacts facts, const DeviceInfo& device,
                                  unsigned given_up);

/// Fills the copy if the values have a newer version. In a capture, it sees to that for each replay.
void refresh_copy(Device& device, MatrixHistory& history, const PackedValuesPtr& packed);

inline unsigned bit_of(Format format) { return 1U << static_cast<int>(format); }

}  // namespace lacuna::detail
