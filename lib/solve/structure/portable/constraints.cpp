#include "solve/structure/constraints.hpp"

#include "solve/structure/sample.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

/// Two unknowns are opposed if a(i, j) * a(j, i) over a(i, i) * a(j, j) is negative or above 1. No scaling
/// changes that, and no definite Hermitian matrix has such a pair.
struct Opposition {
  CsrView csr;
  WideValues values;

  explicit Opposition(const SparseState& matrix) : csr(matrix.pattern->csr), values(*matrix.values) {}

  LACUNA_INLINE Complex<double> at(Index row, Index col) const {
    const Index entry = csr.find(row, col);
    return entry < 0 ? Complex<double>{} : values[entry];
  }

  LACUNA_INLINE bool operator()(Index row, Index entry) const {
    const Index col = csr.columns[entry];
    const double ratio = (values[entry] / at(row, row) * (at(col, row) / at(col, col))).re;
    return col != row && (ratio < -1e-12 || ratio > 1.01);
  }
};

bool has_opposed_unknowns(const LinearSystem& system) {
  constexpr Index most_entries = 64;
  const Opposition is_opposed(*system.diagonal_block());
  const Votes votes = votes_of_rows(system.rows(), [=] LACUNA_HD(Index row) {
    const CsrView& csr = is_opposed.csr;
    const Index step = 1 + csr.length(row) / most_entries;
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; entry += step) {
      if (is_opposed(row, entry)) return 1;
    }
    return 0;
  });
  return system.inner()->holds_anywhere(votes[1] > 0);
}

SparsePtr graph_of_opposed(const SparseState& matrix) {
  const Opposition is_opposed(matrix);
  const AnyVector marks = unset_doubles(is_opposed.csr.nnz);
  double* out = doubles_of(marks);
  for_each_entry(current_device(), is_opposed.csr,
                 [=] LACUNA_HD(Index row, Index entry) { out[entry] = is_opposed(row, entry) ? 1 : 0; });
  return make_sparse(matrix.pattern, marks.state());
}

/// In a saddle point the graph of opposed unknowns has two sides, and the constraints are the smaller one. So
/// they have more neighbours in it on average, and a walk that changes sides in each step brings that out.
std::optional<AnyVector> smaller_side(const LinearSystem& system) {
  constexpr int steps = 12;
  const InnerProduct& inner = *system.inner();
  const Subdomain domain = system.subdomain(false);
  const SparsePtr graph = graph_of_opposed(*domain.matrix);
  const auto over_neighbours = [&](const AnyVector& own) {
    return elements_of(vector_of(graph * domain.with_ghosts(own), graph->rows), 0, system.rows());
  };
  AnyVector side = unset_doubles(system.rows()) = 1;
  const AnyVector degrees = over_neighbours(side);
  const AnyVector shares = vector_of(where(degrees, 1.0 / degrees, 0), system.rows());
  side = shares;
  for (int step = 0; step < steps; ++step) side = side - hadamard(shares, over_neighbours(side));
  side = where(side < 0.0, 1.0, 0.0);
  // Central differences of a flow have two sides of one size, and an indefinite wave equation none.
  const double across = inner.reduced(ReduceOp::sum, hadamard(1.0 - side, over_neighbours(side)));
  if (inner.reduced(ReduceOp::sum, side) > 0.45 * inner.reduced(ReduceOp::sum, sign(degrees)) ||
      2 * across < 0.95 * inner.reduced(ReduceOp::sum, degrees))
    return std::nullopt;
  return side;
}

}  // namespace

std::optional<AnyVector> find_constraints(const LinearSystem& system, bool is_hermitian) {
  const InnerProduct& inner = *system.inner();
  const auto count = [&](const AnyExpression& holds) {
    return inner.reduced(ReduceOp::sum, where(holds, 1.0, 0.0));
  };
  const bool has_zeros = inner.holds_anywhere(first_bad_pivot(*system.diagonal_block()) >= 0);
  if (!has_zeros && !has_opposed_unknowns(system)) return std::nullopt;
  const AnyVector pivots = vector_of(diagonal(system.diagonal_block()), system.rows());
  const double majority = !is_hermitian ? 0 : count(real(pivots) > 0.0) >= count(real(pivots) < 0.0) ? 1 : -1;
  const AnyExpression is_constraint = is_hermitian ? majority * real(pivots) <= 0.0 : abs(pivots) <= 0.0;
  std::optional<AnyVector> mask = count(is_constraint) > 0
                                      ? unset_doubles(system.rows()) = where(is_constraint, 1.0, 0.0)
                                      : smaller_side(system);
  if (!mask || count(*mask) == 0 || 2 * count(*mask) > static_cast<double>(system.total_rows()))
    return std::nullopt;
  return mask;
}

AnyVector diagonal_updates(const LinearSystem& system, const AnyVector& rows, const AnyVector& cols) {
  constexpr int lanes = 8;
  const Subdomain domain = system.subdomain(false);
  const Opposition a(*domain.matrix);
  const AnyVector all_pivots = vector_of(diagonal(domain.matrix), domain.matrix->rows);
  const AnyVector all_cols = domain.with_ghosts(cols);
  const WideValues pivots(*all_pivots.state());
  const double* is_row = doubles_of(rows);
  const double* is_col = doubles_of(all_cols);
  const AnyVector sums = unset_vector(DType::c128, system.rows());
  auto* out = static_cast<Complex<double>*>(sums.state()->data);
  for_each<lanes>(current_device(), system.rows(), [=] LACUNA_HD(Index row) {
    const auto sum = sum_over_lanes<lanes, Complex<double>>(
        a.csr.offsets[row], is_row[row] != 0 ? a.csr.offsets[row + 1] : 0,
        [&](Index entry, Complex<double> part) {
          const Index col = a.csr.columns[entry];
          return col == row || is_col[col] == 0 ? part
                                                : part - a.values[entry] / pivots[col] * a.at(col, row);
        });
    if (is_first_lane<lanes>()) out[row] = sum;
  });
  return unset_vector(system.dtype(), system.rows()) =
             is_complex(system.dtype()) ? AnyExpression(sums) : real(sums);
}

bool is_far_from_symmetric(CsrView csr) {
  const Votes votes = votes_of_rows(csr.nnz, [=] LACUNA_HD(Index entry) {
    return csr.find(csr.columns[entry], csr.row_of(entry)) < 0 ? 1 : 0;
  });
  return votes[1] > votes[0];
}

}  // namespace lacuna::detail
