#include "base/watcher.hpp"

#include <utility>

namespace lacuna::detail {
namespace {

thread_local const Watcher* current_watcher = nullptr;

}  // namespace

Watcher::Watcher(Look look) : look_(std::move(look)), outer_(std::exchange(current_watcher, this)) {}

Watcher::~Watcher() { current_watcher = outer_; }

bool Watcher::is_watching() { return current_watcher != nullptr; }

void Watcher::tell(Index iteration, double residual) {
  if (is_watching()) current_watcher->look_(iteration, residual);
}

}  // namespace lacuna::detail
