#include "solve/system/scaling.hpp"

#include <cstring>

#include "dynamic/vectors.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

Array<double> diagonal_sizes(Device& device, CsrView csr, WideValues values) {
  return tabulate<double>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const Index entry = csr.find(row, row);
    return entry < 0 ? 0 : values.size(entry);
  });
}

template <class F>
struct FlagIf {
  unsigned* flag;
  F holds;
  LACUNA_HD void operator()(Index row, Index entry) const {
    if (holds(row, entry)) atomic_write(flag, 1U);
  }
};

template <class F>
bool any_entry(Device& device, const CsrView& csr, F holds) {
  const auto flag = filled_with_bytes<unsigned>(device, 1, 0);
  for_each_entry(device, csr, FlagIf<F>{flag.data(), holds});
  return device.read(flag.data()) != 0;
}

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

/// An empty row isn't scaled.
AnyExpression log_of_sums(const AnyExpression& sums, Index size) {
  const AnyVector known = vector_of(sums, size);
  return {Op::log, {{Op::where, {{Op::less_equal, {known, 0.0}}, 1.0, known}}}};
}

LACUNA_INLINE bool is_short_float(double part) {
  const auto narrow = static_cast<float>(part);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &narrow, sizeof bits);
  return (bits & 0xffU) == 0;
}

bool equals_mirror_image(const SparsePtr& matrix, bool conjugates) {
  // Assembly rounds the two triangles differently.
  const double tolerance = real_of(matrix->dtype()) == DType::f32 ? 4e-6 : 1e-13;
  Device& device = current_device();
  const CsrView csr = matrix->pattern->csr;
  const WideValues values(*matrix->values);
  const Array<double> sizes = diagonal_sizes(device, csr, values);
  const double* diagonal = sizes.data();
  return !any_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = csr.columns[entry];
    const Index mirror = csr.find(col, row);
    const double difference =
        abs1(values[entry] - (mirror < 0 ? Complex<double>{} : conjugate(values[mirror], conjugates)));
    return !(difference <=
             tolerance * greater(values.size(entry), std::sqrt(diagonal[row]) * std::sqrt(diagonal[col])));
  });
}

}  // namespace

bool is_hermitian(const SparsePtr& matrix) { return equals_mirror_image(matrix, true); }
bool is_symmetric(const SparsePtr& matrix) { return equals_mirror_image(matrix, false); }

double precision_of(const SparsePtr& matrix) {
  const WideValues values(*matrix->values);
  const auto is_rounded = [=] LACUNA_HD(Index /*row*/, Index entry) {
    return !is_short_float(values[entry].re) || !is_short_float(values[entry].im);
  };
  const bool is_single = real_of(matrix->dtype()) == DType::f32;
  return epsilon_of(is_single && any_entry(current_device(), matrix->pattern->csr, is_rounded) ? DType::f32
                                                                                               : DType::f64);
}

bool has_uneven_columns(const SparsePtr& matrix) {
  // Without a diagonal entry, a row's entries are compared with its first, and may differ more, as in a
  // constraint.
  constexpr double most_over_diagonal = 100;
  constexpr double most_spread = 1e4;
  Device& device = current_device();
  const CsrView csr = matrix->pattern->csr;
  const WideValues values(*matrix->values);
  const Array<double> sizes = diagonal_sizes(device, csr, values);
  const double* diagonal = sizes.data();
  return any_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const double size = values.size(entry);
    if (diagonal[row] > 0) return size > most_over_diagonal * diagonal[row];
    const double first = values.size(csr.offsets[row]);
    const Index col = csr.columns[entry];
    // A column that is tiny everywhere shows in its mirror image.
    const Index mirror = csr.find(col, row);
    return (size > 0 && first > 0 && greater(size / first, first / size) > most_spread) ||
           (mirror >= 0 && values.size(mirror) > 0 &&
            most_spread * most_spread * values.size(mirror) < diagonal[col]);
  });
}

