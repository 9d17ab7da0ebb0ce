#pragma once

#include "device/device.hpp"
#include "storage/block_jobs.hpp"

namespace lacuna::detail {

/// Batches of dense systems. Each call allocates what it needs, and returns the work as a task.
class BlockKernels {
 public:
  virtual ~BlockKernels() = default;

  /// Solves without keeping the factors. On a GPU the blocks must fit in registers.
  virtual Task solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                            const BlockSides& sides) = 0;
  virtual Task factor_blocks(const BlockBatch& batch, BlockMethod method, const BlockMatrices& matrices,
                             const BatchFactors& factors) = 0;
  virtual Task apply_factors(const BlockBatch& batch, const BatchFactors& factors,
                             const BlockSides& sides) = 0;

  /// One task for several that don't depend on each other.
  virtual Task side_by_side(std::vector<Task> tasks) = 0;
};

}  // namespace lacuna::detail
