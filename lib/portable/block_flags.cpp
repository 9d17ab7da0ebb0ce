#include "core/message.hpp"
#include "plan/block_factors.hpp"
#include "portable/for_each.hpp"

namespace lacuna::detail {

Index first_failed_block(const BlockFlags& flags) {
  if (flags.count == 0) return -1;
  const Access access(flags.failed->device());
  const auto* failed = static_cast<const std::uint8_t*>(flags.failed->data());
  return find_first(flags.failed->device(), flags.count,
                    [=] LACUNA_HD(Index block) { return failed[block] != 0; });
}

std::vector<Index> failed_blocks(const BlockFlags& flags) {
  if (flags.count == 0) return {};
  const Access access(flags.failed->device());
  std::vector<std::uint8_t> failed(static_cast<std::size_t>(flags.count));
  flags.failed->device().transfer(failed.data(), flags.failed->data(), flags.count);
  std::vector<Index> blocks;
  for (std::size_t block = 0; block < failed.size(); ++block) {
    if (failed[block] != 0) blocks.push_back(static_cast<Index>(block));
  }
  return blocks;
}

void throw_if_failed(const BlockFlags& flags) {
  const Index block = first_failed_block(flags);
  if (block >= 0)
    throw SingularError(text("solve: block ", block, " of ", flags.count, " is singular or not finite"),
                        block);
}

}  // namespace lacuna::detail
