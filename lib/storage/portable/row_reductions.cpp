// Several threads take each row's elements in turn, and their results are then combined in a fixed order.
#include "storage/row_reductions.hpp"

#include <algorithm>

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

constexpr Index fan_in = 32;

/// Enough threads to fill a GPU, or for a sparse matrix a few entries each.
Index parts_for(const RowReducer& reducer, Index rows) {
  constexpr Index enough_threads = Index{1} << 17;
  const Index mean_length =
      reducer.is_sparse() ? reducer.matrix.csr.nnz / reducer.matrix.csr.rows : reducer.cols;
  const bool is_across = !reducer.is_sparse() && std::abs(reducer.matrix.values.row_stride) <
                                                     std::abs(reducer.matrix.values.col_stride);
  return std::clamp<Index>(greater(enough_threads / rows, is_across ? 1 : fan_in), 1,
                           greater<Index>(mean_length / 4, 1));
}

Index left_after(Index count) { return count > fan_in ? left_after(ceil_div(count, fan_in)) : count; }

void run_first_stages(Device& device, RowReducer reducer, Index rows) {
  const Index parts = reducer.parts;
  const bool by_rows = reducer.is_sparse() || std::abs(reducer.matrix.values.col_stride) <=
                                                  std::abs(reducer.matrix.values.row_stride);
  for_each(device, rows * parts, [=] LACUNA_HD(Index thread) {
    const Position at = Extent{rows, parts, !by_rows}.at(thread);
    reducer.partials[at.row * parts + at.col] = reducer.part_of_row(at.row, at.col);
  });
  for (Index count = parts; count > fan_in; count = ceil_div(count, fan_in)) {
    const Index left = ceil_div(count, fan_in);
    for_each(device, rows * left, [=] LACUNA_HD(Index thread) {
      Partial* own = reducer.partials + thread / left * parts;
      Partial total = reducer.nothing();
      for (Index k = thread % left; k < count; k += left) total = reducer.combine(total, own[k]);
      own[thread % left] = total;
    });
  }
}

void store_row_results(Device& device, RowReducer reducer, const DenseState& result) {
  const Strided out = strided(result);
  const DType dtype = result.dtype;
  for_each(device, result.rows, [=] LACUNA_HD(Index row) { store_as(out, dtype, {row, 0}, reducer(row)); });
}

}  // namespace

PreparedRowReducer prepare_row_reducer(Device& device, const RowReductionJob& job, Index rows) {
  RowReducer reducer{job};
  if (rows > 0) reducer.parts = parts_for(reducer, rows);
  if (reducer.parts == 1) return {reducer, {}};
  const Array<Partial> partials = device.array<Partial>(rows * reducer.parts);
  reducer.partials = partials.data();
  reducer.left = left_after(reducer.parts);
  return {reducer, [=, &device, kept = partials] { run_first_stages(device, reducer, rows); }};
}

Task reduce_each_row(Device& device, const RowReductionJob& job, const DenseState& out) {
  if (out.rows == 0) return {};
  return [=, &device, prepared = prepare_row_reducer(device, job, out.rows)] {
    if (prepared.first_stages) prepared.first_stages();
    store_row_results(device, prepared.reducer, out);
  };
}

}  // namespace lacuna::detail
