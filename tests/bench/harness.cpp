#include "harness.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace bench {
namespace {

constexpr int sample_count = 7;

double microseconds(const Work& work, int calls) {
  using Event = la::detail::Owned<cudaEvent_t, cudaEventDestroy>;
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

void require_close(const std::string& what, double difference, double size, double epsilon) {
  if (!(difference <= 200 * epsilon * size))
    la::detail::fail<la::Error>(what, ": the results differ by ", difference, " in a norm of ", size);
}

Report::Report(std::vector<std::string> filters, const std::string& csv_path) : filters_(std::move(filters)) {
  if (csv_path.empty()) return;
  csv_.open(csv_path);
  if (!(csv_ << "case,contender,us" << std::endl)) la::detail::fail<la::Error>("can't write ", csv_path);
}

bool Report::wants(const std::string& name) const {
  return filters_.empty() || std::any_of(filters_.begin(), filters_.end(), [&](const std::string& filter) {
           return (name + '$').find(filter) != std::string::npos;
         });
}

void Report::add(const std::string& name, const std::vector<std::pair<std::string, double>>& times) {
  ++case_count_;
  std::cout << std::left << std::setw(30) << name << std::fixed;
  for (const auto& [contender, time] : times) {
    std::cout << "  " << contender << ' ' << std::setprecision(1) << time;
    if (&time != &times.front().second)
      std::cout << " (" << std::setprecision(2) << time / times.front().second << "x)";
    if (csv_.is_open() && !(csv_ << name << ',' << contender << ',' << time << std::endl))
      la::detail::fail<la::Error>("can't write the CSV file");
  }
  std::cout << std::endl;
}

double Report::floor_for(double bytes) {
  if (bytes_per_microsecond_ == 0) {
    constexpr Index size = Index{1} << 30;
    const la::detail::BufferPtr from = gpu().allocate(size, 1);
    const la::detail::BufferPtr to = gpu().allocate(size, 1);
    gpu().fill_bytes(from->data(), 0x5a, size);
    bytes_per_microsecond_ = 2.0 * size / time_repeated([&] { gpu().copy(to->data(), from->data(), size); });
    std::cout << "A copy moves " << static_cast<int>(bytes_per_microsecond_ / 1e3) << " GB/s\n";
  }
  return bytes / bytes_per_microsecond_;
}

la::detail::VendorHandles& vendor() {
  static auto* const handles = new la::detail::VendorHandles(gpu());  // No CUDA call may come after main.
  return *handles;
}

}  // namespace bench
