// Several threads take each row's elements in turn, and their results are then combined in a fixed order.
#include "storage/line_reductions.hpp"

#include <algorithm>

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

constexpr Index fan_in = 32;

/// Enough threads to fill a GPU, or for a sparse matrix a few entries each.
Index parts_for(const Lines& lines, Index rows) {
  constexpr Index enough_threads = Index{1} << 17;
  const Index mean_length = lines.is_sparse() ? lines.matrix.csr.nnz / lines.matrix.csr.rows : lines.cols;
  const bool is_across = !lines.is_sparse() &&
                         std::abs(lines.matrix.values.row_stride) < std::abs(lines.matrix.values.col_stride);
  return std::clamp<Index>(greater(enough_threads / rows, is_across ? 1 : fan_in), 1,
                           greater<Index>(mean_length / 4, 1));
}

Index left_after(Index count) { return count > fan_in ? left_after(ceil_div(count, fan_in)) : count; }

void run_first_stages(Device& device, Lines lines, Index rows) {
  const Index parts = lines.parts;
  const bool by_rows = lines.is_sparse() ||
                       std::abs(lines.matrix.values.col_stride) <= std::abs(lines.matrix.values.row_stride);
  for_each(device, rows * parts, [=] LACUNA_HD(Index thread) {
    const Position at = Extent{rows, parts, !by_rows}.at(thread);
    lines.partials[at.row * parts + at.col] = lines.part_of_row(at.row, at.col);
  });
  for (Index count = parts; count > fan_in; count = ceil_div(count, fan_in)) {
    const Index left = ceil_div(count, fan_in);
    for_each(device, rows * left, [=] LACUNA_HD(Index thread) {
      Partial* own = lines.partials + thread / left * parts;
      Partial total = lines.nothing();
      for (Index k = thread % left; k < count; k += left) total = lines.combine(total, own[k]);
      own[thread % left] = total;
    });
  }
}

void store_lines(Device& device, Lines lines, const DenseState& result) {
  const Strided out = strided(result);
  const DType dtype = result.dtype;
  for_each(device, result.rows, [=] LACUNA_HD(Index row) { store_as(out, dtype, {row, 0}, lines(row)); });
}

}  // namespace

PreparedLines prepare_lines(Device& device, const LineJob& job, Index rows) {
  Lines lines{job};
  if (rows > 0) lines.parts = parts_for(lines, rows);
  if (lines.parts == 1) return {lines, {}};
  const Array<Partial> partials = device.array<Partial>(rows * lines.parts);
  lines.partials = partials.data();
  lines.left = left_after(lines.parts);
  return {lines, [=, &device, kept = partials] { run_first_stages(device, lines, rows); }};
}

Task reduce_lines(Device& device, const LineJob& job, const DenseState& out) {
  if (out.rows == 0) return {};
  return [=, &device, prepared = prepare_lines(device, job, out.rows)] {
    if (prepared.first_stages) prepared.first_stages();
    store_lines(device, prepared.lines, out);
  };
}

}  // namespace lacuna::detail
