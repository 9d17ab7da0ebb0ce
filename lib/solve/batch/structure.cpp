#include "solve/batch/structure.hpp"

#include <colamd.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "solve/batch/schedule.hpp"

namespace lacuna::detail::batch {
namespace {

/// `each_edge` calls its argument with (from, to) for each edge, in the same order each time.
template <class EachEdge>
Graph graph_from(int size, EachEdge each_edge, Vertices* numbers = nullptr) {
  Graph graph{std::vector<Index>(size + 1), {}};
  each_edge([&](int from, int /*to*/) { ++graph.starts[from + 1]; });
  std::partial_sum(graph.starts.begin(), graph.starts.end(), graph.starts.begin());
  graph.adjacency.resize(graph.starts.back());
  if (numbers != nullptr) numbers->resize(graph.starts.back());
  std::vector<Index> next = graph.starts;
  int number = 0;
  each_edge([&](int from, int to) {
    if (numbers != nullptr) (*numbers)[next[from]] = number++;
    graph.adjacency[next[from]++] = to;
  });
  return graph;
}

StoredLines columns_of(Device& device, const Graph& rows) {
  Vertices entries;
  Graph cols = graph_from(
      rows.size(),
      [&](auto add) {
        for (int i = 0; i < rows.size(); ++i) {
          for (const int j : rows.neighbours(i)) add(j, i);
        }
      },
      &entries);
  return {device, std::move(cols), std::move(entries)};
}

Vertices colamd_order(const Graph& cols) {
  const Index size = cols.size();
  std::vector<Index> workspace(cols.adjacency.begin(), cols.adjacency.end());
  workspace.resize(colamd_l_recommended(std::ssize(workspace), size, size));
  std::vector<Index> order = cols.starts;
  std::array<Index, COLAMD_STATS> statistics{};
  if (colamd_l(size, size, std::ssize(workspace), workspace.data(), order.data(), nullptr,
               statistics.data()) == 0)
    throw std::logic_error("COLAMD refused a pattern");
  return {order.begin(), order.end() - 1};
}

bool is_dense_row(const Graph& rows, int i) {
  return std::ssize(rows.neighbours(i)) > ordering::hub_degree(rows.size());
}

/// Whichever rows are the pivots, each factor fits in the Cholesky factor of transpose(A) * A (George and
/// Ng). That fills in alike if each row joins just its first column to its others.
ordering::Order order_for_any_pivots(const Graph& rows, const Graph& cols) {
  Vertices steps = colamd_order(cols);
  const Vertices step_of = inverse_of(steps);
  const Graph stars = graph_from(rows.size(), [&](auto add) {
    for (int i = 0; i < rows.size(); ++i) {
      if (rows.neighbours(i).empty() || is_dense_row(rows, i)) continue;
      const int first = std::ranges::min(rows.neighbours(i), {}, [&](int j) { return step_of[j]; });
      for (const int j : rows.neighbours(i)) {
        add(first, j);
        add(j, first);
      }
    }
  });
  const ordering::Fill fill = ordering::fill_of(stars, steps);
  return {std::move(steps), {}, fill};
}

/// A dense row that is a pivot early spreads to the rows that it meets, so it needs room beyond any bound.
Index room_for_any_pivots(const Graph& rows, const ordering::Fill& fill) {
  constexpr Index slack = 4;
  constexpr Index cheap_entries = 5 << 20;  // 64 MB.
  const Index size = rows.size();
  Index dense_rows = 0;
  for (int i = 0; i < size; ++i) dense_rows += is_dense_row(rows, i) ? 1 : 0;
  const auto bound = static_cast<Index>(2 * fill.entries);
  return lesser(size * size,
                dense_rows == 0 ? bound : greater(slack * (bound + dense_rows * size), cheap_entries));
}

}  // namespace

Vertices inverse_of(const Vertices& steps) {
  Vertices step_of(steps.size());
  for (int step = 0; step < std::ssize(steps); ++step) step_of[steps[step]] = step;
  return step_of;
}

StoredLines::StoredLines(Device& device, Graph lines, Vertices sources)
    : graph(std::move(lines)),
      starts(graph.starts.begin(), graph.starts.end()),
      entries(std::move(sources)),
      device_starts(uploaded(device, starts)),
      device_others(uploaded(device, graph.adjacency)),
      device_entries(uploaded(device, entries)) {}

ColumnOrder::ColumnOrder(Device& device, const Graph& rows, ordering::Order found)
    : order(std::move(found)),
      most_entries(room_for_any_pivots(rows, order.fill)),
      col_of_step(uploaded(device, order.steps)),
      step_of_col(uploaded(device, inverse_of(order.steps))) {}

Structure::Structure(const Pattern& pattern)
    : rows(pattern.device(), ordering::graph_of(pattern), {}),
      cols(columns_of(pattern.device(), rows.graph)) {
  std::future diagonal = started(rows.graph, [&] { return ordering::minimum_degree(rows.graph); });
  std::future<ordering::Order> of_transpose;
  if (!is_symmetric())
    of_transpose = started(rows.graph, [&] { return order_for_any_pivots(cols.graph, rows.graph); });
  of_columns = ColumnOrder(pattern.device(), rows.graph, order_for_any_pivots(rows.graph, cols.graph));
  of_rows = of_transpose.valid() ? ColumnOrder(pattern.device(), cols.graph, of_transpose.get()) : of_columns;
  diagonal_order = diagonal.get();
}

}  // namespace lacuna::detail::batch