Scales balancing_scales(const SparsePtr& matrix) {
  const SparsePtr entries = formed({Op::prune, {abs_of(matrix)}, 0.0}, DType::f64);
  const auto set_values = [&](const AnyExpression& value) {
    update_values(current_device(), entries, [&](const DensePtr& values) { AnyVector{values} = value; });
  };
  set_values({Op::log, {AnyVector(entries->values)}});
  const Scales logarithms{vector_of(row_sums_of(entries), matrix->rows),
                          vector_of(row_sums_of(adjoint_of(entries)), matrix->rows)};
  set_values(1.0);
  return balancing_scales(entries, logarithms, is_hermitian(matrix));
}

Scales balancing_scales(const AnyExpression& ones, const Scales& logarithms, bool is_hermitian,
                        const InnerProduct& inner) {
  // Over-relaxation shrinks all but the smoothest errors by 0.9 a sweep, and smooth ones do no harm.
  constexpr int sweeps = 120;
  constexpr double relaxation = 1.9;
  const Index size = logarithms.rows.state()->rows;
  const AnyExpression transpose = adjoint_of(ones);
  const AnyVector all_ones(dense_filled(DType::f64, size, 1, Layout::row_major, 1));
  const AnyVector row_shares = vector_of(1.0 / AnyExpression(Op::maximum, {ones * all_ones, 1.0}), size);
  const AnyVector col_shares = vector_of(1.0 / AnyExpression(Op::maximum, {transpose * all_ones, 1.0}), size);
  Scales scales{{DType::f64, size}, {DType::f64, size}};
  // Sweeps only smear a jump in scale between two regions, if it starts on the wrong side. So the side that
  // explains more of the logarithms by itself goes first.
  const auto explained = [&](const AnyVector& sums, const AnyVector& shares) {
    return inner.reduced(ReduceOp::sum, hadamard_of(shares, hadamard_of(sums, sums)));
  };
  if (!is_hermitian && explained(logarithms.cols, col_shares) > explained(logarithms.rows, row_shares))
    scales.cols = -1.0 * hadamard_of(col_shares, logarithms.cols);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double factor = sweep < 2 ? 1 : relaxation;
    scales.rows =
        (1 - factor) * scales.rows - factor * hadamard_of(row_shares, logarithms.rows + ones * scales.cols);
    scales.cols = (1 - factor) * scales.cols -
                  factor * hadamard_of(col_shares, logarithms.cols + transpose * scales.rows);
  }
  if (is_hermitian) scales.cols = scales.rows = 0.5 * (scales.rows + scales.cols);
  for (const AnyVector* side : {&scales.rows, &scales.cols})
    round_to_powers_of_two(current_device(), static_cast<double*>(side->state()->data), size);
  return scales;
}

Scales equilibrating_scales(const SparsePtr& matrix, const AnyVector& start) {
  const Index size = matrix->rows;
  const SparsePtr sizes = formed(abs_of(matrix), DType::f64);
  const AnyVector rows = nearest_powers_of_two(-1.0 * log_of_sums(sizes * start, size), size);
  return {rows, nearest_powers_of_two(-1.0 * log_of_sums(adjoint_of(sizes) * rows, size), size)};
}

Scales symmetric_scales(const SparsePtr& matrix, const AnyVector& start, int sweeps) {
  const Index size = matrix->rows;
  AnyVector logarithms = vector_of({Op::log, {start}}, size);
  const SparsePtr sizes = sweeps > 0 ? formed(abs_of(matrix), DType::f64) : nullptr;
  for (int sweep = 0; sweep < sweeps; ++sweep)
    logarithms = 0.5 * logarithms - 0.5 * log_of_sums(sizes * vector_of({Op::exp, {logarithms}}, size), size);
  const AnyVector both = nearest_powers_of_two(logarithms, size);
  return {both, both};
}

}  // namespace lacuna::detail
