#pragma once

#include "lacuna/solve/solver.hpp"

// A few eigenvalues or singular values of a large matrix, expression or operator. All wait for the device.
namespace lacuna {

/// The largest and smallest are by value, or by real part.
enum class Which : std::uint8_t { largest, smallest, largest_magnitude, nearest };

/// A copy of a vector, or of the columns of a dense matrix, for a search to start from.
class StartVectors {
 public:
  StartVectors() = default;
  explicit StartVectors(detail::DensePtr columns) : columns_(std::move(columns)) {}

  template <Expression E, class Compiler = detail::ThisCompiler>
  requires(detail::is_dense(E::kind)) StartVectors(const E& columns)
      : columns_(state_of(eval<E, Compiler>(columns))) {}

  friend const detail::DensePtr& state_of(const StartVectors& start) { return start.columns_; }

 private:
  detail::DensePtr columns_;
};

/// A pair has converged when its residual is at most rtol times its own value, or at most atol, or at the
/// level of rounding.
struct EigenOptions {
  std::optional<Which> which = {};  // The largest for eigsh and svds, and the largest magnitude for eigs.
  std::complex<double> shift = 0;   // What Which::nearest is nearest to.
  std::optional<double> rtol = {};  // 1e-8, or 1e-5 in single precision.
  double atol = 0;
  std::optional<Index> max_iterations = {};  // 3000 restarts, or steps of LOBPCG.
  Preconditioner preconditioner = {};        // For the smallest of eigsh. The default is amg().
  /// Called after each iteration, with the largest relative residual. Returning false ends in
  /// ConvergenceError.
  std::function<bool(const Progress&)> callback = {};
  StartVectors start = {};  // Such as an earlier result's vectors. For svds they are right vectors.
};

/// Column j of `vectors` belongs to values(j).
template <ScalarType Value, ScalarType T>
struct Eigenpairs {
  Vector<Value> values;
  Matrix<T> vectors;
  SolveReport report;
};

/// The matrix times column j of `right` is values(j) times column j of `left`.
template <ScalarType T>
struct SingularTriplets {
  Matrix<T> left;
  Vector<Real<T>> values;
  Matrix<T> right;
  SolveReport report;
};

namespace detail {

/// In double precision. Only singular values have `left`.
struct Spectrum {
  DensePtr values;
  DensePtr vectors;
  DensePtr left = {};
  SolveReport report = {};
};

Spectrum hermitian_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                              const EigenOptions& options);
Spectrum general_eigenpairs(DType dtype, const SystemMatrix& matrix, const SystemMatrix* mass, Index count,
                            const EigenOptions& options);
Spectrum singular_triplets(DType dtype, const SystemMatrix& matrix, Index count, const EigenOptions& options);

/// Rounds to the container's type.
void convert_into(const DensePtr& destination, const DensePtr& source);

template <class Container>
Container container_with(const DensePtr& source) {
  Container result;
  convert_into(state_of(result), source);
  return result;
}

template <class Value, class T>
Eigenpairs<Value, T> eigenpairs_from(Spectrum found) {
  return {container_with<Vector<Value>>(found.values), container_with<Matrix<T>>(found.vectors),
          std::move(found.report)};
}

}  // namespace detail

/// Of a Hermitian matrix. The values ascend, and the vectors are orthonormal.
template <Expression A, class Compiler = detail::ThisCompiler>
auto eigsh(const A& matrix, Index count, const EigenOptions& options = {}) {
  using T = detail::ArithmeticOf<A>;
  return detail::eigenpairs_from<Real<T>, T>(detail::hermitian_eigenpairs(
      detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix), nullptr, count, options));
}

/// Solves matrix * v = value * mass * v, where `mass` is positive semi-definite. adjoint(V) * mass * V is the
/// identity. For Which::nearest, `mass` may be indefinite if `matrix` is definite, as in buckling.
template <Expression K, Expression M, class Compiler = detail::ThisCompiler>
auto eigsh(const K& matrix, const M& mass, Index count, const EigenOptions& options = {}) {
  using T = detail::Common<K, M>;
  const detail::SystemMatrix right = detail::system_matrix<T, Compiler>(mass);
  return detail::eigenpairs_from<Real<T>, T>(detail::hermitian_eigenpairs(
      detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix), &right, count, options));
}

/// Of any square matrix. The value that fits `which` best comes first, and each vector has a norm of 1.
template <Expression A, class Compiler = detail::ThisCompiler>
auto eigs(const A& matrix, Index count, const EigenOptions& options = {}) {
  using T = detail::ArithmeticOf<A>;
  using Z = std::complex<Real<T>>;
  return detail::eigenpairs_from<Z, Z>(detail::general_eigenpairs(
      detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix), nullptr, count, options));
}

/// Solves matrix * v = value * mass * v. A singular `mass` needs Which::nearest.
template <Expression A, Expression M, class Compiler = detail::ThisCompiler>
auto eigs(const A& matrix, const M& mass, Index count, const EigenOptions& options = {}) {
  using T = detail::Common<A, M>;
  using Z = std::complex<Real<T>>;
  const detail::SystemMatrix right = detail::system_matrix<T, Compiler>(mass);
  return detail::eigenpairs_from<Z, Z>(detail::general_eigenpairs(
      detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix), &right, count, options));
}

/// The largest or smallest singular values, descending, with orthonormal vectors.
template <Expression A, class Compiler = detail::ThisCompiler>
SingularTriplets<detail::ArithmeticOf<A>> svds(const A& matrix, Index count,
                                               const EigenOptions& options = {}) {
  using T = detail::ArithmeticOf<A>;
  // Large means cancel in a centred matrix's products.
  using Computed =
      std::conditional_t<detail::shifts_sparse<A> && !detail::uses<detail::Op::linear_operator, A>,
                         detail::TypeFor<detail::widened(detail::dtype_of<T>)>, T>;
  detail::Spectrum found = detail::singular_triplets(
      detail::dtype_of<T>, detail::system_matrix<Computed, Compiler>(matrix), count, options);
  return {detail::container_with<Matrix<T>>(found.left),
          detail::container_with<Vector<Real<T>>>(found.values),
          detail::container_with<Matrix<T>>(found.vectors), std::move(found.report)};
}

}  // namespace lacuna
