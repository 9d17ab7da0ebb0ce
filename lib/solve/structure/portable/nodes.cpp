#include "solve/structure/nodes.hpp"

#include "base/message.hpp"
#include "solve/structure/sample.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

// A longer row is a node by itself.
constexpr Index longest_nodal_row = 1024;

/// Rows with the same columns are twins. This is the most common number of them, or 1.
Index twins_per_node(const CsrView& csr) {
  const Votes votes = votes_of_rows(csr.rows, [=] LACUNA_HD(Index row) {
    const Index length = csr.length(row);
    if (length <= 1 || length > longest_nodal_row) return 0;
    const std::int32_t* own = csr.columns + csr.offsets[row];
    int twins = 0;
    for (Index k = 0; k < length && twins <= Nodes::most_found; ++k) {
      const std::int32_t* other = csr.columns + csr.offsets[own[k]];
      Index same = csr.length(own[k]) == length ? 0 : -1;
      while (same >= 0 && same < length && other[same] == own[same]) ++same;
      twins += same == length ? 1 : 0;
    }
    return twins <= Nodes::most_found ? twins : 1;
  });
  const auto* const most = std::max_element(votes.begin() + 1, votes.end());
  return 2 * *most > sampled_rows - votes[0] ? most - votes.begin() : 1;
}

Array<std::uint64_t> hashes_of_rows(Device& device, CsrView csr) {
  return tabulate<std::uint64_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const bool is_single = csr.length(row) > longest_nodal_row || csr.find(row, row) < 0;
    std::uint64_t hash = is_single ? ~static_cast<std::uint64_t>(row) : 0;
    const Index end = is_single ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry)
      hash = ((hash ^ hash >> 29) + static_cast<std::uint64_t>(csr.columns[entry]) + 1) * 0x9e3779b97f4a7c15U;
    return hash;
  });
}

/// A row's place among its twins.
struct Twin {
  std::int32_t first;
  std::int16_t rank;
  std::int16_t count;
};

Array<Twin> find_twins(Device& device, CsrView csr) {
  const Array<std::uint64_t> hashed = hashes_of_rows(device, csr);
  const std::uint64_t* hashes = hashed.data();
  return tabulate<Twin>(device, csr.rows, [=] LACUNA_HD(Index row) {
    const Twin single{static_cast<std::int32_t>(row), 0, 1};
    Twin twin{single.first, 0, 0};
    const Index end = csr.length(row) > longest_nodal_row ? 0 : csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) {
      const std::int32_t col = csr.columns[entry];
      if (hashes[col] != hashes[row]) continue;
      twin.first = lesser(twin.first, col);
      twin.rank = col < row ? static_cast<std::int16_t>(twin.rank + 1) : twin.rank;
      ++twin.count;
    }
    return twin.count == 0 || twin.count > Nodes::most_found ? single : twin;
  });
}

/// A node of the usual size has its fields in order. In any other, an unknown takes the field of the usual
/// nodes that pulls it most.
Array<std::int32_t> fields_of_twins(Device& device, CsrView csr, WideValues values, const Twin* twins,
                                    int size) {
  return tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    int field = twins[row].rank % size;
    const Index own =
        twins[row].count == size || csr.length(row) > longest_nodal_row ? -1 : csr.find(row, row);
    if (own < 0) return field;
    double pulls[Nodes::most_found] = {};
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
      const Twin other = twins[csr.columns[entry]];
      if (other.count == size) pulls[other.rank] -= (conjugate(values[own]) * values[entry]).re;
    }
    for (int k = 0; k < size; ++k) field = pulls[k] > pulls[field] ? k : field;
    return field;
  });
}

Nodes nodes_of_twins(const SparseState& matrix, Index size) {
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const Array<Twin> found = find_twins(device, csr);
  const Twin* twins = found.data();
  const Array<Index> sums =
      prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) { return twins[row].first == row ? 1 : 0; });
  const Index* numbers = sums.data();
  return {size, total_of(sums), false,
          tabulate<std::int32_t>(device, csr.rows,
                                 [=] LACUNA_HD(Index row) { return numbers[twins[row].first]; }),
          fields_of_twins(device, csr, WideValues(*matrix.values), twins, static_cast<int>(size))};
}

}  // namespace

Nodes consecutive_nodes(Index rows, Index size) {
  Device& device = current_device();
  return {size, rows / size, true,
          tabulate<std::int32_t>(device, rows, [=] LACUNA_HD(Index row) { return row / size; }),
          tabulate<std::int32_t>(device, rows, [=] LACUNA_HD(Index row) { return row % size; })};
}

Nodes find_nodes(const LinearSystem& system, Index given, const char* who) {
  const Index rows = system.rows();
  if (given > 0 && rows % given != 0)
    fail<ShapeError>(who, ": the ", system.is_local() ? "matrix" : "rank", " has ", rows,
                     " rows, which block_size ", given, " doesn't divide");
  if (given > 0) return given > 1 ? consecutive_nodes(rows, given) : Nodes{1, rows};
  // A rank with few rows can't tell, and follows the others.
  constexpr Index least_rows = 256;
  const SparsePtr matrix = system.diagonal_block();
  const Index in_order =
      system.is_local() || rows >= least_rows ? unknowns_per_node(matrix->pattern->csr) : 0;
  const Index own = in_order == 1 && rows >= least_rows ? twins_per_node(matrix->pattern->csr) : in_order;
  const InnerProduct& inner = *system.inner();
  const auto size =
      static_cast<Index>(inner.combined(ReduceOp::max, static_cast<double>(greater<Index>(own, 1))));
  if (inner.holds_anywhere(own > 0 && own != size) || size == 1) return {1, rows};
  return in_order != 1 && rows % size == 0 ? consecutive_nodes(rows, size) : nodes_of_twins(*matrix, size);
}

bool are_components(const LinearSystem& system, const Nodes& nodes) {
  constexpr int is_silent = 0;
  constexpr int is_component = 1;
  constexpr int is_scalar = 2;
  const SparsePtr matrix = system.diagonal_block();
  const CsrView csr = matrix->pattern->csr;
  const WideValues values(*matrix->values);
  const std::int32_t* fields = nodes.field_of_row.data();
  const Votes votes = votes_of_rows(csr.rows, [=] LACUNA_HD(Index row) {
    if (csr.length(row) <= 1 || csr.length(row) > longest_nodal_row) return +is_silent;
    Complex<double> sum{};
    Complex<double> sum_of_others{};
    double norm = 0;
    double norm_of_others = 0;
    for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
      sum = sum + values[entry];
      norm += values.size(entry);
      if (fields[csr.columns[entry]] == fields[row]) continue;
      sum_of_others = sum_of_others + values[entry];
      norm_of_others += values.size(entry);
    }
    // The row takes a constant nearly to 0, but not a constant in its own field alone.
    const bool needs_all_fields = abs1(sum_of_others) > 1e-3 * norm && abs1(sum) < 0.1 * abs1(sum_of_others);
    return norm_of_others == 0 || needs_all_fields ? +is_scalar : +is_component;
  });
  return system.inner()->combined(ReduceOp::sum, votes[is_component] - votes[is_scalar]) >= 0;
}

}  // namespace lacuna::detail
