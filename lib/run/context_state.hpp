#pragma once

#include "backend/backend.hpp"
#include "base/caches.hpp"
#include "lacuna/run/context.hpp"
#include "run/plan_cache.hpp"
#include "run/recent_passes.hpp"

namespace lacuna::detail {

struct ContextState {
  explicit ContextState(std::unique_ptr<Backend> kernels) : backend(std::move(kernels)) {}

  Device& device() const { return backend->device(); }

  std::unique_ptr<Backend> backend;
  PlanCache plans;
  RecentPasses recent;
  CachesByType caches;  // For the layers above.
};

ContextState& current_state();
inline Backend& current_backend() { return *current_state().backend; }

/// With a GPU's description, the CPU runs that GPU's plans, which tests them on any machine.
Context cpu_context(DeviceInfo info);

}  // namespace lacuna::detail
