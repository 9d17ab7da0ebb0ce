// From an Eigen matrix to a solved system.
#include <iostream>
#include <lacuna/interop/eigen.hpp>

namespace la = lacuna;

int main() {
  const Eigen::SparseMatrix<double> A = Eigen::Matrix3d{{1, 0, 2}, {0, 3, 0}, {4, 0, 5}}.sparseView();
  const Eigen::Vector3d b{7, 6, 19};

  const Eigen::VectorXd x = to_eigen(solve(la::from_eigen(A), la::from_eigen(b)));

  std::cout << "x = " << x.transpose() << '\n';
}
