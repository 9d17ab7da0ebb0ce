#include "support/decompositions.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>

namespace test {

Reference hermitian_eigenvalues(const Reference& matrix) {
  return Eigen::SelfAdjointEigenSolver<Reference>(matrix, Eigen::EigenvaluesOnly)
      .eigenvalues()
      .cast<Number>();
}

Reference eigenvalues(const Reference& matrix) {
  Eigen::VectorXcd values = Eigen::ComplexSchur<Reference>(matrix, false).matrixT().diagonal();
  std::sort(values.begin(), values.end(), [](Number a, Number b) { return std::abs(a) > std::abs(b); });
  return values;
}

Reference inverse_of(const Reference& matrix) { return matrix.inverse(); }

}  // namespace test
