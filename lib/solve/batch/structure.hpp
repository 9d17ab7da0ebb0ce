#pragma once

#include <future>

#include "ordering/ordering.hpp"
#include "solve/batch/batch.hpp"

namespace lacuna::detail::batch {

using ordering::Graph;
using ordering::Vertices;

/// A pattern's rows or columns, on the host and on the device.
struct StoredLines {
  StoredLines(Device& device, Graph lines, Vertices sources);

  Lines on_host() const {
    return {starts.data(), graph.adjacency.data(), entries.empty() ? nullptr : entries.data()};
  }
  Lines on_device() const { return {device_starts.data(), device_others.data(), device_entries.data()}; }

  Graph graph;
  Vertices starts;
  Vertices entries;
  Array<int> device_starts;
  Array<int> device_others;
  Array<int> device_entries;
};

/// An order of columns that fills in little, whichever rows are the pivots.
struct ColumnOrder {
  ColumnOrder() = default;
  ColumnOrder(Device& device, const Graph& rows, ordering::Order found);

  ordering::Order order;   // Its fill bounds that of each factor, but for dense rows.
  Index most_entries = 0;  // In both factors.
  Array<int> col_of_step;
  Array<int> step_of_col;
};

/// All that the solvers know from a square pattern alone.
struct Structure {
  explicit Structure(const Pattern& pattern);

  int size() const { return rows.graph.size(); }
  bool is_symmetric() const {
    return rows.starts == cols.starts && rows.graph.adjacency == cols.graph.adjacency;
  }
  int entries() const { return rows.starts.back(); }

  StoredLines rows;
  StoredLines cols;
  ordering::Order diagonal_order;  // For pivots on the diagonal.
  ColumnOrder of_columns;
  ColumnOrder of_rows;  // For the transpose.
};

/// Starts a part of the analysis, on a thread of its own unless the graph is small.
template <std::invocable Work>
auto started(const Graph& graph, Work work) {
  constexpr std::size_t fewest_entries = 4096;  // Such a part takes about 0.3 ms.
  return std::async(graph.adjacency.size() < fewest_entries ? std::launch::deferred : std::launch::async,
                    work);
}

/// The step at which each vertex is eliminated.
Vertices inverse_of(const Vertices& steps);

}  // namespace lacuna::detail::batch
