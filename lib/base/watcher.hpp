#pragma once

#include <concepts>
#include <functional>
#include <future>
#include <thread>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// While a Watcher is alive, this thread's long computations call it whenever they check their progress.
/// Unlike a method's callback, it adds no wait for the device. It stops the work by throwing something that
/// isn't an Error.
class Watcher {
 public:
  using Look = std::function<void(Index iteration, double residual)>;

  explicit Watcher(Look look);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  /// Work without iterations passes no arguments.
  static void tell(Index iteration = 0, double residual = 0);

  /// Runs another library's routine, which can't be interrupted. If a watcher throws, the work is abandoned
  /// but runs on in the background, so it must own all that it touches, and use no device.
  template <std::invocable Work>
  static auto result_of(Work work) {
    if (!is_watching()) return work();
    std::packaged_task task(std::move(work));
    std::future result = task.get_future();
    std::thread(std::move(task)).detach();
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) tell();
    return result.get();
  }

 private:
  static bool is_watching();

  Look look_;
  const Watcher* outer_;
};

}  // namespace lacuna::detail
