#include "base/message.hpp"
#include "device/for_each.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {

namespace {

Index find_failed(Device& device, const BlockFlags& flags, unsigned long long* first) {
  if (flags.count == 0) return -1;
  const auto* failed = static_cast<const std::uint8_t*>(flags.failed->data());
  device.fill_bytes(first, 0xff, sizeof(*first));
  for_each(device, flags.count, [=] LACUNA_HD(Index block) {
    if (failed[block] != 0) atomic_lower(first, static_cast<unsigned long long>(block));
  });
  return static_cast<Index>(device.read(first));
}

}  // namespace

Index first_failed_block(const BlockFlags& flags) {
  if (flags.count == 0) return -1;
  Device& device = flags.failed->device();
  const QueueLock lock(device);
  return find_failed(device, flags, device.array<unsigned long long>(1).data());
}

std::vector<Index> failed_blocks(const BlockFlags& flags) {
  if (flags.count == 0) return {};
  const QueueLock lock(flags.failed->device());
  std::vector<std::uint8_t> failed(static_cast<std::size_t>(flags.count));
  flags.failed->device().transfer(failed.data(), flags.failed->data(), flags.count);
  std::vector<Index> blocks;
  for (std::size_t block = 0; block < failed.size(); ++block) {
    if (failed[block] != 0) blocks.push_back(static_cast<Index>(block));
  }
  return blocks;
}

Task singularity_check(Device& device, const std::shared_ptr<BlockFlags>& flags) {
  return [&device, flags, first = device.array<unsigned long long>(1)] {
    const Index block = find_failed(device, *flags, first.data());
    if (block >= 0)
      throw SingularError(text("solve: block ", block, " of ", flags->count, " is singular or not finite"),
                          block);
  };
}

}  // namespace lacuna::detail
