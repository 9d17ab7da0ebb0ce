#include <algorithm>
#include <chrono>

#include "cases.hpp"
#include "inputs.hpp"

namespace bench {
namespace {

/// A product on the GPU, and on Lacuna's CPU back end, with all cores: the best of three runs.
template <class T>
void cpu_case(Report& report, const std::string& input, Index width) {
  const std::string name = case_name<T>("cpu", input, width);
  if (!report.wants(name)) return;
  const auto a = make_matrix<T>(input);
  const auto b = random_matrix<T>(a.cols(), width, la::Layout::row_major);
  la::Matrix<T> c;
  const double ours = time_repeated([&] { c = a * b; });
  double best = HUGE_VAL;
  {
    const la::ContextScope scope(la::Context::cpu());
    const auto csr = a.to_csr();
    const auto host_a =
        la::SparseMatrix<T>::from_csr(a.rows(), a.cols(), csr.offsets, csr.indices, csr.values);
    const la::Matrix<T> host_b(b.rows(), width, b.to_host());
    la::Matrix<T> host_c = host_a * host_b;
    require_equal(name, la::Matrix<T>(c.rows(), width, c.to_host()), host_c);
    for (int run = 0; run < 3; ++run) {
      const auto start = std::chrono::steady_clock::now();
      host_c = host_a * host_b;
      best = std::min(
          best, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
  }
  report.add(name, {{"lacuna", ours}, {"cpu", best}});
}

template <class T>
void cases_of_type(Report& report) {
  for (const char* input : {"random", "block16"}) {
    for (const Index width : {1, 256}) cpu_case<T>(report, input, width);
  }
}

}  // namespace

void cpu_cases(Report& report) {
  cases_of_type<float>(report);
  cases_of_type<double>(report);
  cases_of_type<std::complex<float>>(report);
  cases_of_type<std::complex<double>>(report);
}

}  // namespace bench
