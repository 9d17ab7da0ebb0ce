#pragma once

#include <Eigen/Core>

#include "solve/direct/factors.hpp"

namespace lacuna::detail {

/// Factors that stay on the host. Right-hand sides go there, and solutions come back.
template <class T>
class EigenFactors : public Factors {
 public:
  using Block = Eigen::MatrixX<T>;

  void solve(const DenseState& b, const DenseState& x, bool is_adjoint) final {
    const Index bytes = b.rows * b.cols * Index{sizeof(T)};
    Block right(b.rows, b.cols);
    current_device().transfer(right.data(), b.data, bytes);
    current_device().transfer(x.data, solved(right, is_adjoint).data(), bytes);
  }

 private:
  virtual Block solved(const Block& b, bool is_adjoint) = 0;
};

/// Calls make(T()) for the matrix's type.
template <class Make>
FactorsPtr with_scalar_of(const FactorJob& job, Make make) {
  return is_complex(job.matrix->dtype()) ? make(std::complex<double>()) : make(0.0);
}

}  // namespace lacuna::detail
