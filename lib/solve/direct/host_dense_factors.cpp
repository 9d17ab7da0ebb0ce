// Eigen's dense LU and Cholesky.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "solve/direct/eigen_factors.hpp"

namespace lacuna::detail {
namespace {

/// The decomposition overwrites the matrix.
template <class T, template <class> class Decomposition>
class DenseOnHost final : public EigenFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  explicit DenseOnHost(const SparsePtr& matrix) : values(entries_of(matrix)), decomposition(values) {
    this->description = "Eigen factored it on the host, in double precision, as a dense matrix";
  }

  double log_determinant() override { return (is_lu ? 1 : 2) * values.diagonal().array().abs().log().sum(); }

  Block values;
  Decomposition<Eigen::Ref<Block>> decomposition;

 private:
  static constexpr bool is_lu = requires(Decomposition<Eigen::Ref<Block>> lu) { lu.permutationP(); };

  static Block entries_of(const SparsePtr& matrix) {
    Block entries(matrix->rows, matrix->cols);
    read_dense(*dense_copy(matrix), Layout::col_major, entries.data());
    return entries;
  }

  Block solved(const Block& b, bool is_adjoint) override {
    if constexpr (is_lu) {
      if (is_adjoint) return decomposition.adjoint().solve(b);
    }
    return decomposition.solve(b);
  }
};

template <class Matrix>
using DenseCholesky = Eigen::LLT<Matrix>;
template <class Matrix>
using DenseLu = Eigen::PartialPivLU<Matrix>;

}  // namespace

FactorsPtr host_dense_factors(const FactorJob& job) {
  return with_scalar_of(job, [&]<class T>(T) -> FactorsPtr {
    if (job.symmetry == Symmetry::definite) {
      auto factors = std::make_unique<DenseOnHost<T, DenseCholesky>>(job.matrix);
      return factors->decomposition.info() == Eigen::Success ? std::move(factors) : nullptr;
    }
    auto factors = std::make_unique<DenseOnHost<T, DenseLu>>(job.matrix);
    return (factors->values.diagonal().array() != T{}).all() ? std::move(factors) : nullptr;
  });
}

}  // namespace lacuna::detail
