#include "solve/system/properties.hpp"

#include <array>
#include <cstring>

#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

Array<double> diagonal_magnitudes(Device& device, CsrView csr, WideValues values) {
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
  const Array<double> sizes = diagonal_magnitudes(device, csr, values);
  const double* diagonal = sizes.data();
  return !any_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = csr.columns[entry];
    const Index mirror = csr.find(col, row);
    const double difference =
        abs1(values[entry] - (mirror < 0 ? Complex<double>{} : conjugate(values[mirror], conjugates)));
    return difference != 0 &&
           !(difference <=
             tolerance * greater(values.size(entry), std::sqrt(diagonal[row]) * std::sqrt(diagonal[col])));
  });
}

LACUNA_INLINE bool have_same_neighbours(const CsrView& csr, Index row, Index other, int block_size) {
  constexpr Index longest = 1024;
  Index a = csr.offsets[row];
  Index b = csr.offsets[other];
  const Index a_end = csr.offsets[row + 1];
  const Index b_end = csr.offsets[other + 1];
  if (a_end - a > longest || b_end - b > longest) return false;
  while (a < a_end && b < b_end && csr.columns[a] / block_size == csr.columns[b] / block_size) {
    const int node = csr.columns[a] / block_size;
    while (a < a_end && csr.columns[a] / block_size == node) ++a;
    while (b < b_end && csr.columns[b] / block_size == node) ++b;
  }
  return a == a_end && b == b_end;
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
  const Array<double> sizes = diagonal_magnitudes(device, csr, values);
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

Index first_bad_pivot(const SparseState& matrix, bool must_be_positive) {
  const CsrView csr = matrix.pattern->csr;
  const Strided values{matrix.values->data, 1};
  const DType dtype = matrix.dtype();
  return find_first(current_device(), csr.rows, [=] LACUNA_HD(Index row) {
    const Index entry = csr.find(row, row);
    if (entry < 0) return true;
    const auto pivot = load_as<Complex<double>>(values, dtype, {entry, 0});
    return !(magnitude(pivot) > 0 && std::isfinite(magnitude(pivot))) || (must_be_positive && pivot.re <= 0);
  });
}

void require_pivots(const char* name, const SparseState& matrix, bool must_be_positive, const char* instead) {
  if (const Index row = first_bad_pivot(matrix, must_be_positive); row >= 0) {
    throw SingularError(text(name, ": the pivot of row ", row,
                             must_be_positive ? " isn't positive" : " is 0 or not finite", "; try ", instead),
                        0);
  }
}

bool is_thin(const CsrView& csr) {
  constexpr double operations_per_entry = 250;  // Which take as long as ordering the entry.
  const Index linked_rows = total_of(prefix_sums(
      current_device(), csr.rows, [=] LACUNA_HD(Index row) { return csr.length(row) > 1 ? 1 : 0; }));
  const double per_row = static_cast<double>(csr.nnz - (csr.rows - linked_rows)) /
                         static_cast<double>(greater<Index>(linked_rows, 1));
  if (per_row <= 4) return true;
  const auto width = static_cast<Index>(std::sqrt(operations_per_entry * per_row));
  return find_first(current_device(), csr.rows, [=] LACUNA_HD(Index row) {
           const Index end = csr.offsets[row + 1];
           return end > csr.offsets[row] &&
                  greater(row - csr.columns[csr.offsets[row]], csr.columns[end - 1] - row) > width;
         }) < 0;
}

bool has_only_triangle(const CsrView& csr, bool is_lower) {
  return find_first(current_device(), csr.rows, [=] LACUNA_HD(Index row) {
           return csr.length(row) > 0 && (is_lower ? csr.columns[csr.offsets[row + 1] - 1] > row
                                                   : csr.columns[csr.offsets[row]] < row);
         }) < 0;
}

void require_finite(const SparsePtr& matrix) {
  if (!std::isfinite(reduced(ReduceOp::abs_max, matrix)))
    throw SingularError("solve: the matrix has a NaN or an infinity", 0);
}

Index unknowns_per_node(const CsrView& csr) {
  constexpr int largest = 6;
  constexpr Index samples = 64;
  if (csr.nnz < 4 * csr.rows || csr.rows < Index{2} * largest) return 1;
  Device& device = current_device();
  const auto counts = filled_with_bytes<int>(device, largest + 1, 0);
  int* agreeing = counts.data();
  for_each(device, samples * (largest - 1), [=] LACUNA_HD(Index test) {
    const int size = 2 + static_cast<int>(test / samples);
    const Index sample = test % samples;
    const Index first =
        (sample * (csr.rows / size) + sample * sample * sample) / samples % (csr.rows / size) * size;
    bool agrees = csr.rows % size == 0;
    bool is_fixed = true;  // Rows with only a diagonal entry say nothing.
    for (int k = 1; k < size && agrees; ++k) {
      if (csr.length(first + k - 1) <= 1 || csr.length(first + k) <= 1) continue;
      is_fixed = false;
      agrees = have_same_neighbours(csr, first + k - 1, first + k, size);
    }
    // Four nodes in five must agree.
    atomic_add(agreeing + size, !agrees ? -4 : is_fixed ? 0 : 1);
  });
  std::array<int, largest + 1> votes{};
  device.transfer(votes.data(), agreeing, sizeof votes);
  Index size = largest;
  while (size > 1 && votes.at(size) <= 0) --size;
  return size;
}

}  // namespace lacuna::detail
