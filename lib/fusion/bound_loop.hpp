#pragma once

#include "fusion/sweep_writer.hpp"

namespace lacuna::detail {

/// Fused tasks that repeat while a number on the device isn't 0.
struct BoundLoop {
  enum class Runs : std::uint8_t { from_host, in_graph, as_one_kernel };

  /// On a GPU, a loop that runs in a graph must be captured.
  void operator()() const;

  /// Waits for the condition before each iteration.
  void run_from_host() const;

  std::shared_ptr<const Recording> body;
  DensePtr running;
  Runs runs = Runs::in_graph;
  PassKernels* kernels = nullptr;
  int copies = 1;  // Of the body, in a graph.
  std::shared_ptr<const ResidentLoop> resident = {};
  std::vector<BufferPtr> memory = {};  // Its guard's, and then the resident kernel's.
};

/// On the current context.
BoundLoop bind_loop(std::shared_ptr<const Recording> body, DensePtr running);

void run_tasks(const Recording& recording);

/// The threads that a resident loop gives to each of the pattern's rows, or nothing if the pattern is too
/// large or uneven for one. It may wait.
std::optional<int> resident_lanes(const Device& device, const PatternPtr& pattern);

/// False if the loop can't be one kernel.
bool make_resident(BoundLoop& loop);

}  // namespace lacuna::detail
