#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

namespace lacuna::detail {

/// At most one value of each type, so that a lower layer can keep what a higher one derives from it. Threads
/// may fill and read it at once. If two build a value, the first to finish wins.
class CachesByType {
 public:
  /// Null if there is none.
  template <class T>
  std::shared_ptr<T> get() const {
    const std::scoped_lock lock(mutex_);
    return std::static_pointer_cast<T>(find(typeid(T)));
  }

  template <class T>
  std::shared_ptr<T> offer(std::shared_ptr<T> value) const {
    const std::scoped_lock lock(mutex_);
    if (auto known = find(typeid(T))) return std::static_pointer_cast<T>(known);
    entries_.push_back({typeid(T), value});
    return value;
  }

  void drop_all() const {
    std::vector<Entry> dropped;  // They die after the lock is released.
    const std::scoped_lock lock(mutex_);
    dropped.swap(entries_);
  }

 private:
  struct Entry {
    std::type_index type;
    std::shared_ptr<void> value;
  };

  std::shared_ptr<void> find(std::type_index type) const {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const Entry& entry) { return entry.type == type; });
    return found != entries_.end() ? found->value : nullptr;
  }

  mutable std::mutex mutex_;
  mutable std::vector<Entry> entries_;
};

}  // namespace lacuna::detail
