#pragma once

#include <fstream>
#include <functional>
#include <lacuna/lacuna.hpp>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "cuda/vendor/handles.hpp"
#include "data/sparse.hpp"

namespace bench {

namespace la = lacuna;
using la::Index;
using la::detail::check;
using Work = std::function<void()>;

/// Median microseconds of one call, from batches of calls between CUDA events, after a warm-up.
double time_repeated(const Work& work);

/// The same for work that can't be repeated as it is: `prepare` runs, untimed, before each call.
double time_once(const Work& prepare, const Work& work);

/// Throws unless a result agrees with its baseline, given the norms of their difference and of the baseline.
void require_close(const std::string& what, double difference, double size, double epsilon);

template <class A, class B>
void require_equal(const std::string& what, const A& result, const B& baseline) {
  require_close(what, norm(result - baseline).value(), norm(baseline).value(),
                std::numeric_limits<la::Real<typename B::value_type>>::epsilon());
}

/// The cases that were asked for, and their times.
class Report {
 public:
  Report(std::vector<std::string> filters, const std::string& csv_path);

  /// Whether the name contains any filter. A filter that ends in '$' must end the name.
  bool wants(const std::string& name) const;

  /// Prints a row of the table. The first contender is Lacuna, and the others are compared with it.
  void add(const std::string& name, const std::vector<std::pair<std::string, double>>& times);

  /// The time to move this many bytes at the rate of a large copy.
  double floor_for(double bytes);

  int case_count() const { return case_count_; }

 private:
  std::vector<std::string> filters_;
  std::ofstream csv_;
  double bytes_per_microsecond_ = 0;
  int case_count_ = 0;
};

inline la::detail::CudaDevice& gpu() {
  return dynamic_cast<la::detail::CudaDevice&>(la::detail::current_device());
}

/// The baselines' own handles, on the current context's stream.
la::detail::VendorHandles& vendor();

template <class T>
const char* type_name() {
  return std::array{"f32", "f64", "c64", "c128"}.at(static_cast<std::size_t>(la::detail::dtype_of<T>));
}

void spmv_cases(Report& report);
void file_case(Report& report, const std::string& name, const std::string& path);
void spmm_cases(Report& report);
void spmm_case(Report& report, const std::string& name, const la::SparseMatrix<double>& matrix, Index width);
void spgemm_case(Report& report, const std::string& input, la::SparseMatrix<double> a);
void block_cases(Report& report);
void spgemm_cases(Report& report);
void sparse_cases(Report& report);
void solve_cases(Report& report);

}  // namespace bench
