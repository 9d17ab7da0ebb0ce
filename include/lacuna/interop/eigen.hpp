#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <limits>

#include "lacuna/lacuna.hpp"

// Copies between Eigen 3.4 or 5 and Lacuna.
namespace lacuna {

/// A column or row vector at compile time gives a Vector, and anything else a Matrix in its own layout.
template <class Derived>
requires ScalarType<typename Derived::Scalar>
auto from_eigen(const Eigen::DenseBase<Derived>& dense) {
  using T = typename Derived::Scalar;
  constexpr bool by_rows = Derived::IsRowMajor;
  const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, by_rows ? Eigen::RowMajor : Eigen::ColMajor> packed =
      dense.derived().matrix();
  const std::span<const T> values(packed.data(), static_cast<std::size_t>(packed.size()));
  if constexpr (Derived::IsVectorAtCompileTime) {
    return Vector<T>(values);
  } else {
    return Matrix<T>(packed.rows(), packed.cols(), values, by_rows ? Layout::row_major : Layout::col_major);
  }
}

/// Any sparse matrix, map or expression, compressed or not, sorted or not.
template <class Derived>
requires ScalarType<typename Derived::Scalar>
auto from_eigen(const Eigen::SparseMatrixBase<Derived>& sparse) {
  using T = typename Derived::Scalar;
  // Eigen copies to the other order by counting, which sorts. To the same order it takes sorted indices on
  // trust.
  constexpr bool by_rows = !Derived::IsRowMajor;
  Eigen::SparseMatrix<T, by_rows ? Eigen::RowMajor : Eigen::ColMajor, Index> packed = sparse.derived();
  packed.makeCompressed();
  const auto count = static_cast<std::size_t>(packed.nonZeros());
  const std::span<const Index> offsets(packed.outerIndexPtr(),
                                       static_cast<std::size_t>(packed.outerSize()) + 1);
  const std::span<const Index> indices(packed.innerIndexPtr(), count);
  const std::span<const T> values(packed.valuePtr(), count);
  return by_rows ? SparseMatrix<T>::from_csr(packed.rows(), packed.cols(), offsets, indices, values)
                 : SparseMatrix<T>::from_csc(packed.rows(), packed.cols(), offsets, indices, values);
}

/// Both triangles, from the one that the view reads.
template <class Stored, unsigned Mode>
requires ScalarType<typename Stored::Scalar>
auto from_eigen(const Eigen::SparseSelfAdjointView<Stored, Mode>& view) {
  const auto stored = from_eigen(view.matrix());
  if (Mode == (Eigen::Lower | Eigen::Upper)) return eval(stored);
  return Mode == Eigen::Lower ? eval(tril(stored) + adjoint(tril(stored, -1)))
                              : eval(triu(stored) + adjoint(triu(stored, 1)));
}

/// A dense triangularView or selfadjointView.
template <class Derived>
requires ScalarType<typename Derived::Scalar>
auto from_eigen(const Eigen::TriangularBase<Derived>& view) { return from_eigen(view.toDenseMatrix()); }

/// An Eigen::VectorX, MatrixX or column-major SparseMatrix. The last has `StorageIndex` as its index type.
template <std::signed_integral StorageIndex = int, Expression E, class Compiler = detail::ThisCompiler>
auto to_eigen(const E& expression) {
  static_assert(!detail::AnyBlocks<E>, "Eigen has no Blocks: convert blockdiag(Ls), or one Ls[k].");
  using T = typename E::value_type;
  const auto value = eval<E, Compiler>(expression);
  if constexpr (SparseExpression<E>) {
    if (std::max({value.rows(), value.cols(), value.nnz()}) > std::numeric_limits<StorageIndex>::max()) {
      throw ShapeError("to_eigen: " + std::to_string(value.rows()) + " x " + std::to_string(value.cols()) +
                       " with " + std::to_string(value.nnz()) +
                       " entries is too large for the index type; use to_eigen<std::int64_t>()");
    }
    const CompressedArrays<T> csc = value.to_csc();
    Eigen::SparseMatrix<T, Eigen::ColMajor, StorageIndex> result(value.rows(), value.cols());
    result.resizeNonZeros(value.nnz());
    const auto narrow = [](Index index) { return static_cast<StorageIndex>(index); };
    std::transform(csc.offsets.begin(), csc.offsets.end(), result.outerIndexPtr(), narrow);
    std::transform(csc.indices.begin(), csc.indices.end(), result.innerIndexPtr(), narrow);
    std::copy(csc.values.begin(), csc.values.end(), result.valuePtr());
    return result;
  } else {
    const detail::DenseState& state = *state_of(value);
    Eigen::Matrix<T, Eigen::Dynamic, VectorExpression<E> ? 1 : Eigen::Dynamic> result;
    result.resize(state.rows, VectorExpression<E> ? 1 : state.cols);
    detail::read_dense(state, Layout::col_major, result.data());
    return result;
  }
}

}  // namespace lacuna
