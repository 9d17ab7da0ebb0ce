#include "solve/system/backward_error.hpp"

#include "dynamic/vectors.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

struct RowMagnitudes {
  double* coupling;  // |A| * |x|, without the diagonal.
  double* sum;       // The row's 1-norm.
  double* diagonal;
};

template <int Lanes>
void measure_rows(Device& device, CsrView csr, WideValues values, WideValues x, RowMagnitudes magnitudes) {
  for_each<Lanes>(device, csr.rows, [=] LACUNA_HD(Index row) {
    // The sums of |a| * |x| and of |a|, as one complex number.
    const auto others = sum_over_lanes<Lanes, Complex<double>>(
        csr.offsets[row], csr.offsets[row + 1], [&](Index entry, Complex<double> sum) {
          const Index col = csr.columns[entry];
          return col == row ? sum : sum + values.size(entry) * Complex<double>{x.size(col), 1};
        });
    if (!is_first_lane<Lanes>()) return;
    const Index entry = csr.find(row, row);
    const double diagonal = entry < 0 ? 0 : values.size(entry);
    magnitudes.coupling[row] = others.re;
    magnitudes.sum[row] = others.im + diagonal;
    magnitudes.diagonal[row] = diagonal;
  });
}

/// The usual size of x is measured on the off-diagonal terms, so that a penalty doesn't set it: once in units
/// of the rows' sums, and once in units of the roots of their diagonal entries.
struct Floors {
  const double* norm_by_sum;
  const double* norm_by_root;
  const double* norm_of_b;  // By the sums.
  double most_gain;         // 0 for no limit.
  bool uses_sum;
  bool uses_root;
  bool only_where_b_is_zero;
};

void divide_rows(Device& device, Index rows, Index total_rows, RowMagnitudes magnitudes, Floors floors,
                 WideValues x, WideValues b, WideValues r, double* errors) {
  const double per_row = 1 / std::sqrt(static_cast<double>(total_rows));
  for_each(device, rows, [=] LACUNA_HD(Index row) {
    const double by_sum = magnitudes.sum[row] * (*floors.norm_by_sum * per_row);
    const double by_root = std::sqrt(magnitudes.diagonal[row]) * (*floors.norm_by_root * per_row);
    double floor = floors.uses_sum ? by_sum : 0;
    if (floors.uses_root && magnitudes.diagonal[row] > 0)
      floor = floors.uses_sum ? lesser(by_sum, by_root) : by_root;
    if (floors.only_where_b_is_zero && b.size(row) == 0) floor = greater(floor, by_sum);
    double terms = magnitudes.coupling[row] + magnitudes.diagonal[row] * x.size(row) + floor;
    const double most_x = floors.most_gain * (*floors.norm_of_b * per_row);
    if (most_x > 0) terms = lesser(terms, magnitudes.sum[row] * most_x);
    errors[row] = r.size(row) == 0 ? 0 : r.size(row) / (terms + b.size(row));
  });
}

}  // namespace

BackwardError::Errors BackwardError::measure(const AnyVector& x, const AnyVector& b, const AnyVector& r,
                                             Floor floor, double most_gain) {
  const AnyVector rows =
      system_ ? errors_from_entries(x, b, r, floor, most_gain) : errors_from_probes(x, b, r, most_gain);
  return {inner_->norm(rows) / std::sqrt(static_cast<double>(inner_->total_size(x.state()->rows))), rows};
}

double BackwardError::rounding_level(const SparsePtr& matrix, const AnyVector& x, double norm_of_b) {
  return 16 * epsilon_of(x.dtype()) * norm_of(abs(matrix) * abs(x)) / norm_of_b;
}

void BackwardError::keep_unsolved(AnyVector& r, const Errors& errors, double tolerance) {
  r = where(errors.rows <= tolerance, 0.0, r);
}

BackwardError::Units BackwardError::units() {
  if (!units_)
    units_ = !system_->has_uneven_columns() ? Units::even
             : system_->is_hermitian()      ? Units::from_diagonal
                                            : Units::unknown;
  return *units_;
}

AnyVector BackwardError::errors_from_entries(const AnyVector& x, const AnyVector& b, const AnyVector& r,
                                             Floor floor, double most_gain) {
  const AnyVector unknowns = system_->with_ghosts(x);
  const SparsePtr entries = system_->own_rows();
  const Units units = floor == Floor::none ? Units::unknown : this->units();
  Device& device = current_device();
  const CsrView csr = entries->pattern->csr;
  const AnyVector coupling = unset_doubles(csr.rows);
  const AnyVector sums = unset_doubles(csr.rows);
  const AnyVector pivots = unset_doubles(csr.rows);
  const RowMagnitudes magnitudes{doubles_of(coupling), doubles_of(sums), doubles_of(pivots)};
  const WideValues xs(*unknowns.state());
  device.submit([&device, csr, magnitudes, xs, values = WideValues(*entries->values)] {
    (csr.nnz > 16 * csr.rows ? measure_rows<16> : measure_rows<4>)(device, csr, values, xs, magnitudes);
  });
  const std::vector<AnyScalar> norms =
      inner_->totals({norm(where(sums, coupling / sums, 0)), norm(where(pivots, coupling / sqrt(pivots), 0)),
                      norm(where(sums, abs(b) / sums, 0))});
  const auto address = [&](std::size_t k) { return static_cast<const double*>(norms[k].state()->data); };
  const Floors floors{address(0),
                      address(1),
                      address(2),
                      units == Units::even && most_gain < HUGE_VAL ? most_gain : 0,
                      units == Units::even,
                      units != Units::unknown,
                      floor == Floor::where_needed};
  device.submit([&device, rows = csr.rows, total = inner_->total_size(csr.rows), magnitudes, floors, xs,
                 bs = WideValues(*b.state()), rs = WideValues(*r.state())] {
    divide_rows(device, rows, total, magnitudes, floors, xs, bs, rs, magnitudes.coupling);
  });
  return coupling;
}

AnyVector BackwardError::errors_from_probes(const AnyVector& x, const AnyVector& b, const AnyVector& r,
                                            double most_gain) const {
  const Index size = x.state()->rows;

  AnyVector probe(x.dtype(), size);
  AnyVector magnitudes(DType::f64, size);
  for (const std::uint64_t seed : {0, 1}) {
    probe = probe_vector(size, seed);
    magnitudes += abs(product_ * probe);
  }
  double norm = inner_->norm(x);
  if (most_gain < HUGE_VAL)
    norm = lesser(norm, most_gain * inner_->norm(b / (magnitudes + std::numeric_limits<double>::min())));
  const double usual = norm / std::sqrt(static_cast<double>(inner_->total_size(size)));
  return magnitudes = abs(r) / (usual * magnitudes + abs(b) + std::numeric_limits<double>::min());
}

}  // namespace lacuna::detail
