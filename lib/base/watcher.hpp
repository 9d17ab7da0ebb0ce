#pragma once

#include <functional>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// While it lives, this thread's long computations call it whenever they look at their progress. Unlike a
/// method's callback it adds no waiting. It stops the work by throwing something that isn't an Error.
class Watcher {
 public:
  using Look = std::function<void(Index iteration, double residual)>;

  explicit Watcher(Look look);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  static void tell(Index iteration, double residual);

 private:
  Look look_;
  const Watcher* outer_;
};

}  // namespace lacuna::detail
