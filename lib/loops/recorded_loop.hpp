#pragma once

#include "fusion/bound_loop.hpp"

namespace lacuna::detail {

/// Statements that are recorded and fused once, and then repeat while a scalar in double precision isn't 0.
class RecordedLoop {
 public:
  /// On the current context, which must outlive it.
  RecordedLoop(CaptureKind kind, const std::function<void()>& body, const DensePtr& running);

  /// Doesn't wait, unless the body does. In a recording, the loop becomes part of that.
  void run();

  bool is_stale() const { return loop_.body->is_stale(); }

 private:
  BoundLoop loop_;
  std::unique_ptr<Recording> graph_;
};

}  // namespace lacuna::detail
