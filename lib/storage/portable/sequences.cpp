#include "storage/sequences.hpp"

#include <cstring>
#include <span>

#include "base/message.hpp"
#include "device/for_each.hpp"
#include "storage/generated_elements.hpp"
#include "storage/index_arrays.hpp"
#include "storage/lists.hpp"

namespace lacuna::detail {
namespace {

using Wide = Complex<double>;

LACUNA_INLINE double real_at(const Strided& vector, DType dtype, Index i) {
  return load_as<double>(vector, dtype, {i, 0});
}

/// Unsigned numbers in the same order.
LACUNA_INLINE std::uint64_t key_of(double value) {
  if (std::isnan(value)) return ~std::uint64_t{0};
  std::uint64_t bits = 0;
  if (value != 0) std::memcpy(&bits, &value, sizeof bits);
  return bits >> 63 != 0 ? ~bits : bits | std::uint64_t{1} << 63;
}

/// Each thread sums a run, after the same has been done for the runs' totals. CUB's scan is faster, but the
/// order in which it adds depends on timing.
template <class T>
void sum_in_order(Device& device, Strided from, DType from_type, Strided to, DType to_type, Index count) {
  constexpr Index run = 16;
  const Index runs = ceil_div(count, run);
  const auto totals = tabulate<T>(device, runs - 1, [=] LACUNA_HD(Index number) {
    T sum = -T{};
    for (Index i = number * run; i < (number + 1) * run; ++i) sum = sum + load_as<T>(from, from_type, {i, 0});
    return sum;
  });
  T* before = totals.data();
  if (runs > 2) sum_in_order<T>(device, {before, 1}, dtype_of<T>, {before, 1}, dtype_of<T>, runs - 1);
  for_each(device, runs, [=] LACUNA_HD(Index number) {
    T sum = number > 0 ? before[number - 1] : -T{};
    for (Index i = number * run; i < lesser(count, (number + 1) * run); ++i) {
      sum = sum + load_as<T>(from, from_type, {i, 0});
      store_as(to, to_type, {i, 0}, sum);
    }
  });
}

}  // namespace

void make_elements(Device& device, const Generator& generator, const DenseState& out) {
  const Extent extent{out.rows, out.cols, out.layout == Layout::col_major};
  const Strided array = strided(out);
  const GeneratedElements generated(generator, out.dtype);
  for_each(device, extent.size(), [=] LACUNA_HD(Index number) {
    const Position at = extent.at(number);
    store_as(array, generated.dtype, at, generated(at));
  });
}

Array<std::uint32_t> sorting_order(Device& device, const DenseState& vector) {
  const Strided array = strided(vector);
  const DType dtype = vector.dtype;
  // A float's last 29 bits are 0 as a double.
  const int unused_bits = has_single_precision(dtype) ? 29 : 0;
  auto keys = tabulate<std::uint64_t>(device, vector.rows, [=] LACUNA_HD(Index i) {
    return key_of(real_at(array, dtype, i)) >> unused_bits;
  });
  return device.sort(keys, 64 - unused_bits);
}

void sort_into(Device& device, const DenseState& vector, const DenseState& out) {
  const Array<std::uint32_t> order = sorting_order(device, vector);
  const std::uint32_t* source = order.data();
  const Strided from = strided(vector);
  const Strided to = strided(out);
  const DType dtype = out.dtype;
  for_each(device, out.rows, [=] LACUNA_HD(Index i) {
    store_as(to, dtype, {i, 0}, real_at(from, dtype, source[i]));
  });
}

Array<std::int32_t> starts_of_runs(Device& device, const DenseState& sorted) {
  const Strided array = strided(sorted);
  const DType dtype = sorted.dtype;
  const auto starts = tabulate<float>(device, sorted.rows, [=] LACUNA_HD(Index i) {
    return i == 0 || key_of(real_at(array, dtype, i)) != key_of(real_at(array, dtype, i - 1)) ? 1 : 0;
  });
  return nonzero_positions(device, {starts.buffer, starts.data(), starts.size, 1, 1, 1, DType::f32});
}

void running_sums(Device& device, const Strided& vector, const DenseState& out) {
  if (out.rows == 0) return;
  (is_complex(out.dtype) ? sum_in_order<Wide> : sum_in_order<double>)(device, vector, out.dtype, strided(out),
                                                                      out.dtype, out.rows);
}

Index find_value(Device& device, const DenseState& vector, const DenseState& scalar) {
  const Strided array = strided(vector);
  const Strided wanted = strided(scalar);
  const DType dtype = vector.dtype;
  return find_first(device, vector.rows, [=] LACUNA_HD(Index i) {
    return key_of(real_at(array, dtype, i)) == key_of(real_at(wanted, DType::f64, 0));
  });
}

std::shared_ptr<const IndicesState> indices_from(Device& device, const char* operation,
                                                 const DenseState& vector) {
  const Strided array = strided(vector);
  const DType dtype = vector.dtype;
  const auto whole = device.array<std::int32_t>(vector.rows);
  std::int32_t* out = whole.data();
  const Index bad = find_first(device, vector.rows, [=] LACUNA_HD(Index i) {
    const double value = real_at(array, dtype, i);
    const bool is_index = value >= 0 && value < largest_dimension && value == std::floor(value);
    out[i] = is_index ? static_cast<std::int32_t>(value) : 0;
    return !is_index;
  });
  if (bad >= 0) {
    const double value = dispatch<real_stored_types>(
        dtype, [&]<class T>(T) -> double { return read_element<T>(vector, bad, 0); });
    fail<IndexError>(operation, ": element ", bad, " is ", value,
                     ", but an index is a whole number from 0 to ", largest_dimension - 1);
  }
  return check_indices(device, std::span<const std::int32_t>(out, static_cast<std::size_t>(whole.size)),
                       IndexBase::zero);
}

void copy_indices(Device& device, const IndicesState& list, const DenseState& out) {
  const std::int32_t* from = list.values.data();
  const Strided to = strided(out);
  const DType dtype = out.dtype;
  for_each(device, out.rows, [=] LACUNA_HD(Index i) {
    store_as(to, dtype, {i, 0}, static_cast<double>(from[i]));
  });
}

}  // namespace lacuna::detail
