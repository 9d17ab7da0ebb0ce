#pragma once

#include "lacuna/storage/sparse_state.hpp"
#include "storage/index_arrays.hpp"

// Checks users' index arrays on the device. Messages give an index as the user wrote it.
namespace lacuna::detail {

/// The offsets and indices of CSR, CSC or BSR arrays, checked for all but the order within a row or column.
struct Compressed {
  StagedIndices offsets;
  StagedIndices indices;
};

struct CompressedShape {
  Index count;
  Index length;
  const char* major_name;
  const char* index_name;
};

void check_value_count(const char* operation, Index expected, Index given);
void check_range(const char* operation, const StagedIndices& indices, Index count, Index extent,
                 const char* dimension);
Compressed stage_compressed(const char* operation, Device& device, const SparseInput& input,
                            CompressedShape shape);

/// The first entry that isn't beyond the one before it in its row, or -1.
Index first_unsorted(Device& device, const Compressed& arrays, Index rows, Index entries);

}  // namespace lacuna::detail
