#include "storage/observer.hpp"

#include <utility>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

thread_local Observer* threads_observer = nullptr;

}  // namespace

Observer* active_observer() { return threads_observer; }

Observing::Observing(Observer* observer) : outer_(std::exchange(threads_observer, observer)) {}

Observing::~Observing() { threads_observer = outer_; }

void require_unobserved(const char* what) {
  if (threads_observer != nullptr) fail<Error>("gradient: ", what, " has no derivative");
}

}  // namespace lacuna::detail
