// Eigen's sparse LU and Cholesky. Factors are computed and applied in double precision, whatever the
// matrix's.
#include <Eigen/SparseCholesky>
#include <bit>

#include "base/message.hpp"
#include "solve/eigen_lu.hpp"
#include "solve/factoriser.hpp"
#include "solve/scaling.hpp"
#include "solve/triangular.hpp"

namespace lacuna::detail {
namespace {

// Eigen's orderings and counts of fill overflow 32-bit indices unchecked, even on small matrices with one
// long row.
template <class T>
using HostMatrix = Eigen::SparseMatrix<T, Eigen::ColMajor, Index>;
template <class T>
using HostVector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

[[noreturn]] void refuse(const std::string& cause) { throw SingularError("solve: the matrix " + cause, 0); }

/// The entries that are not 0.
template <class T>
struct Entries {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> cols;
  std::vector<T> values;

  void add(Index row, Index col, T value) {
    if (value == T{}) return;
    rows.push_back(static_cast<std::int32_t>(row));
    cols.push_back(static_cast<std::int32_t>(col));
    values.push_back(value);
  }

  SparsePtr on_device(Index size) const {
    return sparse_from_triplets(
        current_device(),
        {dtype_of<T>, size, size, rows, cols, {values.data(), std::ssize(values)}, IndexBase::zero});
  }
};

/// P * R * A * C * Q = L * U. The triangles come column by column, with the diagonal first in L and last in
/// U.
template <class T>
struct Factors {
  Entries<T> lower;
  Entries<T> upper;
  Eigen::VectorX<Index> row_places;
  Eigen::VectorX<Index> col_places;
};

/// Solves with a triangle, or its adjoint, by walking its entries forwards or backwards.
template <class T>
void substitute(const Entries<T>& triangle, bool is_lower, bool is_adjoint, HostVector<T>& x) {
  const std::size_t count = triangle.values.size();
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t entry = is_lower != is_adjoint ? k : count - 1 - k;
    const Index row = is_adjoint ? triangle.cols[entry] : triangle.rows[entry];
    const Index col = is_adjoint ? triangle.rows[entry] : triangle.cols[entry];
    const T value = is_adjoint ? Eigen::numext::conj(triangle.values[entry]) : triangle.values[entry];
    x[row] = row == col ? x[row] / value : x[row] - value * x[col];
  }
}

/// Hager's estimate of the 1-norm of inverse(L * U), from a start that no structure is orthogonal to.
template <class T>
double inverse_norm(const Factors<T>& factors, Index size) {
  HostVector<T> x(size);
  for (Index i = 0; i < size; ++i) x[i] = std::sin(static_cast<double>(i) + 1) / static_cast<double>(size);
  double estimate = 0;
  for (int round = 0; round < 3; ++round) {
    substitute(factors.lower, true, false, x);
    substitute(factors.upper, false, false, x);
    if (!x.allFinite()) return HUGE_VAL;
    estimate = greater(estimate, x.template lpNorm<1>());
    for (T& element : x) element = element == T{} ? T{1} : element / std::abs(element);
    substitute(factors.upper, false, true, x);
    substitute(factors.lower, true, true, x);
    Index largest = 0;
    x.cwiseAbs().maxCoeff(&largest);
    x = HostVector<T>::Unit(size, largest);
  }
  return estimate;
}

template <class T>
HostMatrix<T> on_host(const SparsePtr& matrix) {
  const SparsePtr wide = formed(matrix, dtype_of<T>);
  const HostIndices csc = csc_indices(*wide);
  std::vector<T> values(csc.minor.size());
  read_dense(*wide->values, Layout::row_major, values.data());
  HostMatrix<T> host(wide->rows, wide->cols);
  host.reserve(std::ssize(values));
  for (Index col = 0; col < wide->cols; ++col) {
    host.startVec(col);
    for (Index entry = csc.major[col]; entry < csc.major[col + 1]; ++entry)
      host.insertBack(csc.minor[entry], col) = values[csc.sources[entry]];
  }
  host.finalize();
  return host;
}

template <class T, class Visit>
void each_entry(HostMatrix<T>& matrix, Visit visit) {
  for (Index col = 0; col < matrix.cols(); ++col) {
    for (typename HostMatrix<T>::InnerIterator entry(matrix, col); entry; ++entry)
      visit(entry.row(), col, entry.valueRef());
  }
}

struct HostScales {
  Eigen::VectorXd rows;
  Eigen::VectorXd cols;
};

/// Scales rows and then columns to a largest element near 1, or a Hermitian matrix to a diagonal near 1.
/// Rows are measured with the columns scaled by `first_cols`. Powers of two round nothing.
template <class T>
HostScales equilibrate(HostMatrix<T>& matrix, bool is_hermitian, const Eigen::VectorXd& first_cols) {
  const auto inverse = [](double size) {
    return size > 0 ? std::ldexp(1.0, lesser(-std::ilogb(size), 1000)) : 1.0;
  };
  HostScales scales{Eigen::VectorXd::Zero(matrix.rows()), Eigen::VectorXd::Zero(matrix.rows())};
  each_entry(matrix, [&](Index row, Index col, T value) {
    if (!is_hermitian || row == col)
      scales.rows[row] = greater(
          scales.rows[row], is_hermitian ? std::sqrt(std::abs(value)) : std::abs(value) * first_cols[col]);
  });
  scales.rows = scales.rows.unaryExpr(inverse);
  each_entry(matrix, [&](Index row, Index col, T value) {
    scales.cols[col] = greater(scales.cols[col], scales.rows[row] * std::abs(value));
  });
  scales.cols = scales.cols.unaryExpr(inverse);
  if (is_hermitian) scales.cols = scales.rows;
  each_entry(matrix,
             [&](Index row, Index col, T& value) { value = value * scales.rows[row] * scales.cols[col]; });
  return scales;
}

/// Eigen keeps a supernode's part of U with L, in ascending order of rows.
template <class T>
Factors<T> lu_of(HostMatrix<T>& matrix) {
  Eigen::SparseLU<HostMatrix<T>> lu(matrix);
  if (lu.info() != Eigen::Success) {
    if (lu.lastErrorMessage().find("SINGULAR") == std::string::npos)
      fail<OutOfMemory>("lu: the host has no room for the factors");
    refuse("is singular: LU met a pivot of 0");
  }
  Factors<T> factors{{}, {}, lu.rowsPermutation().indices(), lu.colsPermutation().indices()};
  const auto stores = lu.matrixU();
  using Supernodes = typename std::remove_cvref_t<decltype(stores.m_mapL)>::InnerIterator;
  using Rest = typename std::remove_cvref_t<decltype(stores.m_mapU)>::InnerIterator;
  for (Index col = 0; col < matrix.cols(); ++col) {
    factors.lower.add(col, col, 1);
    for (Rest entry(stores.m_mapU, col); entry; ++entry) factors.upper.add(entry.index(), col, entry.value());
    for (Supernodes entry(stores.m_mapL, col); entry; ++entry)
      (entry.row() > col ? factors.lower : factors.upper).add(entry.row(), col, entry.value());
  }
  return factors;
}

template <class T>
Factors<T> cholesky_of(HostMatrix<T>& matrix) {
  const Eigen::SimplicialLLT<HostMatrix<T>> cholesky(matrix);
  if (cholesky.info() != Eigen::Success)
    refuse("isn't positive definite, as cholesky() needs; try lu() or minres()");
  Factors<T> factors{{}, {}, cholesky.permutationP().indices(), cholesky.permutationP().indices()};
  HostMatrix<T> lower = cholesky.matrixL().nestedExpression();
  HostMatrix<T> upper = lower.adjoint();
  each_entry(lower, [&](Index row, Index col, T value) { factors.lower.add(row, col, value); });
  each_entry(upper, [&](Index row, Index col, T value) { factors.upper.add(row, col, value); });
  return factors;
}

/// The factors of the matrix in one scaling.
template <class T>
struct Attempt {
  HostScales scales;
  Factors<T> factors;
  double condition = HUGE_VAL;
};

template <class T>
Attempt<T> attempt(HostMatrix<T> host, bool is_cholesky, const Eigen::VectorXd& first_cols) {
  Attempt<T> made{equilibrate(host, is_cholesky, first_cols), is_cholesky ? cholesky_of(host) : lu_of(host)};
  Eigen::VectorXd col_sums = Eigen::VectorXd::Zero(host.cols());
  each_entry(host, [&](Index /*row*/, Index col, T value) { col_sums[col] += std::abs(value); });
  made.condition = col_sums.maxCoeff() * inverse_norm(made.factors, host.cols());
  return made;
}

/// Scaling by largest entries is misled by uneven columns. If it does badly, the balanced scaling is tried
/// too. A small condition number in any scaling proves that the matrix isn't singular.
template <class T>
Attempt<T> best_attempt(const SparsePtr& matrix, const HostMatrix<T>& host, bool is_cholesky) {
  constexpr double good_enough = 1e6;
  const Eigen::VectorXd ones = Eigen::VectorXd::Ones(host.cols());
  if (is_cholesky || !has_uneven_columns(matrix)) return attempt(host, is_cholesky, ones);
  Attempt<T> plain;
  try {
    plain = attempt(host, false, ones);
  } catch (const SingularError&) {
    plain.condition = HUGE_VAL;
  }
  if (plain.condition < good_enough) return plain;
  Eigen::VectorXd cols(host.cols());
  read_dense(*balancing_scales(matrix).cols.state(), Layout::row_major, cols.data());
  try {
    Attempt<T> balanced = attempt(host, false, cols);
    return balanced.condition < plain.condition ? std::move(balanced) : std::move(plain);
  } catch (const SingularError&) {
    if (!std::isfinite(plain.condition)) throw;
    return plain;
  }
}

/// How far the entries may be from what was meant. Floats that all end in eight zero bits, as small integers
/// do, weren't rounded, so only the factorisation's own precision limits them.
template <class T>
double precision_of(DType dtype, const HostMatrix<T>& host) {
  const auto is_short = [](double part) {
    return (std::bit_cast<std::uint32_t>(static_cast<float>(part)) & 0xffU) == 0;
  };
  const bool is_exact = std::all_of(host.valuePtr(), host.valuePtr() + host.nonZeros(), [&](T value) {
    return is_short(std::real(value)) && is_short(std::imag(value));
  });
  return epsilon_of(is_exact ? DType::f64 : dtype);
}

template <class T>
OperatorPtr factor(const SparsePtr& matrix, bool is_cholesky) {
  const Index size = matrix->rows;
  const HostMatrix<T> host = on_host<T>(matrix);
  const auto [scales, factors, condition] = best_attempt(matrix, host, is_cholesky);
  if (!(condition * precision_of(matrix->dtype(), host) < 1))
    refuse(
        text("is singular to working precision: after scaling, its condition number is about ", condition));

  Entries<T> before;
  Entries<T> after;
  for (Index i = 0; i < size; ++i) {
    before.add(factors.row_places[i], i, scales.rows[i]);
    after.add(i, factors.col_places[i], scales.cols[i]);
  }
  return composed_operator({before.on_device(size), triangular_inverse(factors.lower.on_device(size)),
                            triangular_inverse(factors.upper.on_device(size)), after.on_device(size)},
                           size,
                           text("Eigen factored it on the host, in double precision, into ",
                                factors.lower.values.size() + factors.upper.values.size(), " entries"));
}

OperatorPtr factor_any(const SparsePtr& matrix, bool is_cholesky) {
  if (matrix->rows == 0) return matrix_operator(matrix, "It is empty");
  // One core would take hours for this many. Even a full matrix with fewer rows needs less.
  constexpr double most_operations = 1e13;
  constexpr Index always_affordable_rows = 30'000;
  try {
    const FactorCost cost = factor_cost(matrix, matrix->rows > always_affordable_rows ? most_operations : 0);
    // Eigen's LU takes long to find this out, and its workspace is sized for at least an entry a column.
    if (cost.is_structurally_singular)
      refuse("is singular whatever its non-zero values: some rows share too few columns");
    if (cost.operations > most_operations)
      fail<OutOfMemory>("solve: the factors of these ", matrix->rows, " rows would fill in, and take over ",
                        most_operations, " operations on the host; iterate instead");
    return is_complex(matrix->dtype()) ? factor<std::complex<double>>(matrix, is_cholesky)
                                       : factor<double>(matrix, is_cholesky);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("solve: the host has no room to factor ", matrix->rows, " rows; iterate instead");
  }
}

OperatorPtr host_lu(const SparsePtr& matrix) { return factor_any(matrix, false); }

OperatorPtr host_cholesky(const SparsePtr& matrix) {
  if (!is_hermitian(matrix))
    fail<Error>("cholesky: the matrix isn't symmetric or Hermitian; pass both triangles, or use lu()");
  return factor_any(matrix, true);
}

/// Eigen orders the scaled matrix's non-zero entries as it factors, so the analysis only checks the size.
template <OperatorPtr (*Factor)(const SparsePtr&)>
class HostFactoriser final : public Factoriser {
 public:
  static std::unique_ptr<Factoriser> make() { return std::make_unique<HostFactoriser>(); }

  void analyse(const Pattern& pattern) override {
    if (pattern.csr.nnz > largest_dimension)
      fail<ShapeError>("solve: ", pattern.csr.nnz, " entries are too many to factor; iterate instead");
  }
  OperatorPtr factor(const SparsePtr& matrix) override { return Factor(matrix); }
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::lu() {
  return Method({.name = "LU", .make_factoriser = detail::HostFactoriser<detail::host_lu>::make});
}

lacuna::Method lacuna::cholesky() {
  return Method({.name = "Cholesky", .make_factoriser = detail::HostFactoriser<detail::host_cholesky>::make});
}
