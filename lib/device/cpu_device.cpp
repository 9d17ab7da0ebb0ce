// The CPU as a memory space and a queue.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/watcher.hpp"
#include "device/device.hpp"
#include "device/host_pool.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

/// Calls work(first, count) for pieces of a huge page's size or more, so that the threads also share clearing
/// new pages.
template <class Work>
void share_bytes(Index bytes, bool may_share, Work work) {
  if (bytes == 0) return;
  const Index tasks = may_share ? task_count(bytes, Index{1} << 21) : 1;
  share_tasks(tasks, [&](Index task, int /*thread*/) {
    const Index first = even_cut(bytes, task, tasks);
    work(first, static_cast<std::size_t>(even_cut(bytes, task + 1, tasks) - first));
  });
}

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
    const auto distance = reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
    share_bytes(bytes, std::abs(distance) >= bytes, [&](Index first, std::size_t count) {
      std::memmove(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, count);
    });
  }
  void fill_bytes(void* to, int byte, Index bytes) override {
    share_bytes(bytes, true, [&](Index first, std::size_t count) {
      std::memset(static_cast<char*>(to) + first, byte, count);
    });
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
  void* acquire(Index bytes) override {
    if (void* data = pool_.acquire(static_cast<std::size_t>(bytes))) return data;
    pool_.clear();
    return pool_.acquire(static_cast<std::size_t>(bytes));
  }
  void release(void* data, Index bytes) noexcept override {
    pool_.release(data, static_cast<std::size_t>(bytes));
  }
  void trim() override { pool_.clear(); }
  void synchronize() override {}

  template <class Key>
  Array<std::uint32_t> sort_keys(Array<Key>& keys, const std::uint32_t* values, int bits) {
    // By radix, since the keys are short and many, as a transpose's are.
    const Index count = keys.size;
    const int passes = static_cast<int>(ceil_div(bits, count > 2048 ? 11 : 6));
    std::array places{array<std::uint32_t>(count), array<std::uint32_t>(count)};
    const Array<Key> spare = array<Key>(count);
    Key* from = keys.data();
    Key* to = spare.data();
    const Index tasks = lesser<Index>(task_count(count, 1 << 16), Index{2} * thread_count());
    const auto share = [&](auto work) {
      share_tasks(tasks, [&](Index task, int /*thread*/) {
        work(task, even_cut(count, task, tasks), even_cut(count, task + 1, tasks));
      });
    };
    share([&, first = places[0].data()](Index /*task*/, Index i, Index end) {
      for (; i < end; ++i) first[i] = values != nullptr ? values[i] : static_cast<std::uint32_t>(i);
    });
    for (int pass = 0; pass < passes; ++pass) {
      const int shift = bits * pass / passes;
      const Index digits = Index{1} << (bits * (pass + 1) / passes - shift);
      const auto digit_of = [=](Key key) { return static_cast<Index>(key >> shift) & (digits - 1); };
      std::vector<Index> next(tasks * digits);  // Where each task puts its next key with each digit.
      share([&, from](Index task, Index i, Index end) {
        for (Index* own = &next[task * digits]; i < end; ++i) ++own[digit_of(from[i])];
      });
      for (Index digit = 0, place = 0; digit < digits; ++digit) {
        for (Index task = 0; task < tasks; ++task)
          next[task * digits + digit] = std::exchange(place, place + next[task * digits + digit]);
      }
      share(
          [&, from, to, before = places[0].data(), after = places[1].data()](Index task, Index i, Index end) {
            for (Index* own = &next[task * digits]; i < end; ++i) {
              const Index place = own[digit_of(from[i])]++;
              to[place] = from[i];
              after[place] = before[i];
            }
          });
      std::swap(from, to);
      std::swap(places[0], places[1]);
    }
    if (from != keys.data()) std::copy_n(from, count, keys.data());
    return places[0];
  }

  HostPool pool_;
};

}  // namespace

std::shared_ptr<Device> make_cpu_device(DeviceInfo info) {
  return std::make_shared<CpuDevice>(std::move(info));
}

}  // namespace lacuna::detail
