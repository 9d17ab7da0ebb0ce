// Several threads take each row's elements in turn, and their results are then combined in a fixed order.
#include "storage/row_reductions.hpp"

#include <algorithm>

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

constexpr Index fan_in = 32;

bool is_across(const RowReducer& reducer) {
  return !reducer.is_sparse() &&
         std::abs(reducer.matrix.values.row_stride) < std::abs(reducer.matrix.values.col_stride);
}

/// Enough threads to fill a GPU, or for a sparse matrix a few entries each.
Index parts_for(const RowReducer& reducer, Index rows) {
  constexpr Index enough_threads = Index{1} << 17;
  const Index mean_length =
      reducer.is_sparse() ? reducer.matrix.csr.nnz / reducer.matrix.csr.rows : reducer.cols;
  return std::clamp<Index>(greater(enough_threads / rows, is_across(reducer) ? 1 : fan_in), 1,
                           greater<Index>(mean_length / 4, 1));
}

Index left_after(Index count) { return count > fan_in ? left_after(ceil_div(count, fan_in)) : count; }

void run_first_stages(Device& device, RowReducer reducer, Index rows) {
  const Index parts = reducer.parts;
  const bool by_rows = !is_across(reducer);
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

/// The first stage for a dense matrix's extremes on the CPU, where a part is a run of neighbouring columns.
template <class T>
void find_extremes_on_host(Device& device, const RowReducer& reducer, Index rows) {
  const Index together = is_across(reducer) ? 256 : 1;  // Rows, so that memory is read in order.
  const Index parts = reducer.parts;
  const Index pieces = ceil_div(rows, together) * parts;
  const Index tasks = lesser(pieces, task_count(rows * reducer.cols, 8 * loop_grain));
  const auto search = [=, values = reducer.matrix.values, sign = reducer.sign()](Index piece) {
    const Index top = piece / parts * together;
    const Index bottom = lesser(top + together, rows);
    const Index first = even_cut(reducer.cols, piece % parts, parts);
    const Index end = even_cut(reducer.cols, piece % parts + 1, parts);
    Partial* best = reducer.partials + piece % parts;
    const auto at = [&](Index row, Index col) {
      return Partial{sign * real_part(values.element<T>({reducer.first_row + row, col})),
                     static_cast<double>(col), 0};
    };
    const auto improve = [](Partial& own, const Partial& next) {
      if (!(next.first <= own.first) && !std::isnan(own.first)) [[unlikely]]
        own = next;
    };
    if (together == 1) {
      Partial own = at(top, first);
      for (Index col = first + 1; col < end; ++col) improve(own, at(top, col));
      best[top * parts] = own;
      return;
    }
    for (Index row = top; row < bottom; ++row) best[row * parts] = at(row, first);
    for (Index col = first + 1; col < end; ++col) {
      for (Index row = top; row < bottom; ++row) improve(best[row * parts], at(row, col));
    }
  };
  ++device.counters.launches;
  share_tasks(tasks, [&](Index task, int /*thread*/) {
    loop_on_host(even_cut(pieces, task, tasks), even_cut(pieces, task + 1, tasks), search);
  });
}

void store_row_results(Device& device, RowReducer reducer, const DenseState& result) {
  const Strided out = strided(result);
  const DType dtype = result.dtype;
  for_each(device, result.rows, [=] LACUNA_HD(Index row) { store_as(out, dtype, {row, 0}, reducer(row)); });
}

}  // namespace

PreparedRowReducer prepare_row_reducer(Device& device, const RowReductionJob& job, Index rows) {
  RowReducer reducer{job};
  const bool is_on_host = !device.info().is_gpu;
  const bool seeks_on_host =
      is_on_host && reducer.seeks_extreme() && !reducer.is_sparse() && reducer.cols >= fan_in;
  const bool takes_whole_rows = is_on_host && rows >= 2 * loop_grain && !is_across(reducer);
  if (rows > 0 && seeks_on_host) {
    reducer.parts = std::clamp<Index>(reducer.cols / loop_grain, 2, fan_in);
  } else if (rows > 0 && !takes_whole_rows) {
    reducer.parts = parts_for(reducer, rows);
  }
  if (reducer.parts == 1) return {reducer, {}};
  const Array<Partial> partials = device.array<Partial>(rows * reducer.parts);
  reducer.partials = partials.data();
  reducer.left = left_after(reducer.parts);
  return {reducer, [=, &device, kept = partials] {
            if (!seeks_on_host) return run_first_stages(device, reducer, rows);
            dispatch(reducer.matrix.dtype,
                     [&]<class T>(T) { find_extremes_on_host<T>(device, reducer, rows); });
          }};
}

Task reduce_each_row(Device& device, const RowReductionJob& job, const DenseState& out) {
  if (out.rows == 0) return {};
  return [=, &device, prepared = prepare_row_reducer(device, job, out.rows)] {
    if (prepared.first_stages) prepared.first_stages();
    store_row_results(device, prepared.reducer, out);
  };
}

}  // namespace lacuna::detail
