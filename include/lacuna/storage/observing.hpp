#pragma once

namespace lacuna::detail {

class Observer;

/// What follows this thread's statements for a derivative, or null.
Observer* active_observer();

/// Makes this the thread's observer for a while. Without one, statements go unseen.
class Observing {
 public:
  explicit Observing(Observer* observer = nullptr);
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;
  ~Observing();

 private:
  Observer* outer_;
};

}  // namespace lacuna::detail
