#include "solve/structure/nodes.hpp"

#include "base/message.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/wide_values.hpp"

namespace lacuna::detail {
namespace {

Nodes nodes_of_twins(const SparseState& matrix, const Twins& found) {
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const Index size = found.usual_count;
  const Twin* twins = found.of_row.data();
  const Array<Index> sums =
      prefix_sums(device, csr.rows, [=] LACUNA_HD(Index row) { return twins[row].first == row ? 1 : 0; });
  const Index* numbers = sums.data();
  return {size, total_of(sums), false,
          tabulate<std::int32_t>(device, csr.rows,
                                 [=] LACUNA_HD(Index row) { return numbers[twins[row].first]; }),
          fields_of_twins(matrix, found)};
}

}  // namespace

Array<std::int32_t> fields_of_twins(const SparseState& matrix, const Twins& found) {
  Device& device = current_device();
  const CsrView csr = matrix.pattern->csr;
  const WideValues values(*matrix.values);
  const Twin* twins = found.of_row.data();
  const auto size = static_cast<int>(found.usual_count);
  return tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    int field = twins[row].rank % size;
    const Index own =
        twins[row].count == size || csr.length(row) > longest_twin_row ? -1 : csr.find(row, row);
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
  const Twins twins = in_order == 1 && rows >= least_rows ? find_twins(matrix->pattern->csr) : Twins{};
  const Index own = in_order == 1 ? twins.usual_count : in_order;
  const InnerProduct& inner = *system.inner();
  const auto size =
      static_cast<Index>(inner.combined(ReduceOp::max, static_cast<double>(greater<Index>(own, 1))));
  if (inner.holds_anywhere(own > 0 && own != size) || size == 1) return {1, rows};
  if (in_order == 1) return nodes_of_twins(*matrix, twins);
  return rows % size == 0 ? consecutive_nodes(rows, size)
                          : nodes_of_twins(*matrix, {size, exact_twins(matrix->pattern->csr)});
}

}  // namespace lacuna::detail
