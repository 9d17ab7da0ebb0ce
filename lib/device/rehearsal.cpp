#include "device/rehearsal.hpp"

#include <utility>

namespace lacuna::detail {
namespace {

thread_local Rehearsal* active_rehearsal = nullptr;

}  // namespace

Rehearsal::Rehearsal(Index iterations_left)
    : outer_(std::exchange(active_rehearsal, this)), iterations_left_(iterations_left) {
  // A short inner loop runs as often as the loop around it.
  if (outer_ != nullptr) iterations_left_ = greater(iterations_left_, outer_->iterations_left_);
}

Rehearsal::~Rehearsal() { active_rehearsal = outer_; }

Rehearsal* Rehearsal::active() { return active_rehearsal; }

Rehearsal::Pause::Pause() : paused_(std::exchange(active_rehearsal, nullptr)) {}

Rehearsal::Pause::~Pause() { active_rehearsal = paused_; }

void Rehearsal::note_host_work() {
  for (Rehearsal* each = this; each != nullptr; each = each->outer_) each->has_host_work_ = true;
}

void Rehearsal::note_write(const void* matrix_history) {
  for (Rehearsal* each = this; each != nullptr; each = each->outer_) each->written_.insert(matrix_history);
}

bool Rehearsal::finish() {
  for (const auto& advise : advice_) {
    if (advise(*this)) note_host_work();
  }
  return !has_host_work_ && !is_incomplete_;
}

}  // namespace lacuna::detail
