// A sum and a reduction of dense matrices in different layouts. cuBLAS checks them.
#include "cases.hpp"
#include "inputs.hpp"

namespace bench {

void mixed_layout_cases(Report& report) {
  if (!report.wants("dense-mixed/sum") && !report.wants("dense-mixed/dot")) return;
  constexpr int side = 8192;
  constexpr double bytes = 8.0 * side * side;
  const auto p = random_matrix<double>(side, side, la::Layout::row_major);
  const auto q = random_matrix<double>(side, side, la::Layout::col_major);
  la::Matrix<double> baseline(side, side);
  const auto combine = [&](double p_weight, double q_weight) {
    check(cublasDgeam(vendor().cublas(), CUBLAS_OP_N, CUBLAS_OP_T, side, side, &p_weight, p.data(), side,
                      &q_weight, q.data(), side, baseline.data(), side),
          "cublasDgeam");
  };

  la::Matrix<double> e(side, side);
  const double sum_time = time_repeated([&] { e = p + 2 * q; });
  combine(1, 2);
  require_equal("dense-mixed/sum", e, baseline);
  report.add("dense-mixed/sum", {{"lacuna", sum_time}, {"floor", report.floor_for(3 * bytes)}});

  const double dot_time = time_repeated([&] { dot(p, q); });
  combine(0, 1);
  double expected = 0;
  check(cublasDdot(vendor().cublas(), side * side, p.data(), 1, baseline.data(), 1, &expected), "cublasDdot");
  require_close("dense-mixed/dot", std::abs(dot(p, q).value() - expected), norm(p) * norm(q),
                std::numeric_limits<double>::epsilon());
  report.add("dense-mixed/dot", {{"lacuna", dot_time}, {"floor", report.floor_for(2 * bytes)}});
}

}  // namespace bench
