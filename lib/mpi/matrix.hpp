#pragma once

#include "lacuna/mpi/matrix.hpp"
#include "mpi/halo.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// A rank's rows, in two blocks.
struct RowBlocks {
  SparsePtr own;    // In the columns that it owns.
  SparsePtr ghost;  // With a column for each ghost.
};

struct DistributedRows : RowBlocks {
  PartitionPtr rows;
  PartitionPtr cols;
  std::shared_ptr<Halo> halo;
  Index all_entries = 0;
  // The rows of the ghost block that have entries, so that a product doesn't pass over all the others.
  Selection border = {};
  SparsePtr border_rows = {};

  DType dtype() const { return own->dtype(); }
  Communicator& communicator() const { return *rows->communicator; }

  /// Both blocks, side by side.
  SparsePtr joined() const;

  /// y = A * x, for vectors of one type that don't overlap.
  void multiply(const AnyVector& x, AnyVector y, bool is_transposed, bool is_conjugated) const;
};

// All ranks call these.
DistributedPtr distributed_rows(PartitionPtr rows, PartitionPtr cols, RowBlocks blocks,
                                std::vector<Index> ghosts);
DistributedPtr with_blocks(const DistributedRows& model, RowBlocks blocks);

}  // namespace lacuna::detail
