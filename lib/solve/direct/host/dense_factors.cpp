// LAPACK's dense LU and Cholesky. They run on one thread, since more would change the bits.
#include "backend/cpu/lapack.hpp"
#include "base/watcher.hpp"
#include "device/threads.hpp"
#include "solve/direct/factoriser.hpp"
#include "solve/direct/host/host_factors.hpp"

namespace lacuna::detail {
namespace {

template <class T>
class DenseOnHost final : public HostFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  DenseOnHost(Block entries, bool is_definite)
      : values_(std::move(entries)),
        size_(static_cast<int>(values_.rows())),
        is_definite_(is_definite),
        swaps_(size_) {
    this->description = "LAPACK factored it on the host, in double precision, as a dense matrix";
  }

  /// False if a pivot is 0, or if Cholesky's isn't positive.
  bool factor() {
    const OneThread alone;
    int status = 0;
    if (is_definite_) {
      (is_real ? dpotrf_ : zpotrf_)("L", &size_, values_.data(), &size_, &status, 1);
    } else {
      (is_real ? dgetrf_ : zgetrf_)(&size_, &size_, values_.data(), &size_, swaps_.data(), &status);
    }
    require_accepted(status);
    return status == 0;
  }

  double log_determinant() override {
    return (is_definite_ ? 2 : 1) * values_.diagonal().array().abs().log().sum();
  }

 private:
  static constexpr bool is_real = std::same_as<T, double>;

  static void require_accepted(int status) {
    if (status < 0) fail<Error>("solve: LAPACK refused its argument ", -status);
  }

  void solve_in_place(Block& x, bool is_adjoint) override {
    const OneThread alone;
    const int columns = static_cast<int>(x.cols());
    int status = 0;
    if (is_definite_) {
      (is_real ? dpotrs_ : zpotrs_)("L", &size_, &columns, values_.data(), &size_, x.data(), &size_, &status,
                                    1);
    } else {
      (is_real ? dgetrs_ : zgetrs_)(is_adjoint ? "C" : "N", &size_, &columns, values_.data(), &size_,
                                    swaps_.data(), x.data(), &size_, &status, 1);
    }
    require_accepted(status);
  }

  Block values_;  // The factors overwrite the matrix.
  int size_;
  bool is_definite_;
  std::vector<int> swaps_;
};

FactorsPtr host_dense_factors(const FactorJob& job) {
  const bool is_definite = job.symmetry == Symmetry::definite;
  return with_scalar_of(job, [&]<class T>(T) {
    Eigen::MatrixX<T> copy(job.matrix->rows, job.matrix->cols);
    read_dense(*dense_copy(job.matrix), Layout::col_major, copy.data());
    return Watcher::result_of([entries = std::move(copy), is_definite]() mutable -> FactorsPtr {
      auto factors = std::make_unique<DenseOnHost<T>>(std::move(entries), is_definite);
      return factors->factor() ? std::move(factors) : nullptr;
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
    .costs = {.operations_per_second = 1e10},  // For 2,000 rows, on one Zen 5 core.
};

}  // namespace lacuna::detail
