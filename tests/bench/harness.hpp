#pragma once

#include <functional>
#include <lacuna/lacuna.hpp>
#include <string>
#include <vector>

#include "internals.hpp"

// Timing and checking, on the current context's GPU.
namespace bench {

using Work = std::function<void()>;

/// Median microseconds of one call, from batches of calls between CUDA events, after a warm-up.
double time_repeated(const Work& work);

/// The same for work that can't be repeated as it is: `prepare` runs, untimed, before each call.
double time_once(const Work& prepare, const Work& work);

/// The same by the wall clock: the median of three, after a warm-up.
double wall_time(const Work& prepare, const Work& work);

/// Throws unless a result agrees with its baseline, given the norms of their difference and of the baseline.
void require_close(const std::string& what, double difference, double size, double epsilon);

template <class A, class B>
void require_equal(const std::string& what, const A& result, const B& baseline) {
  require_close(what, norm(result - baseline).value(), norm(baseline).value(),
                std::numeric_limits<la::Real<typename B::value_type>>::epsilon());
}

/// The baselines' own handles, on the current context's stream.
VendorHandles& vendor();

/// Runs `work` with the vendor's cuBLAS handle taking its scalars from the device.
void with_device_scalars(const Work& work);

/// What a cuSPARSE routine needs. `ask_size` calls its bufferSize routine with the given pointer.
BufferPtr workspace_for(const std::function<void(std::size_t*)>& ask_size);

}  // namespace bench
