// The CPU as a memory space and a queue.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/watcher.hpp"
#include "device/device.hpp"

namespace lacuna::detail {
namespace {

/// Work runs as it is given, so there is never anything to wait for.
class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceInfo info) : Device(std::move(info), -1) {}

  bool can_read(const void* /*address*/) const override { return true; }

  Index* mailboxes() override {
    static std::array<Index, mailbox_count> words{};
    return words.data();
  }

  void copy(void* to, const void* from, Index bytes) override {
    if (bytes > 0) std::memmove(to, from, static_cast<std::size_t>(bytes));
  }
  void fill_bytes(void* to, int byte, Index bytes) override {
    if (bytes > 0) std::memset(to, byte, static_cast<std::size_t>(bytes));
  }
  void exclusive_scan(Index* values, Index count) override {
    std::exclusive_scan(values, values + count, values, Index{0});
  }
  Array<std::uint32_t> sort(Array<std::uint32_t>& keys, int bits) override {
    return sort_keys(keys, nullptr, bits);
  }
  Array<std::uint32_t> sort(Array<std::uint64_t>& keys, int bits) override {
    return sort_keys(keys, nullptr, bits);
  }
  void sort_pairs(Array<std::uint32_t>& keys, Array<std::uint32_t>& values, int bits) override {
    values = sort_keys(keys, values.data(), bits);
  }

  void repeat(const LoopLaunch& loop) override {
    for (; *loop.running != 0; Watcher::tell()) loop.body();
  }

 private:
  void* acquire(Index bytes) override { return allocate_on_host(static_cast<std::size_t>(bytes)); }
  void release(void* data, Index /*bytes*/) noexcept override { std::free(data); }
  void synchronize() override {}

  template <class Key>
  Array<std::uint32_t> sort_keys(Array<Key>& keys, const std::uint32_t* values, int bits) {
    struct Numbered {
      Key key;
      std::uint32_t number;
    };
    const Array<Numbered> pairs = array<Numbered>(keys.size);
    Array<std::uint32_t> sources = array<std::uint32_t>(keys.size);
    Numbered* pair = pairs.data();
    Key* key = keys.data();
    std::uint32_t* source = sources.data();
    for (Index i = 0; i < keys.size; ++i)
      pair[i] = {key[i], values != nullptr ? values[i] : static_cast<std::uint32_t>(i)};
    const Key low = bits < 8 * static_cast<int>(sizeof(Key)) ? (Key{1} << bits) - 1 : ~Key{0};
    // By radix, since the keys are short and many, as a transpose's are.
    const int passes = static_cast<int>(ceil_div(bits, keys.size > 2048 ? 11 : 6));
    const int width = passes > 0 ? static_cast<int>(ceil_div(bits, passes)) : 0;
    const Array<Numbered> spare = array<Numbered>(keys.size);
    Numbered* other = spare.data();
    for (int shift = 0; shift < bits; shift += width) {
      const auto digit = [&](const Numbered& item) {
        return (item.key & low) >> shift & ((Key{1} << width) - 1);
      };
      std::vector<Index> next(Index{1} << width);
      for (Index i = 0; i < keys.size; ++i) ++next[digit(pair[i])];
      std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
      for (Index i = 0; i < keys.size; ++i) other[next[digit(pair[i])]++] = pair[i];
      std::swap(pair, other);
    }
    for (Index i = 0; i < keys.size; ++i) {
      key[i] = pair[i].key;
      source[i] = pair[i].number;
    }
    return sources;
  }
};

}  // namespace

std::shared_ptr<Device> make_cpu_device(DeviceInfo info) {
  return std::make_shared<CpuDevice>(std::move(info));
}

}  // namespace lacuna::detail
