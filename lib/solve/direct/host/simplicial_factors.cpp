// KLU's LU and Eigen's Cholesky work a column at a time. That is the fastest way if the columns are short, as
// a circuit's are: MUMPS spends 3 us on each row of add32, and 0.5 us in each solve, which is 7 and 40 times
// as long.
#include <klu.h>

#include <Eigen/SparseCholesky>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/direct/factoriser.hpp"
#include "solve/direct/host/host_factors.hpp"

namespace lacuna::detail {
namespace {

/// It takes the rows for columns, so it has the factors of the transpose.
template <class T>
class KluFactors final : public HostFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  KluFactors() { klu_l_defaults(&common_); }
  KluFactors(const KluFactors&) = delete;
  KluFactors& operator=(const KluFactors&) = delete;
  ~KluFactors() override {
    (is_real ? klu_l_free_numeric : klu_zl_free_numeric)(&numeric_, &common_);
    klu_l_free_symbolic(&symbolic_, &common_);
  }

  bool factor(HostIndices& csr, std::vector<T>& values, std::vector<Index>& pivot_rows,
              std::vector<Index>& pivot_cols) {
    const Index size = std::ssize(csr.major) - 1;
    if (pivot_rows.empty()) return false;
    common_.scale = -1;  // The matrix is scaled already, and valid.
    symbolic_ = klu_l_analyze_given(size, csr.major.data(), csr.minor.data(), pivot_cols.data(),
                                    pivot_rows.data(), &common_);
    require_success();
    numeric_ = (is_real ? klu_l_factor : klu_zl_factor)(
        csr.major.data(), csr.minor.data(), reinterpret_cast<double*>(values.data()), symbolic_, &common_);
    if (common_.status == KLU_SINGULAR) return false;
    require_success();
    this->description =
        host_description("KLU", numeric_->lnz + numeric_->unz + numeric_->nzoff - size, Pivoting::threshold);
    return true;
  }

  double log_determinant() override {
    return Eigen::Map<const Eigen::ArrayX<T>>(static_cast<const T*>(numeric_->Udiag), numeric_->n)
        .abs()
        .log()
        .sum();
  }

 private:
  static constexpr bool is_real = std::same_as<T, double>;

  void require_success() const {
    if (common_.status == KLU_OUT_OF_MEMORY || common_.status == KLU_TOO_LARGE) throw std::bad_alloc();
    if (common_.status < 0) fail<Error>("solve: KLU failed with status ", common_.status);
  }

  void solve_in_place(Block& x, bool is_adjoint) override {
    auto* const data = reinterpret_cast<double*>(x.data());
    if constexpr (is_real) {
      (is_adjoint ? klu_l_solve : klu_l_tsolve)(symbolic_, numeric_, x.rows(), x.cols(), data, &common_);
    } else if (is_adjoint) {
      x = x.conjugate();
      klu_zl_solve(symbolic_, numeric_, x.rows(), x.cols(), data, &common_);
      x = x.conjugate();
    } else {
      klu_zl_tsolve(symbolic_, numeric_, x.rows(), x.cols(), data, 0, &common_);
    }
    require_success();
  }

  klu_l_common common_{};
  klu_l_symbolic* symbolic_ = nullptr;
  klu_l_numeric* numeric_ = nullptr;
};

/// Cholesky is LDLT whose pivots are all positive.
template <class T>
class SimplicialLdlt final : public HostFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  bool factor(const HostIndices& csr, const std::vector<T>& values, const std::vector<Index>& steps,
              bool must_be_definite) {
    const Index size = std::ssize(steps);
    order_.resize(size);
    for (Index step = 0; step < size; ++step) order_.indices()[steps[step]] = step;
    const HostSparse matrix = Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor, Index>>(
        size, size, std::ssize(values), csr.major.data(), csr.minor.data(), values.data());
    HostSparse upper(size, size);
    upper.template selfadjointView<Eigen::Upper>() =
        matrix.template selfadjointView<Eigen::Lower>().twistedBy(order_);
    ldlt_.compute(upper);
    if (ldlt_.info() != Eigen::Success || (must_be_definite && !(ldlt_.vectorD().real().array() > 0).all()))
      return false;
    this->description =
        host_description("Eigen", ldlt_.matrixL().nestedExpression().nonZeros() + size, Pivoting::diagonal);
    return true;
  }

  double log_determinant() override { return ldlt_.vectorD().array().abs().log().sum(); }
  Index negative_pivots() override { return (ldlt_.vectorD().real().array() < 0).count(); }

 private:
  // Eigen's count of the fill overflows 32-bit indices unchecked.
  using HostSparse = Eigen::SparseMatrix<T, Eigen::ColMajor, Index>;

  void solve_in_place(Block& x, bool /*is_adjoint*/) override {
    const Block solved = ldlt_.solve(Block(order_ * x));
    x = order_.transpose() * solved;
  }

  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index> order_;  // The step of each unknown.
  Eigen::SimplicialLDLT<HostSparse, Eigen::Upper, Eigen::NaturalOrdering<Index>> ldlt_;
};

FactorsPtr simplicial_factors(const FactorJob& job) {
  const auto analysis = analysis_of(job.matrix);
  std::vector<Index> rows = analysis->plan.pivot_rows;
  std::vector<Index> cols = analysis->plan.pivot_cols;
  if (job.pivoting != Pivoting::matched) {
    const ordering::Vertices steps = planned_steps(job.matrix);
    cols = rows = {steps.begin(), steps.end()};
  }
  // A matching's order takes no account of stored zeros, which would fill it in.
  const SparsePtr matrix = job.pivoting == Pivoting::matched ? formed(prune(job.matrix)) : job.matrix;
  return with_scalar_of(job, [&]<class T>(T) {
    return Watcher::result_of([csr = csr_indices(*matrix), values = values_on_host<T>(*matrix),
                               rows = std::move(rows), cols = std::move(cols),
                               symmetry = job.symmetry]() mutable -> FactorsPtr {
      if (symmetry != Symmetry::none) {
        auto factors = std::make_unique<SimplicialLdlt<T>>();
        return factors->factor(csr, values, rows, symmetry == Symmetry::definite) ? std::move(factors)
                                                                                  : nullptr;
      }
      auto factors = std::make_unique<KluFactors<T>>();
      return factors->factor(csr, values, rows, cols) ? std::move(factors) : nullptr;
    });
  });
}

constexpr std::array simplicial_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                         FactorVariant{Pivoting::diagonal, Symmetry::hermitian},
                                         FactorVariant{Pivoting::threshold, Symmetry::none},
                                         FactorVariant{Pivoting::matched, Symmetry::none}};

}  // namespace

constinit const Factoriser simplicial_factoriser{
    .factor = simplicial_factors,
    .is_on_host = true,
    .is_dense = false,
    .variants = simplicial_variants,
    // sherman5 has 1300 operations for each row, and takes as long as with MUMPS, whose solves are slower.
    .costs = {.operations_per_second = 1e9,
              .seconds_per_entry = 2e-7,
              .solve_seconds_per_entry = 6e-9,
              .index_bytes = sizeof(Index),
              .most_operations_per_row = 3000},
    .needs_balanced_columns = true,
};

}  // namespace lacuna::detail
