#pragma once

#include <fstream>

#include "harness.hpp"

namespace bench {

/// The cases that were asked for, and their times.
class Report {
 public:
  Report(std::vector<std::string> filters, std::string csv_path);

  /// Whether the name contains any filter. A filter that ends in '$' must end the name.
  bool wants(const std::string& name) const;

  /// Prints a row of the table. The first contender is Lacuna, and the others are compared with it.
  void add(const std::string& name, const std::vector<std::pair<std::string, double>>& times);

  /// The time to move this many bytes at the rate of a large copy.
  double floor_for(double bytes);

  int case_count() const { return case_count_; }

 private:
  std::vector<std::string> filters_;
  std::string csv_path_;
  std::ofstream csv_;  // Opened by the first row, so that a run without one leaves the file as it was.
  double bytes_per_microsecond_ = 0;
  int case_count_ = 0;
};

}  // namespace bench
