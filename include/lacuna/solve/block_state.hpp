#pragma once

#include <memory>
#include <vector>

#include "lacuna/eval/tree.hpp"
#include "lacuna/expr/operator.hpp"

namespace lacuna::detail {

/// One byte for each block: not 0 if it failed.
struct BlockFlags {
  BufferPtr failed;
  Index count = 0;
};

struct BlockFactors;

/// What a solve node holds besides its operands. Without factors, its second operand is the matrix.
struct SolvePayload {
  std::shared_ptr<BlockFlags> status;
  std::shared_ptr<BlockFactors> factors;
  bool transposed = false;
  bool conjugated = false;
};

/// -1 if there is none.
Index first_failed_block(const BlockFlags& flags);
std::vector<Index> failed_blocks(const BlockFlags& flags);

std::shared_ptr<BlockFactors> no_factors(DType dtype);

OperatorPtr block_operator(const SolvePayload& factors);

/// Factors the tree's root into `use.factors`. Without a status, throws SingularError and changes nothing.
void factor_blocks(const Tree& tree, const SolvePayload& use, const std::shared_ptr<BlockFlags>& status);

}  // namespace lacuna::detail
