#include "spectra/graded_eig.hpp"

#include <Eigen/LU>

#include "backend/cpu/lapack.hpp"
#include "device/threads.hpp"
#include "spectra/columns.hpp"

namespace lacuna::detail {
namespace {

/// LAPACK balances the matrix first, unlike Eigen.
HostEigenpairs lapack_eig(HostMatrix matrix) {
  const int size = static_cast<int>(matrix.rows());
  const int work_size = 136 * size + 4160;  // Enough for LAPACK's blocks of 64 columns.
  const OneThread alone;                    // More would change the bits.
  int status = 0;
  HostEigenpairs found{Eigen::VectorXcd(size), HostMatrix(size, size)};
  Eigen::MatrixXd parts(size, 2);
  if ((matrix.imag().array() != 0).any()) {
    Eigen::VectorXcd work(work_size);
    zgeev_("N", "V", &size, matrix.data(), &size, found.values.data(), nullptr, &size, found.vectors.data(),
           &size, work.data(), &work_size, parts.data(), &status, 1, 1);
  } else {
    Eigen::MatrixXd real = matrix.real();
    Eigen::MatrixXd packed(size, size);
    Eigen::VectorXd work(work_size);
    dgeev_("N", "V", &size, real.data(), &size, &parts(0, 0), &parts(0, 1), nullptr, &size, packed.data(),
           &size, work.data(), &work_size, &status, 1, 1);
    found.values.real() = parts.col(0);
    found.values.imag() = parts.col(1);
    found.vectors = packed;
    // A pair's two columns hold the real and the imaginary part of its first vector.
    for (int j = 0; j + 1 < size; ++j) {
      if (parts(j, 1) <= 0) continue;
      found.vectors.col(j).imag() = packed.col(j + 1);
      found.vectors.col(j + 1) = found.vectors.col(j).conjugate();
    }
  }
  if (status != 0) throw ConvergenceError("eig: the QR algorithm didn't converge", HUGE_VAL);
  return found;
}

/// The X for which the columns of [X; I] span the vectors of the small values, if the first `large` rows hold
/// the large ones.
std::optional<HostMatrix> small_subspace(const HostMatrix& a, Index large) {
  const Index small = a.rows() - large;
  const Eigen::PartialPivLU<HostMatrix> factors(a.topLeftCorner(large, large));
  HostMatrix x = HostMatrix::Zero(large, small);
  for (int step = 0; step < 12; ++step) {
    const HostMatrix reduced = a.bottomRightCorner(small, small) + a.bottomLeftCorner(small, large) * x;
    HostMatrix next = factors.solve(x * reduced - a.topRightCorner(large, small));
    if (next.allFinite() && (next - x).norm() <= 1e-14 * next.norm()) return next;
    x = next;
  }
  return std::nullopt;
}

}  // namespace

/// The QR algorithm is exact only relative to the largest values, so below a gap in the rows' sizes it starts
/// afresh.
HostEigenpairs graded_eig(const HostMatrix& matrix) {
  constexpr double least_gap = 1e4;
  const Index size = matrix.rows();
  // No change of units alters these sizes.
  const Eigen::MatrixXd roots = matrix.cwiseAbs().cwiseSqrt();
  const Eigen::VectorXd sizes = roots.cwiseProduct(roots.transpose()).rowwise().maxCoeff();
  const Positions order = by_falling(sizes);
  Index large = 1;
  while (large < size && !(sizes(order[large - 1]) > least_gap * sizes(order[large]))) ++large;
  const Index small = size - large;
  HostEigenpairs pairs = lapack_eig(matrix);
  const HostMatrix a = matrix(order, order);
  const std::optional<HostMatrix> x = small > 0 ? small_subspace(a, large) : std::nullopt;
  if (!x) return pairs;
  const HostEigenpairs rest =
      graded_eig(a.bottomRightCorner(small, small) + a.bottomLeftCorner(small, large) * *x);
  Positions replaced = by_falling(pairs.values.cwiseAbs());
  if (!(std::abs(pairs.values(replaced[large - 1])) > 100 * rest.values.cwiseAbs().maxCoeff())) return pairs;
  replaced.erase(replaced.begin(), replaced.begin() + large);
  HostMatrix vectors(size, small);
  vectors << *x * rest.vectors, rest.vectors;
  pairs.values(replaced) = rest.values;
  pairs.vectors(order, replaced) = vectors.colwise().normalized();
  return pairs;
}

}  // namespace lacuna::detail
