#include "spectra/host_matrix.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <numeric>

#include "backend/cpu/lapack.hpp"
#include "base/message.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

void require_success(Eigen::ComputationInfo info) {
  if (info != Eigen::Success) throw ConvergenceError("a dense decomposition didn't converge", HUGE_VAL);
}

template <class Matrix>
HostSpectrum eigh_of_lower(const Matrix& matrix) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(matrix);
  require_success(solver.info());
  return {solver.eigenvalues(), solver.eigenvectors()};
}

template <class Matrix>
HostSpectrum lapack_svd(Matrix matrix) {
  const Index thin = lesser(matrix.rows(), matrix.cols());
  const Index longest = greater(matrix.rows(), matrix.cols());
  // Enough for LAPACK's blocks of 64 columns.
  const Index needed = 4 * thin * thin + 200 * thin + longest;
  if (greater(needed, thin * (5 * thin + 5)) > std::numeric_limits<int>::max())
    fail<ShapeError>("svd: a matrix of ", matrix.rows(), " x ", matrix.cols(), " is too large for LAPACK");
  const auto [rows, cols, count, work_size] =
      std::array{static_cast<int>(matrix.rows()), static_cast<int>(matrix.cols()), static_cast<int>(thin),
                 static_cast<int>(needed)};
  Eigen::VectorXd values(thin);
  Matrix left(rows, thin);
  Matrix right_adjoint(thin, cols);
  Matrix work(needed, 1);
  Eigen::VectorXi integers(8 * thin);
  const OneThread alone;  // More would change the bits.
  int status = 0;
  if constexpr (std::same_as<Matrix, HostMatrix>) {
    Eigen::VectorXd reals(thin * greater(5 * thin + 5, 2 * longest + 2 * thin + 1));
    zgesdd_("S", &rows, &cols, matrix.data(), &rows, values.data(), left.data(), &rows, right_adjoint.data(),
            &count, work.data(), &work_size, reals.data(), integers.data(), &status, 1);
  } else {
    dgesdd_("S", &rows, &cols, matrix.data(), &rows, values.data(), left.data(), &rows, right_adjoint.data(),
            &count, work.data(), &work_size, integers.data(), &status, 1);
  }
  require_success(status == 0 ? Eigen::Success : Eigen::NoConvergence);
  return {values, right_adjoint.adjoint(), left};
}

/// Exchanges the eigenvalues at `position` and after it.
void exchange(SchurForm& form, Index position) {
  HostMatrix& t = form.triangle;
  const Eigen::Vector2cd values = t.diagonal().segment<2>(position);
  Eigen::JacobiRotation<std::complex<double>> rotation;
  rotation.makeGivens(t(position, position + 1), values(1) - values(0));
  t.applyOnTheLeft(position, position + 1, rotation.adjoint());
  t.applyOnTheRight(position, position + 1, rotation);
  form.vectors.applyOnTheRight(position, position + 1, rotation);
  t(position + 1, position) = 0;
  t.diagonal().segment<2>(position) = values.reverse();
}

/// Eigen's complex arithmetic squares its operands.
double unit_of(const HostMatrix& matrix) {
  const double largest = matrix.size() > 0 ? matrix.cwiseAbs().maxCoeff() : 0;
  return largest > 0 ? std::exp2(std::max(std::ilogb(largest), -1000)) : 1;
}

}  // namespace

HostMatrix downloaded(const DensePtr& array) {
  if (array->dtype == DType::f64) {
    Eigen::MatrixXd values(array->rows, array->cols);
    read_dense(*array, Layout::col_major, values.data());
    return values;
  }
  HostMatrix values(array->rows, array->cols);
  read_dense(*array, Layout::col_major, values.data());
  return values;
}

HostMatrix downloaded(const AnyExpression& value, Index rows, Index cols) {
  const DensePtr array =
      dense_allocated(current_device(), widened(value.dtype()), rows, cols, Layout::col_major);
  assign_to(array, value);
  return downloaded(array);
}

