// Eigen's dense LU and Cholesky.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "base/watcher.hpp"
#include "solve/direct/factoriser.hpp"
#include "solve/direct/host/host_factors.hpp"

namespace lacuna::detail {
namespace {

/// The decomposition overwrites the matrix.
template <class T, template <class> class Decomposition>
class DenseOnHost final : public HostFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  explicit DenseOnHost(Block entries) : values(std::move(entries)), decomposition(values) {
    this->description = "Eigen factored it on the host, in double precision, as a dense matrix";
  }

  double log_determinant() override { return (is_lu ? 1 : 2) * values.diagonal().array().abs().log().sum(); }

  Block values;
  Decomposition<Eigen::Ref<Block>> decomposition;

 private:
  static constexpr bool is_lu = requires(Decomposition<Eigen::Ref<Block>> lu) { lu.permutationP(); };

  void solve_in_place(Block& x, bool is_adjoint) override {
    const Block b = x;
    if constexpr (is_lu) {
      if (is_adjoint) return void(x = decomposition.adjoint().solve(b));
    }
    x = decomposition.solve(b);
  }
};

template <class Matrix>
using DenseCholesky = Eigen::LLT<Matrix>;
template <class Matrix>
using DenseLu = Eigen::PartialPivLU<Matrix>;

FactorsPtr host_dense_factors(const FactorJob& job) {
  const bool is_definite = job.symmetry == Symmetry::definite;
  return with_scalar_of(job, [&]<class T>(T) {
    Eigen::MatrixX<T> copy(job.matrix->rows, job.matrix->cols);
    read_dense(*dense_copy(job.matrix), Layout::col_major, copy.data());
    return Watcher::result_of([entries = std::move(copy), is_definite]() mutable -> FactorsPtr {
      if (is_definite) {
        auto factors = std::make_unique<DenseOnHost<T, DenseCholesky>>(std::move(entries));
        return factors->decomposition.info() == Eigen::Success ? std::move(factors) : nullptr;
      }
      auto factors = std::make_unique<DenseOnHost<T, DenseLu>>(std::move(entries));
      return (factors->values.diagonal().array() != T{}).all() ? std::move(factors) : nullptr;
    });
  });
}

constexpr std::array host_dense_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                         FactorVariant{Pivoting::partial, Symmetry::none}};

}  // namespace

constinit const Factoriser host_dense_factoriser{
    .factor = host_dense_factors,
    .is_on_host = true,
    .is_dense = true,
    .variants = host_dense_variants,
    .costs = {.operations_per_second = 3e9},  // On one core.
};

}  // namespace lacuna::detail
