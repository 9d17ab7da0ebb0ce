#include "device/fork.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>

namespace lacuna::detail {
namespace {

std::atomic<bool> has_started_cuda = false;
std::atomic<bool> has_lost_cuda = false;

/// libgomp would wait in the child for the workers that this thread keeps. Both processes make new ones.
void end_idle_workers() { omp_pause_resource(omp_pause_soft, omp_get_initial_device()); }

void note_fork() { has_lost_cuda = has_started_cuda.load(); }

// It fails only without memory, when the library is loaded.
[[maybe_unused]] const int fork_handlers = pthread_atfork(end_idle_workers, nullptr, note_fork);

}  // namespace

void note_cuda_started() { has_started_cuda = true; }

bool has_lost_cuda_in_fork() { return has_lost_cuda; }

}  // namespace lacuna::detail
