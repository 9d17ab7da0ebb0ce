#include "lacuna/core/context.hpp"

#include <omp.h>

#include <cstdlib>
#include <string_view>

#include "core/access.hpp"
#include "core/backend.hpp"
#include "core/message.hpp"
#include "core/recording.hpp"
#include "data/derived.hpp"

namespace lacuna {
namespace {

thread_local const Context* scoped_context = nullptr;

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
  return device == "cuda" || (device.empty() && Context::cuda_available()) ? Context::cuda() : Context::cpu();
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
  return Context(detail::make_cuda_backend(
      device, stream, options.kernels.value_or(vendor ? Kernels::vendor : Kernels::automatic)));
}

Context Context::current() { return current_context(); }

bool Context::cuda_available() { return detail::cuda_problem().empty(); }

bool Context::is_cuda() const { return backend_->device().is_cuda(); }

std::string Context::name() const { return backend_->device().info().name; }

CUstream_st* Context::stream() const {
  const detail::Access access(backend_->device());
  return backend_->device().stream();
}

void Context::synchronize() const {
  const detail::Access access(backend_->device());
  backend_->device().wait();
}

Graph Context::capture(const std::function<void()>& statements) const {
  return Graph(std::make_shared<detail::Recording>(*this, statements));
}

void Graph::replay() const {
  if (!recording_) detail::fail<Error>("replay: this graph was moved from");
  recording_->replay();
}

ContextScope::ContextScope(Context context) : context_(std::move(context)), outer_(scoped_context) {
  scoped_context = &context_;
}

ContextScope::~ContextScope() { scoped_context = outer_; }

namespace detail {

Backend::~Backend() { forget_derived(*device_); }

Backend& current_backend() { return backend_of(current_context()); }

Task in_sequence(std::vector<Task> tasks) {
  if (tasks.size() == 1) return std::move(tasks.front());
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

}  // namespace detail
}  // namespace lacuna