DensePtr uploaded(const HostMatrix& values, DType dtype) {
  const Eigen::MatrixXd parts = is_complex(dtype) ? Eigen::MatrixXd() : values.real();
  return dense_copied(
      current_device(), dtype, values.rows(), values.cols(), Layout::col_major,
      {is_complex(dtype) ? static_cast<const void*>(values.data()) : parts.data(), values.size()});
}

HostSpectrum host_eigh(const HostMatrix& matrix) {
  if ((matrix.imag().array() == 0).all()) return eigh_of_lower<Eigen::MatrixXd>(matrix.real().transpose());
  const double unit = unit_of(matrix);
  HostSpectrum found = eigh_of_lower<HostMatrix>(matrix.adjoint() * (1 / unit));
  found.values *= unit;
  return found;
}

HostSpectrum host_svd(const HostMatrix& matrix) {
  require_success(matrix.allFinite() ? Eigen::Success : Eigen::InvalidInput);
  return (matrix.imag().array() == 0).all() ? lapack_svd<Eigen::MatrixXd>(matrix.real()) : lapack_svd(matrix);
}

std::pair<HostMatrix, HostMatrix> host_qr(const HostMatrix& matrix) {
  const double unit = unit_of(matrix);
  const Index thin = lesser(matrix.rows(), matrix.cols());
  const Eigen::HouseholderQR<HostMatrix> qr(matrix * (1 / unit));
  const HostMatrix r = qr.matrixQR().topRows(thin).triangularView<Eigen::Upper>();
  return {qr.householderQ() * HostMatrix::Identity(matrix.rows(), thin), unit * r};
}

SchurForm sorted_schur(const HostMatrix& matrix, bool is_hermitian, const Score& score) {
  const Index size = matrix.rows();
  if (is_hermitian) {
    const HostSpectrum found = host_eigh(matrix);
    std::vector<Index> order(static_cast<std::size_t>(size));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return score(found.values(k)); });
    SchurForm form{HostMatrix::Zero(size, size), found.vectors(Eigen::indexing::all, order)};
    form.triangle.diagonal() = found.values(order);
    return form;
  }
  const double unit = unit_of(matrix);
  const Eigen::ComplexSchur<HostMatrix> schur(matrix * (1 / unit));
  require_success(schur.info());
  SchurForm form{schur.matrixT(), schur.matrixU()};
  const auto score_at = [&](Index k) { return score(unit * form.triangle(k, k)); };
  for (Index next = 1; next < size; ++next) {
    for (Index position = next; position > 0 && score_at(position) > score_at(position - 1); --position)
      exchange(form, position - 1);
  }
  form.triangle *= unit;
  return form;
}

HostMatrix eigenvectors_of_triangle(const HostMatrix& triangle, double rounding) {
  const HostMatrix& t = triangle;
  HostMatrix vectors = HostMatrix::Identity(t.rows(), t.cols());
  for (Index j = 1; j < t.cols(); ++j) {
    // Between copies of a repeated eigenvalue the gap and the coupling are noise, and the vectors stay
    // independent.
    const double noise = greater(greater(rounding, 1e-10 * std::abs(t(j, j))), 0x1p-1000);
    for (Index i = j - 1; i >= 0; --i) {
      const std::complex<double> coupling =
          (t.row(i).segment(i + 1, j - i) * vectors.col(j).segment(i + 1, j - i))(0);
      const std::complex<double> gap = t(j, j) - t(i, i);
      if (std::abs(gap) > noise) {
        vectors(i, j) = coupling / gap;
      } else if (std::abs(coupling) > 10 * noise) {
        vectors(i, j) = coupling / greater(rounding, 1e-16 * std::abs(coupling));
      }
      if (const double size = std::abs(vectors(i, j)); size > 1) vectors.col(j) *= 1 / size;
    }
    vectors.col(j).normalize();
  }
  return vectors;
}

}  // namespace lacuna::detail
