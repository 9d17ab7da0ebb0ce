#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lacuna/base/config.hpp"
#include "lacuna/base/source_line.hpp"

namespace lacuna {

namespace detail {
class Device;
class Recording;
struct ContextState;

/// That of the current context.
Device& current_device();
}  // namespace detail

struct ContextOptions {
  /// Unset means what LACUNA_KERNELS says, or automatic.
  std::optional<Kernels> kernels;
};

/// Captured statements. It keeps every buffer that they use alive.
class Graph {
 public:
  /// Holds nothing until a capture is assigned to it.
  Graph() = default;
  explicit Graph(std::shared_ptr<detail::Recording> recording) : recording_(std::move(recording)) {}

  /// Runs the statements once, on the context that captured them, without waiting.
  void replay() const;

  friend const std::shared_ptr<detail::Recording>& recording_of(const Graph& graph) {
    return graph.recording_;
  }

 private:
  std::shared_ptr<detail::Recording> recording_;
};

/// Where statements run and containers live. Copies refer to the same context.
class Context {
 public:
  explicit Context(std::shared_ptr<detail::ContextState> state) : state_(std::move(state)) {}

  // Moving copies, so that a moved-from one still works.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;
  ~Context() = default;

  static Context cpu();

  /// Without a stream, makes one that is ordered with CUDA's default stream. A stream that is passed in
  /// must outlive the context and its containers.
  static Context cuda(int device = 0, CUstream_st* stream = nullptr, ContextOptions options = {});

  /// The context of this thread's innermost ContextScope, or else the default one.
  static Context current();

  static bool cuda_available();

  bool is_cuda() const;
  std::string name() const;

  /// A cudaStream_t; null on the CPU.
  CUstream_st* stream() const;

  void synchronize() const;

  /// Waits, drops every cache that can be rebuilt, and gives the driver back the GPU memory that no container
  /// uses.
  void release_memory() const;

  /// Records the statements that `statements` makes, with this context current, and runs none of them.
  Graph capture(const std::function<void()>& statements,
                detail::SourceLine line = detail::SourceLine::current()) const;

  friend detail::ContextState& state_of(const Context& context) { return *context.state_; }

 private:
  std::shared_ptr<detail::ContextState> state_;
};

/// Makes a context current for this thread until the scope ends.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  Context context_;
  const Context* outer_;
};

inline void synchronize() { Context::current().synchronize(); }

inline Graph capture(const std::function<void()>& statements,
                     detail::SourceLine line = detail::SourceLine::current()) {
  return Context::current().capture(statements, line);
}

}  // namespace lacuna
