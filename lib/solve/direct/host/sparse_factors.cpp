// Eigen's sparse LU, LDLT and Cholesky, in the order of the pattern's analysis.
#include <Eigen/SparseCholesky>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/host/eigen_factors.hpp"
#include "solve/direct/host/eigen_lu.hpp"

namespace lacuna::detail {
namespace {

// Eigen's orderings and counts of fill overflow 32-bit indices unchecked, even on small matrices with one
// long row.
template <class T>
using HostSparse = Eigen::SparseMatrix<T, Eigen::ColMajor, Index>;

/// For each row or column, where it goes.
using Places = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index>;

/// Unlike Eigen's NaturalOrdering it is spelled out, so that Eigen can refine it.
struct GivenOrder {
  template <class Matrix>
  void operator()(const Matrix& matrix, Places& places) const {
    places.setIdentity(matrix.cols());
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

  /// Without places, it takes the largest pivot of each column, in an order that bounds the fill for that.
  /// The matrix is overwritten.
  bool factor(HostSparse<T>& matrix, const Places* places) {
    // UMFPACK's default for its symmetric strategy.
    constexpr double least_diagonal_share = 1e-3;
    if (places != nullptr) {
      rows_ = cols_ = *places;
      lu_.isSymmetric(true);
      lu_.setPivotThreshold(least_diagonal_share);
    } else {
      matrix.prune(T{}, 0);
      rows_.setIdentity(matrix.rows());
      Eigen::COLAMDOrdering<Index>()(matrix, cols_);
    }
    matrix = rows_ * HostSparse<T>(matrix * Places(cols_.inverse()));
    lu_.compute(matrix);
    if (lu_.info() != Eigen::Success) {
      if (lu_.lastErrorMessage().find("SINGULAR") == std::string::npos) throw std::bad_alloc();
      return false;
    }
    this->description = host_description(lu_.nnzL() + lu_.nnzU(),
                                         places != nullptr ? "threshold pivoting" : "partial pivoting");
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

  Places rows_;
  Places cols_;
  Eigen::SparseLU<HostSparse<T>, GivenOrder> lu_;
};

/// Cholesky is LDLT whose pivots are all positive.
template <class T>
class LdltOnHost final : public EigenFactors<T> {
 public:
  using Block = Eigen::MatrixX<T>;

  bool factor(const HostSparse<T>& matrix, const Places& places, bool must_be_definite) {
    places_ = places;
    HostSparse<T> upper(matrix.rows(), matrix.cols());
    upper.template selfadjointView<Eigen::Upper>() =
        matrix.template selfadjointView<Eigen::Lower>().twistedBy(places);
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
    const Block x = ldlt_.solve(Block(places_ * b));
    return places_.transpose() * x;
  }

  Places places_;
  Eigen::SimplicialLDLT<HostSparse<T>, Eigen::Upper, Eigen::NaturalOrdering<Index>> ldlt_;
};

Places planned_places(const SparsePtr& matrix) {
  // The plan may be for earlier values, whose diagonal had zeros.
  auto order = analysis_of(matrix)->plan.order;
  if (!order) order = plan_elimination(matrix).order;
  Places places(matrix->rows);
  for (Index step = 0; step < matrix->rows; ++step) places.indices()[order.value().steps[step]] = step;
  return places;
}

}  // namespace

FactorsPtr host_factors(const FactorJob& job) {
  const bool is_planned = job.pivoting == Pivoting::diagonal;
  const Symmetry symmetry = job.symmetry;
  Places planned = is_planned ? planned_places(job.matrix) : Places();
  return with_scalar_of(job, [&]<class T>(T) {
    return Watcher::result_of([matrix = on_host<T>(*job.matrix), places = std::move(planned), is_planned,
                               symmetry]() mutable -> FactorsPtr {
      if (symmetry == Symmetry::hermitian || symmetry == Symmetry::definite) {
        auto factors = std::make_unique<LdltOnHost<T>>();
        return factors->factor(matrix, places, symmetry == Symmetry::definite) ? std::move(factors) : nullptr;
      }
      auto factors = std::make_unique<LuOnHost<T>>();
      return factors->factor(matrix, is_planned ? &places : nullptr) ? std::move(factors) : nullptr;
    });
  });
}

}  // namespace lacuna::detail
