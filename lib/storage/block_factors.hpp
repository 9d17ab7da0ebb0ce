#pragma once

#include <vector>

#include "storage/block_jobs.hpp"
#include "storage/blocks.hpp"

namespace lacuna::detail {

struct BinFactors {
  BufferPtr lu;
  BufferPtr rows;

  BatchFactors view() const { return {lu->data(), static_cast<std::int32_t*>(rows->data())}; }
};

struct BlockFactors {
  DType dtype = DType::f64;
  BlockShapePtr shape;
  std::vector<BinFactors> bins;
  BlockFlags flags;
};

void add_buffers(QueueSet& queues, const BlockFactors& factors);

/// The task waits, and throws SingularError for the first failed block.
Task singularity_check(Device& device, const std::shared_ptr<BlockFlags>& flags);

}  // namespace lacuna::detail
