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

/// Row sums overestimate the largest eigenvalue of an elastic body by about half, which weakens the smoother.
void tighten_scales(AnyVector& scales, const AnyExpression& a, const InnerProduct& inner) {
  // Smoothing stays convergent up to 1.15 times the bound, so the estimate may be 20% short.
  constexpr int power_steps = 10;
  constexpr double margin = 1.1;
  const Index size = scales.state()->rows;
  const AnyVector squares = vector_of(hadamard(scales, scales), size);
  const AnyVector inverses = reciprocals(scales);
  std::array vectors{vector_of(hadamard(scales, probe_vector(size, 0)), size), unset_vector(a.dtype(), size),
                     unset_vector(a.dtype(), size)};
  vectors[1] = vectors[0];
  for (int step = 0; step < power_steps; ++step)
    vectors[2 - step % 2] = hadamard(squares, a * vectors[1 + step % 2]);
  const double last = inner.norm(hadamard(inverses, vectors[1]));
  const double bound = margin * last / inner.norm(hadamard(inverses, vectors[2]));
  if (bound > 0 && bound < 1) scales = scales / std::sqrt(bound);
}

}  // namespace

Level measure_level(const SystemPtr& a, const std::optional<AnyVector>& mass, const LevelTraits& traits) {
  Device& device = current_device();
  const Subdomain subdomain = a->subdomain(traits.is_hermitian);
  const WideMatrix matrix(*subdomain.matrix);
  const AnyVector masses = mass ? subdomain.with_ghosts(*mass) : unset_doubles(matrix.rows);
  const AnyVector scales = unset_doubles(matrix.rows);
  const auto is_settled = device.array<std::uint8_t>(matrix.rows);
  const double* given_mass = mass ? doubles_of(masses) : nullptr;
  const Array<double> units =
      traits.has_mixed_units ? units_of_unknowns(device, matrix, given_mass, traits.noise) : Array<double>{};
  by_row_length(matrix, measure_level_rows<1>, measure_level_rows<4>, measure_level_rows<16>)(
      device, matrix,
      {units.data(), given_mass, traits.noise, doubles_of(masses), doubles_of(scales), is_settled.data()});
  const Index rows = a->rows();
  if (matrix.rows > rows) device.fill_bytes(is_settled.data() + rows, 1, matrix.rows - rows);
  Level level{a, subdomain, elements_of(masses, 0, rows), elements_of(scales, 0, rows), is_settled};
  if (traits.has_mixed_units) tighten_scales(level.scales, a->product(), *a->inner());
  return level;
}

AnyVector restricted_mass(const LinearSystem& restriction, const AnyVector& mass) {
  const AnyVector fine = restriction.with_ghosts(mass);
  const AnyVector coarse = unset_doubles(restriction.rows());
  const SparsePtr rows = restriction.own_rows();
  const WideMatrix r(*rows);
  by_row_length(r, restrict_mass<1>, restrict_mass<4>, restrict_mass<16>)(
      current_device(), r, doubles_of(fine), doubles_of(coarse));
  return coarse;
}

}  // namespace lacuna::detail
