#pragma once

#include <Eigen/Core>

#include "base/message.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/factors.hpp"

namespace lacuna::detail {

/// Factors that stay on the host. Right-hand sides go there, and solutions come back.
template <class T>
class HostFactors : public Factors {
 public:
  using Block = Eigen::MatrixX<T>;

  void solve(const DenseState& b, const DenseState& x, bool is_adjoint) final {
    const Index bytes = b.rows * b.cols * Index{sizeof(T)};
    if (bytes == 0) return;
    Block columns(b.rows, b.cols);
    current_device().transfer(columns.data(), b.data, bytes);
    solve_in_place(columns, is_adjoint);
    current_device().transfer(x.data, columns.data(), bytes);
  }

 private:
  virtual void solve_in_place(Block& x, bool is_adjoint) = 0;
};

/// Calls make(T()) for the matrix's type.
template <class Make>
FactorsPtr with_scalar_of(const FactorJob& job, Make make) {
  return is_complex(job.matrix->dtype()) ? make(std::complex<double>()) : make(0.0);
}

template <class T>
std::vector<T> values_on_host(const SparseState& matrix) {
  std::vector<T> values(matrix.values->rows);
  read_dense(*matrix.values, Layout::row_major, values.data());
  return values;
}

inline ordering::Vertices planned_steps(const SparsePtr& matrix) {
  // The plan may be for earlier values, whose diagonal had zeros.
  const auto analysis = analysis_of(matrix);
  return analysis->plan.order ? analysis->plan.order->steps : plan_elimination(matrix).order.value().steps;
}

inline std::string host_description(const std::string& library, Index entries, Pivoting pivoting) {
  return text(library, " factored it on the host, in double precision, into ", entries, " entries, with ",
              pivoting == Pivoting::diagonal  ? "pivots on the diagonal"
              : pivoting == Pivoting::partial ? "partial pivoting"
                                              : "threshold pivoting");
}

}  // namespace lacuna::detail
