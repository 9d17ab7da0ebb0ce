#include "lacuna/run/context.hpp"

#include <omp.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "backend/default_gpu.hpp"
#include "base/message.hpp"
#include "device/queue_lock.hpp"
#include "run/context_state.hpp"

namespace lacuna {
namespace {

thread_local const Context* scoped_context = nullptr;
std::atomic<int> local_rank = 0;

/// The variable's value, which must be unset, empty, or one of the two choices.
std::string_view setting(const char* name, std::string_view first, std::string_view second) {
  const char* set = std::getenv(name);
  const std::string_view value = set != nullptr ? set : "";
  if (!value.empty() && value != first && value != second) {
    detail::fail<DeviceError>(name, " is '", value, "', but must be '", first, "' or '", second, "'");
  }
  return value;
}

Context make_default_context() {
  const std::string_view device = setting("LACUNA_DEVICE", "cuda", "cpu");
  if (device == "cuda" || (device.empty() && Context::cuda_available()))
    return Context::cuda(local_rank % detail::greater(detail::gpu_count(), 1));
  if (const std::string problem = device.empty() ? detail::installed_driver_problem() : ""; !problem.empty())
    std::cerr << "Lacuna runs on the CPU, since " << problem << ". Set LACUNA_DEVICE=cpu to silence this.\n";
  return Context::cpu();
}

const Context& current_context() {
  if (scoped_context != nullptr) return *scoped_context;
  // Never destroyed, so that it outlives static containers and makes no CUDA call after main.
  static const Context* const fallback = new Context(make_default_context());
  return *fallback;
}

}  // namespace

Context Context::cpu() {
  return detail::cpu_context({.name = detail::text("CPU, ", omp_get_max_threads(), " threads")});
}

Context Context::cuda(int device, CUstream_st* stream, ContextOptions options) {
  const bool vendor = setting("LACUNA_KERNELS", "automatic", "vendor") == "vendor";
  return Context(std::make_shared<detail::ContextState>(detail::make_cuda_backend(
      detail::describe_gpu(device, options.kernels.value_or(vendor ? Kernels::vendor : Kernels::automatic)),
      device, stream)));
}

Context Context::current() { return current_context(); }

bool Context::cuda_available() { return detail::cuda_problem().empty(); }

bool Context::is_cuda() const { return state_->device().is_cuda(); }

std::string Context::name() const { return state_->device().info().name; }

CUstream_st* Context::stream() const {
  const detail::QueueLock lock(state_->device());
  return state_->device().stream();
}

void Context::synchronize() const {
  const detail::QueueLock lock(state_->device());
  state_->device().wait();
}

void Context::release_memory() const {
  const detail::QueueLock lock(state_->device());
  state_->device().release_memory();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a released signature.
ContextScope::ContextScope(Context context) : context_(context), outer_(scoped_context) {
  scoped_context = &context_;
}

ContextScope::~ContextScope() { scoped_context = outer_; }

namespace detail {

void set_local_rank(int rank) { local_rank = greater(rank, 0); }

ContextState& current_state() { return state_of(current_context()); }

Device& current_device() { return current_state().device(); }

Context cpu_context(DeviceInfo info) {
  return Context(std::make_shared<ContextState>(make_cpu_backend(std::move(info))));
}

}  // namespace detail
}  // namespace lacuna
