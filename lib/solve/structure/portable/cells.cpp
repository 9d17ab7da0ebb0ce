#include "solve/structure/cells.hpp"

#include "ordering/groups.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

/// Has an entry for any two unknowns of a cell.
PatternPtr pattern_of_cells(const Nodes& cells) {
  const SparsePtr membership = one_in_each_row(cells.of_row, cells.count, DType::f32);
  return formed(membership * formed(transpose(membership)))->pattern;
}

/// Gauss and Jordan's elimination, on equations whose last column is the right-hand side. Pivots are chosen
/// relative to their equations, whose units differ.
template <int Most>
LACUNA_INLINE void eliminate(Complex<double> (&equations)[Most][Most + 1], int size) {
  for (int k = 0; k < size; ++k) {
    int best = k;
    double most = 0;
    for (int i = k; i < size; ++i) {
      double norm = 0;
      for (int j = k; j < size; ++j) norm += abs1(equations[i][j]);
      if (const double share = abs1(equations[i][k]) / norm; share > most) most = share, best = i;
    }
    const Complex<double> pivot = equations[best][k];
    for (int j = k; j <= size; ++j) {
      const Complex<double> scaled = equations[best][j] / pivot;
      equations[best][j] = equations[k][j];
      equations[k][j] = scaled;
    }
    for (int i = 0; i < size; ++i) {
      const Complex<double> factor = equations[i][k];
      for (int j = k; j <= size && i != k; ++j) equations[i][j] = equations[i][j] - factor * equations[k][j];
    }
  }
}

/// A mask of the unknown of each cell that has the largest score. One that is alone needs the score `least`.
AnyVector best_of_each_cell(CsrView mates, const AnyVector& scores, double least) {
  const AnyVector mask = unset_doubles(mates.rows);
  const double* score = doubles_of(scores);
  double* out = doubles_of(mask);
  for_each(current_device(), mates.rows, [=] LACUNA_HD(Index row) {
    Index best = mates.columns[mates.offsets[row]];
    for (Index entry = mates.offsets[row]; entry < mates.offsets[row + 1]; ++entry)
      best = score[mates.columns[entry]] > score[best] ? mates.columns[entry] : best;
    out[row] = best == row && (mates.length(row) > 1 || score[row] >= least) ? 1 : 0;
  });
  return mask;
}

/// In cells of the usual size.
AnyVector mask_of_field(CsrView mates, const Nodes& cells, Index field) {
  const AnyVector mask = unset_doubles(mates.rows);
  const std::int32_t* fields = cells.field_of_row.data();
  const Index size = cells.size;
  double* out = doubles_of(mask);
  for_each(current_device(), mates.rows, [=] LACUNA_HD(Index row) {
    out[row] = mates.length(row) == size && fields[row] == field ? 1 : 0;
  });
  return mask;
}

}  // namespace

SparsePtr inverse_of_cell_blocks(const LinearSystem& system, const Nodes& cells) {
  const PatternPtr pattern = pattern_of_cells(cells);
  const CsrView mates = pattern->csr;
  const CsrView csr = system.diagonal_block()->pattern->csr;
  const WideValues values(*system.diagonal_block()->values);
  const AnyVector inverse = unset_vector(system.dtype(), mates.nnz);
  const WideValues out(*inverse.state());
  // Each row of the inverse solves the transposed block.
  for_each(current_device(), mates.rows, [=] LACUNA_HD(Index row) {
    const std::int32_t* members = mates.columns + mates.offsets[row];
    const auto size = static_cast<int>(mates.length(row));
    Complex<double> equations[Nodes::most_found][Nodes::most_found + 1];
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < size; ++j) {
        const Index entry = csr.find(members[j], members[i]);
        equations[i][j] = entry < 0 ? Complex<double>{} : values[entry];
      }
      equations[i][size] = {members[i] == row ? 1.0 : 0.0, 0};
    }
    eliminate(equations, size);
    for (int i = 0; i < size; ++i)
      store_as(out.values, out.dtype, {mates.offsets[row] + i, 0}, equations[i][size]);
  });
  if (!std::isfinite(system.inner()->reduced(ReduceOp::abs_max, inverse)))
    throw SingularError(
        "cpr: the equations of a cell don't determine its unknowns; check block_size, or try lu()", 0);
  return make_sparse(pattern, inverse.state());
}

Pressures find_pressures(const LinearSystem& decoupled, const Nodes& cells) {
  // A pressure scores about 1/6 on a grid in three dimensions, and an upwind saturation under 0.01.
  constexpr double least_score = 0.02;
  const InnerProduct& inner = *decoupled.inner();
  const auto sum = [&](const AnyExpression& values) { return inner.reduced(ReduceOp::sum, values); };
  const Index rows = decoupled.rows();
  const PatternPtr mates = pattern_of_cells(cells);
  const AnyVector all = unset_doubles(rows) = 1;
  const AnyVector scores = unset_doubles(rows) = -real(diagonal_updates(decoupled, all, all));
  AnyVector mask = best_of_each_cell(mates->csr, scores, least_score);
  // One cell that chose wrongly would hold the pressure fixed there. So if most agree, the rest follow.
  for (Index field = 0; field < cells.size; ++field) {
    const AnyVector in_field = mask_of_field(mates->csr, cells, field);
    if (sum(hadamard(mask, in_field)) < 0.7 * sum(in_field)) continue;
    mask = best_of_each_cell(mates->csr, vector_of(where(in_field, HUGE_VAL, scores), rows), least_score);
    break;
  }
  const double pressures = sum(mask);
  const double of_pressures = sum(hadamard(mask, scores));
  return {mask, of_pressures > least_score * pressures &&
                    of_pressures * (static_cast<double>(decoupled.total_rows()) - pressures) >
                        1.5 * (sum(scores) - of_pressures) * pressures};
}

}  // namespace lacuna::detail
