#include "base/watcher.hpp"

#include <utility>

namespace lacuna::detail {
namespace {

thread_local const Watcher* current_watcher = nullptr;

}  // namespace

Watcher::Watcher(Look look) : look_(std::move(look)), outer_(std::exchange(current_watcher, this)) {}

Watcher::~Watcher() { current_watcher = outer_; }

void Watcher::tell(Index iteration, double residual) {
  if (current_watcher != nullptr) current_watcher->look_(iteration, residual);
}

}  // namespace lacuna::detail
