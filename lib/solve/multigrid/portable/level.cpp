#include "solve/multigrid/level.hpp"

#include "solve/system/probe_vector.hpp"
#include "solve/system/row_loops.hpp"

namespace lacuna::detail {
namespace {

struct LevelRows {
  const double* units;  // Of the unknowns, or null if they are the same.
  const double* given_mass;
  double noise;
  double* mass;
  double* scales;
  std::uint8_t* is_settled;
};

template <int Lanes>
void measure_level_rows(Device& device, WideMatrix a, LevelRows rows) {
  // One sweep shrinks such a row's error fivefold, which is as much as a whole cycle does elsewhere.
  constexpr double settled_below = 0.2;
  for_each<Lanes>(device, a.rows, [=] LACUNA_HD(Index row) {
    // The diagonal's size and the sum of the others', as one complex number.
    const auto sizes = sum_over_lanes<Lanes, Complex<double>>(
        a.offsets[row], a.offsets[row + 1], [&](Index entry, Complex<double> sum) {
          const Index col = a.columns[entry];
          const double size = a.size(entry);
          return sum + (col == row
                            ? Complex<double>{size, 0}
                            : Complex<double>{0, rows.units != nullptr ? size * rows.units[col] : size});
        });
    if (!is_first_lane<Lanes>()) return;
    const double others = rows.units != nullptr ? sizes.im * std::sqrt(sizes.re) : sizes.im;
    if (rows.given_mass == nullptr) rows.mass[row] = sizes.re + others;
    const bool is_empty = sizes.re <= (rows.given_mass != nullptr ? rows.noise * rows.given_mass[row] : 0);
    rows.scales[row] = is_empty ? 0 : 1 / std::sqrt(sizes.re + others);
    rows.is_settled[row] = is_empty || others <= settled_below * sizes.re ? 1 : 0;
  });
}

Array<double> units_of_unknowns(Device& device, WideMatrix a, const double* mass, double noise) {
  return tabulate<double>(device, a.rows, [=] LACUNA_HD(Index row) {
    const Index entry = a.find(row, row);
    const double size = entry < 0 ? 0 : a.size(entry);
    return size > (mass != nullptr ? noise * mass[row] : 0) ? 1 / std::sqrt(size) : 0;
  });
}

template <int Lanes>
void restrict_mass(Device& device, WideMatrix r, const double* fine, double* coarse) {
  for_each<Lanes>(device, r.rows, [=] LACUNA_HD(Index row) {
    const auto sum =
        sum_over_lanes<Lanes, double>(r.offsets[row], r.offsets[row + 1], [&](Index entry, double part) {
          return part + r.size(entry) * r.size(entry) * fine[r.columns[entry]];
        });
    // Neighbouring columns of the interpolation overlap by about as much again.
    if (is_first_lane<Lanes>()) coarse[row] = 2 * sum;
  });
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

LevelMatrix measure_level(const SparsePtr& a, const std::optional<AnyVector>& mass, double noise,
                          bool mixed_units) {
  Device& device = current_device();
  const WideMatrix matrix(*a);
  LevelMatrix level{a, mass ? *mass : unset_doubles(a->rows), unset_doubles(a->rows),
                    device.array<std::uint8_t>(a->rows)};
  const double* given_mass = mass ? doubles_of(*mass) : nullptr;
  const Array<double> units =
      mixed_units ? units_of_unknowns(device, matrix, given_mass, noise) : Array<double>{};
  by_row_length(matrix, measure_level_rows<1>, measure_level_rows<4>, measure_level_rows<16>)(
      device, matrix,
      {units.data(), given_mass, noise, doubles_of(level.mass), doubles_of(level.scales),
       level.is_settled.data()});
  return level;
}

void tighten_scales(AnyVector& scales, const AnyExpression& a, const InnerProduct& inner) {
  // Smoothing stays convergent up to 1.15 times the bound, so the estimate may be 20% short.
  constexpr int power_steps = 10;
  constexpr double margin = 1.1;
  const Index size = scales.state()->rows;
  const AnyVector squares = vector_of(hadamard_of(scales, scales), size);
  const AnyVector inverses = reciprocals(scales);
  std::array vectors{vector_of(hadamard_of(scales, probe_vector(size, 0)), size),
                     unset_vector(a.dtype(), size), unset_vector(a.dtype(), size)};
  vectors[1] = vectors[0];
  for (int step = 0; step < power_steps; ++step)
    vectors[2 - step % 2] = hadamard_of(squares, a * vectors[1 + step % 2]);
  const double last = inner.norm(hadamard_of(inverses, vectors[1]));
  const double bound = margin * last / inner.norm(hadamard_of(inverses, vectors[2]));
  if (bound > 0 && bound < 1) scales = scales / std::sqrt(bound);
}

AnyVector restricted_mass(const SparseState& restriction, const AnyVector& mass) {
  const AnyVector coarse = unset_doubles(restriction.rows);
  const WideMatrix r(restriction);
  by_row_length(r, restrict_mass<1>, restrict_mass<4>, restrict_mass<16>)(
      current_device(), r, doubles_of(mass), doubles_of(coarse));
  return coarse;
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

AnyVector reciprocals(const AnyVector& values) {
  const AnyVector result = unset_doubles(values.state()->rows);
  const double* in = doubles_of(values);
  double* out = doubles_of(result);
  for_each(current_device(), values.state()->rows,
           [=] LACUNA_HD(Index i) { out[i] = in[i] == 0 ? 0 : 1 / in[i]; });
  return result;
}

}  // namespace lacuna::detail
