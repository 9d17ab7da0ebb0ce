#include "harness.hpp"

#include <algorithm>
#include <array>
#include <chrono>

namespace bench {
namespace {

constexpr int sample_count = 7;

double microseconds(const Work& work, int calls) {
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;
  Event start;
  Event stop;
  check(cudaEventCreate(start.put()), "timing");
  check(cudaEventCreate(stop.put()), "timing");
  check(cudaEventRecord(start.get(), gpu().stream()), "timing");
  for (int call = 0; call < calls; ++call) work();
  check(cudaEventRecord(stop.get(), gpu().stream()), "timing");
  check(cudaEventSynchronize(stop.get()), "timing");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "timing");
  return 1e3 * milliseconds / calls;
}

double median_of(const std::function<double()>& sample) {
  std::array<double, sample_count> samples{};
  std::generate(samples.begin(), samples.end(), sample);
  std::sort(samples.begin(), samples.end());
  return samples[sample_count / 2];
}

}  // namespace

double time_repeated(const Work& work) {
  constexpr double batch_microseconds = 3000;
  constexpr double warm_up_microseconds = 50'000;
  work();
  // Enough calls for a format to be chosen through reuse, as it is in a user's loop.
  microseconds(work, std::clamp(static_cast<int>(warm_up_microseconds / microseconds(work, 1)), 1, 32));
  const int calls = std::clamp(static_cast<int>(batch_microseconds / microseconds(work, 2)), 1, 500);
  return median_of([&] { return microseconds(work, calls); });
}

double time_once(const Work& prepare, const Work& work) {
  const auto sample = [&] {
    prepare();
    la::synchronize();
    return microseconds(work, 1);
  };
  sample();
  return median_of(sample);
}

double wall_time(const Work& prepare, const Work& work) {
  std::array<double, 4> times{};
  for (double& time : times) {
    prepare();
    la::synchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    la::synchronize();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return times[2];
}

void require_close(const std::string& what, double difference, double size, double epsilon) {
  if (!(difference <= 200 * epsilon * size))
    fail<la::Error>(what, ": the results differ by ", difference, " in a norm of ", size);
}

VendorHandles& vendor() {
  static auto* const handles = new VendorHandles(gpu());  // No CUDA call may come after main.
  return *handles;
}

void with_device_scalars(const Work& work) {
  check(cublasSetPointerMode(vendor().cublas(), CUBLAS_POINTER_MODE_DEVICE), "cublasSetPointerMode");
  work();
  check(cublasSetPointerMode(vendor().cublas(), CUBLAS_POINTER_MODE_HOST), "cublasSetPointerMode");
}

BufferPtr workspace_for(const std::function<void(std::size_t*)>& ask_size) {
  std::size_t bytes = 0;
  ask_size(&bytes);
  return gpu().allocate(static_cast<Index>(bytes), 1);
}

}  // namespace bench
