#include "report.hpp"

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace bench {

Report::Report(std::vector<std::string> filters, std::string csv_path)
    : filters_(std::move(filters)), csv_path_(std::move(csv_path)) {}

bool Report::wants(const std::string& name) const {
  return filters_.empty() || std::any_of(filters_.begin(), filters_.end(), [&](const std::string& filter) {
           return (name + '$').find(filter) != std::string::npos;
         });
}

void Report::add(const std::string& name, const std::vector<std::pair<std::string, double>>& times) {
  if (++case_count_ == 1 && !csv_path_.empty()) {
    csv_.open(csv_path_);
    csv_ << "case,contender,us\n";
  }
  std::cout << std::left << std::setw(30) << name << std::fixed;
  for (const auto& [contender, time] : times) {
    std::cout << "  " << contender << ' ' << std::setprecision(1) << time;
    if (&time != &times.front().second)
      std::cout << " (" << std::setprecision(2) << time / times.front().second << "x)";
    if (!csv_path_.empty() && !(csv_ << name << ',' << contender << ',' << time << std::endl))
      fail<la::Error>("can't write ", csv_path_);
  }
  std::cout << std::endl;
}

double Report::floor_for(double bytes) {
  if (bytes_per_microsecond_ == 0) {
    constexpr Index size = Index{1} << 30;
    const BufferPtr from = gpu().allocate(size, 1);
    const BufferPtr to = gpu().allocate(size, 1);
    gpu().fill_bytes(from->data(), 0x5a, size);
    bytes_per_microsecond_ = 2.0 * size / time_repeated([&] { gpu().copy(to->data(), from->data(), size); });
    std::cout << "A copy moves " << static_cast<int>(bytes_per_microsecond_ / 1e3) << " GB/s\n";
  }
  return bytes / bytes_per_microsecond_;
}

}  // namespace bench
