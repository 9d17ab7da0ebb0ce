#pragma once

#include <memory>
#include <mutex>

namespace lacuna::detail {

/// A value that threads may fill and read at once. If two build it, the first to finish wins.
template <class T>
class Cached {
 public:
  std::shared_ptr<const T> get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }
  std::shared_ptr<const T> offer(T value) const {
    auto made = std::make_shared<const T>(std::move(value));
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = std::move(made);
    return value_;
  }
  void drop() const {
    std::shared_ptr<const T> dropped;
    const std::scoped_lock lock(mutex_);
    dropped.swap(value_);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const T> value_;
};

}  // namespace lacuna::detail
