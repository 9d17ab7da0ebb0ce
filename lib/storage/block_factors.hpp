#pragma once

#include <vector>

#include "storage/block_jobs.hpp"
#include "storage/blocks.hpp"
#include "storage/member_solver.hpp"

namespace lacuna::detail {

struct Origin;
class Sources;

struct BinFactors {
  BufferPtr lu;
  Array<std::int32_t> rows;  // The rows' original numbers, followed by their shifts.

  BatchFactors view() const { return {lu->data(), rows.data(), rows.data() + rows.size / 2}; }
};

struct BlockFactors {
  DType dtype = DType::f64;
  BlockShapePtr shape;
  std::vector<BinFactors> bins;
  BlockFlags flags;
  std::shared_ptr<MemberSolver> sparse = {};  // For SparseBlocks, in place of the bins.
  std::shared_ptr<const Origin> origin = {};
  std::shared_ptr<const Sources> sources = {};
  std::weak_ptr<BlockFactors> pinned = {};  // A copy that shares the memory, which an update must then spare.
};

void add_buffers(QueueSet& queues, const BlockFactors& factors);

/// The task waits, and throws SingularError for the first failed block.
Task singularity_check(Device& device, const std::shared_ptr<BlockFlags>& flags);

}  // namespace lacuna::detail
