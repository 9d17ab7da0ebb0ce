#include "solve/system/scaling.hpp"

#include "dynamic/vectors.hpp"
#include "solve/system/row_loops.hpp"

namespace lacuna::detail {
namespace {

void round_to_powers_of_two(Device& device, double* logarithms, Index count) {
  constexpr double ln2 = 0.6931471805599453;
  for_each(device, count, [=] LACUNA_HD(Index i) {
    logarithms[i] =
        std::ldexp(1.0, static_cast<int>(lesser(greater(std::round(logarithms[i] / ln2), -1000.0), 1000.0)));
  });
}

AnyVector nearest_powers_of_two(const AnyExpression& logarithms, Index size) {
  const AnyVector powers = unset_doubles(size) = logarithms;
  round_to_powers_of_two(current_device(), doubles_of(powers), size);
  return powers;
}

/// Of the magnitudes of those that aren't 0.
SparsePtr logarithms_of_entries(const ColumnBlock& block) {
  const SparsePtr entries = formed(prune(abs(block.entries)), DType::f64);
  update_values(current_device(), entries,
                [](const DensePtr& values) { AnyVector{values} = log(AnyVector(values)); });
  return entries;
}

SparsePtr ones_for_entries(const ColumnBlock& block) {
  return make_sparse(block.entries->pattern,
                     dense_filled(DType::f64, block.entries->values->rows, 1, Layout::row_major, 1));
}

/// An empty row isn't scaled.
AnyExpression log_of_sums(const AnyExpression& sums, Index size) {
  const AnyVector known = vector_of(sums, size);
  return log(where(known <= 0.0, 1.0, known));
}

template <class R>
void scale_entries(Device& device, WideMatrix a, const double* left, const double* right, R* out) {
  for_each_entry(device, a, [=] LACUNA_HD(Index row, Index entry) {
    const int parts = a.has_pairs ? 2 : 1;
    // Mirror images round alike, so that a symmetric matrix stays so to the last bit.
    const double scales[2] = {left[row], right[a.columns[entry]]};
    for (Index place = entry * parts; place < (entry + 1) * parts; ++place)
      out[place] =
          static_cast<R>(lesser(scales[0], scales[1]) * a.values[place] * greater(scales[0], scales[1]));
  });
}

}  // namespace

Scales balancing_scales(const LinearSystem& system, Balancing effort) {
  // Over-relaxation shrinks all but the smoothest errors by 0.9 a sweep, and smooth ones do no harm.
  const int sweeps = effort == Balancing::rough ? 4 : 120;
  const double relaxation = effort == Balancing::rough ? 1 : 1.9;
  const Index size = system.rows();
  const InnerProduct& inner = *system.inner();
  const bool is_hermitian = system.is_hermitian();
  SystemPtr entries = system.mapped(logarithms_of_entries, std::nullopt);
  const Scales logarithms{vector_of(row_sums(entries->own_rows()), size), entries->adjoint_row_sums()};
  entries = entries->mapped(ones_for_entries, std::nullopt);
  const AnyExpression ones = entries->product();
  const AnyExpression transpose = adjoint(ones);
  const AnyVector all_ones(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
  const AnyVector row_shares = vector_of(1.0 / maximum(ones * all_ones, 1.0), size);
  const AnyVector col_shares = vector_of(1.0 / maximum(transpose * all_ones, 1.0), size);
  Scales scales{{DType::f64, size}, {DType::f64, size}};
  // Sweeps only smear a jump in scale between two regions, if it starts on the wrong side. So the side that
  // explains more of the logarithms by itself goes first.
  const auto explained = [&](const AnyVector& sums, const AnyVector& shares) {
    return inner.reduced(ReduceOp::sum, hadamard(shares, hadamard(sums, sums)));
  };
  if (!is_hermitian && explained(logarithms.cols, col_shares) > explained(logarithms.rows, row_shares))
    scales.cols = -1.0 * hadamard(col_shares, logarithms.cols);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double factor = sweep < 2 ? 1 : relaxation;
    scales.rows =
        (1 - factor) * scales.rows - factor * hadamard(row_shares, logarithms.rows + ones * scales.cols);
    scales.cols =
        (1 - factor) * scales.cols - factor * hadamard(col_shares, logarithms.cols + transpose * scales.rows);
  }
  if (is_hermitian) scales.cols = scales.rows = 0.5 * (scales.rows + scales.cols);
  for (const AnyVector* side : {&scales.rows, &scales.cols})
    round_to_powers_of_two(current_device(), static_cast<double*>(side->state()->data), size);
  return scales;
}

Scales equilibrating_scales(const SparsePtr& matrix, const AnyVector& start) {
  const Index size = matrix->rows;
  const SparsePtr sizes = formed(abs(matrix), DType::f64);
  const AnyVector rows = nearest_powers_of_two(-1.0 * log_of_sums(sizes * start, size), size);
  return {rows, nearest_powers_of_two(-1.0 * log_of_sums(adjoint(sizes) * rows, size), size)};
}

Scales symmetric_scales(const SparsePtr& matrix, const AnyVector& start, int sweeps) {
  const Index size = matrix->rows;
  AnyVector logarithms = vector_of(log(start), size);
  const SparsePtr sizes = sweeps > 0 ? formed(abs(matrix), DType::f64) : nullptr;
  for (int sweep = 0; sweep < sweeps; ++sweep)
    logarithms = 0.5 * logarithms - 0.5 * log_of_sums(sizes * vector_of(exp(logarithms), size), size);
  const AnyVector both = nearest_powers_of_two(logarithms, size);
  return {both, both};
}

SparsePtr scaled_copy(const SparseState& matrix, const AnyVector& left, const AnyVector& right, DType dtype) {
  const DensePtr values = unset_vector(dtype, matrix.values->rows).state();
  const auto scale_into = [&](auto* out) {
    scale_entries(current_device(), WideMatrix(matrix), doubles_of(left), doubles_of(right), out);
  };
  real_of(dtype) == DType::f32 ? scale_into(static_cast<float*>(values->data))
                               : scale_into(static_cast<double*>(values->data));
  return make_sparse(matrix.pattern, values);
}

SystemPtr scaled_copy(const LinearSystem& system, const AnyVector& left, const AnyVector& right,
                      DType dtype) {
  return system.mapped(
      [&](const ColumnBlock& block) { return scaled_copy(*block.entries, left, *block.by_column, dtype); },
      right);
}

AnyVector reciprocals(const AnyVector& values) {
  const AnyVector result = unset_doubles(values.state()->rows);
  const double* in = doubles_of(values);
  double* out = doubles_of(result);
  for_each(current_device(), values.state()->rows,
           [=] LACUNA_HD(Index i) { out[i] = in[i] == 0 ? 0 : 1 / in[i]; });
  return result;
}

}  // namespace lacuna::detail
