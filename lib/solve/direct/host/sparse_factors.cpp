// Eigen's sparse LU, LDLT and Cholesky, in the order of the pattern's analysis.
#include <Eigen/SparseCholesky>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/factoriser.hpp"
#include "solve/direct/host/eigen_factors.hpp"
#include "solve/direct/host/eigen_lu.hpp"

namespace lacuna::detail {
namespace {

// Eigen's orderings and counts of fill overflow 32-bit indices unchecked, even on small matrices with one
// long row.
template <class T>
using HostSparse = Eigen::SparseMatrix<T, Eigen::ColMajor, Index>;

/// The new position of each row or column.
using HostPermutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index>;

/// The identity. Eigen's NaturalOrdering gives an empty permutation, which SparseLU wouldn't postorder.
struct GivenOrder {
  template <class Matrix>
  void operator()(const Matrix& matrix, HostPermutation& order) const {
    order.setIdentity(matrix.cols());
  }
};

template <class T>
HostSparse<T> on_host(const SparseState& matrix) {
  const HostIndices csr = csr_indices(matrix);
  std::vector<T> values(csr.minor.size());
  read_dense(*matrix.values, Layout::row_major, values.data());
  return Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor, Index>>(
      matrix.rows, matrix.cols, std::ssize(values), csr.major.data(), csr.minor.data(), values.data());
}

std::string host_description(Index entries, const char* pivots) {
  return text("Eigen factored it on the host, in double precision, into ", entries, " entries, with ",
              pivots);
}

template <class T>
class LuOnHost final : public EigenFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  /// With an order it uses threshold pivoting, and without one partial pivoting in COLAMD's order.
  /// The matrix is overwritten.
  bool factor(HostSparse<T>& matrix, const HostPermutation* order) {
    // UMFPACK's default for its symmetric strategy.
    constexpr double pivot_threshold = 1e-3;
    if (order != nullptr) {
      rows_ = cols_ = *order;
      lu_.isSymmetric(true);
      lu_.setPivotThreshold(pivot_threshold);
    } else {
      matrix.prune(T{}, 0);
      rows_.setIdentity(matrix.rows());
      Eigen::COLAMDOrdering<Index>()(matrix, cols_);
    }
    matrix = rows_ * HostSparse<T>(matrix * HostPermutation(cols_.inverse()));
    lu_.compute(matrix);
    // A lack of memory throws std::bad_alloc (see eigen_lu.hpp), so this status always means a pivot of 0.
    if (lu_.info() != Eigen::Success) return false;
    this->description = host_description(lu_.nnzL() + lu_.nnzU(),
                                         order != nullptr ? "threshold pivoting" : "partial pivoting");
    return true;
  }

  double log_determinant() override { return std::real(lu_.logAbsDeterminant()); }

 private:
  Block solved(const Block& b, bool is_adjoint) override {
    const Block right = (is_adjoint ? cols_ : rows_) * b;
    Block x(b.rows(), b.cols());
    // solve() on this view fails an assertion in Eigen 3.4.0.
    is_adjoint ? lu_.adjoint()._solve_impl(right, x) : lu_._solve_impl(right, x);
    return (is_adjoint ? rows_ : cols_).transpose() * x;
  }

  HostPermutation rows_;
  HostPermutation cols_;
  Eigen::SparseLU<HostSparse<T>, GivenOrder> lu_;
};

/// Cholesky is LDLT whose pivots are all positive.
template <class T>
class LdltOnHost final : public EigenFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  bool factor(const HostSparse<T>& matrix, const HostPermutation& order, bool must_be_definite) {
    order_ = order;
    HostSparse<T> upper(matrix.rows(), matrix.cols());
    upper.template selfadjointView<Eigen::Upper>() =
        matrix.template selfadjointView<Eigen::Lower>().twistedBy(order);
    ldlt_.compute(upper);
    if (ldlt_.info() != Eigen::Success || (must_be_definite && !(ldlt_.vectorD().real().array() > 0).all()))
      return false;
    this->description = host_description(ldlt_.matrixL().nestedExpression().nonZeros() + matrix.rows(),
                                         "pivots on the diagonal");
    return true;
  }

  double log_determinant() override { return ldlt_.vectorD().array().abs().log().sum(); }

 private:
  Block solved(const Block& b, bool /*is_adjoint*/) override {
    const Block x = ldlt_.solve(Block(order_ * b));
    return order_.transpose() * x;
  }

  HostPermutation order_;
  Eigen::SimplicialLDLT<HostSparse<T>, Eigen::Upper, Eigen::NaturalOrdering<Index>> ldlt_;
};

HostPermutation planned_permutation(const SparsePtr& matrix) {
  // The plan may be for earlier values, whose diagonal had zeros.
  auto order = analysis_of(matrix)->plan.order;
  if (!order) order = plan_elimination(matrix).order;
  HostPermutation positions(matrix->rows);
  for (Index step = 0; step < matrix->rows; ++step) positions.indices()[order.value().steps[step]] = step;
  return positions;
}

FactorsPtr host_sparse_factors(const FactorJob& job) {
  const bool is_planned = job.pivoting != Pivoting::partial;
  const Symmetry symmetry = job.symmetry;
  HostPermutation planned = is_planned ? planned_permutation(job.matrix) : HostPermutation();
  return with_scalar_of(job, [&]<class T>(T) {
    return Watcher::result_of([matrix = on_host<T>(*job.matrix), order = std::move(planned), is_planned,
                               symmetry]() mutable -> FactorsPtr {
      if (symmetry == Symmetry::hermitian || symmetry == Symmetry::definite) {
        auto factors = std::make_unique<LdltOnHost<T>>();
        return factors->factor(matrix, order, symmetry == Symmetry::definite) ? std::move(factors) : nullptr;
      }
      auto factors = std::make_unique<LuOnHost<T>>();
      return factors->factor(matrix, is_planned ? &order : nullptr) ? std::move(factors) : nullptr;
    });
  });
}

constexpr std::array host_sparse_variants{FactorVariant{Pivoting::diagonal, Symmetry::definite},
                                          FactorVariant{Pivoting::diagonal, Symmetry::hermitian},
                                          FactorVariant{Pivoting::threshold, Symmetry::none},
                                          FactorVariant{Pivoting::partial, Symmetry::none}};

}  // namespace

constinit const Factoriser host_sparse_factoriser{
    .factor = host_sparse_factors,
    .is_on_host = true,
    .is_dense = false,
    .variants = host_sparse_variants,
    // The speeds are one core's, on which the most operations take hours. The slowdown was measured on a
    // cube.
    .costs = {.operations_per_second = 1.5e9,
              .seconds_per_entry = 3e-7,
              .solve_seconds_per_entry = 6e-9,
              .slowdown_without_order = 8,
              .index_bytes = sizeof(Index),
              .most_operations = 1e13},
    // Eigen's workspace needs an entry in each column.
    .needs_structural_rank = true,
    // Uneven columns push the pivots off the diagonal: a grid of 150^2 then took 100 times as long.
    .needs_balanced_columns = true,
};

}  // namespace lacuna::detail
