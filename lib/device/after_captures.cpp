#include "device/after_captures.hpp"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

namespace lacuna::detail {
namespace {

struct DelayedDestructions {
  std::mutex mutex;
  std::vector<std::function<void()>> waiting;
};

DelayedDestructions& delayed_destructions() {
  static auto* const all = new DelayedDestructions;  // Outlives static solvers.
  return *all;
}

std::atomic<int> open_captures = 0;
std::atomic<bool> has_delayed_destructions = false;

}  // namespace

void after_captures(std::function<void()> destruction) noexcept {
  if (open_captures == 0) return destruction();
  const std::scoped_lock lock(delayed_destructions().mutex);
  delayed_destructions().waiting.push_back(std::move(destruction));
  has_delayed_destructions = true;
}

void run_delayed_destructions() noexcept {
  if (!has_delayed_destructions || open_captures > 0) return;
  std::unique_lock lock(delayed_destructions().mutex);
  const auto due = std::exchange(delayed_destructions().waiting, {});
  has_delayed_destructions = false;
  lock.unlock();
  for (const auto& destruction : due) destruction();
}

void note_capture_start() noexcept { ++open_captures; }
void note_capture_end() noexcept { --open_captures; }

}  // namespace lacuna::detail
