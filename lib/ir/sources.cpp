#include "ir/sources.hpp"

#include "lacuna/ir/operator.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {

std::shared_ptr<const Sources> sources_of(const Tree& tree) {
  const auto sources = std::make_shared<Sources>();
  for (const TreeNode& node : tree.nodes()) {
    if (const auto* array = std::get_if<DensePtr>(&node.payload)) sources->add(**array);
    if (const auto* matrix = std::get_if<SparsePtr>(&node.payload)) sources->add(*(*matrix)->values);
    if (const auto* blocks = std::get_if<BlocksPtr>(&node.payload)) sources->add(*(*blocks)->values);
    if (const auto* given = std::get_if<OperatorPtr>(&node.payload)) sources->add((*given)->sources);
    if (const auto* solve = std::get_if<SolvePayload>(&node.payload); solve != nullptr && solve->factors)
      sources->add(solve->factors->sources);
  }
  return sources;
}

}  // namespace lacuna::detail
