#pragma once

#include <optional>

#include "formats/analysis.hpp"
#include "storage/matrix_history.hpp"

namespace lacuna::detail {

/// Whether the format depends on the values, and not only on the pattern.
inline bool is_compact(Format format) { return format >= Format::row_table; }

/// A compact format that the values were found to fit.
struct CompactFacts {
  Format format;
  Index bytes;     // That a product reads.
  Index distinct;  // Rows or values in a table.
};

/// A sparse matrix in one orientation, as the planner sees it.
struct MatrixFacts {
  Index rows = 0;
  Index cols = 0;
  Index nnz = -1;  // Unknown for a temporary.
  DType dtype = DType::f64;
  bool transposed = false;
  bool is_temporary = true;
  bool is_wrapped = false;
  bool short_of_memory = false;
  bool capturing = false;
  bool in_foreign_graph = false;  // In a graph that the user captured, whose replays can't refresh a copy.
  FormatPolicy policy;
  Index products = 0;
  Index products_per_values = 0;  // For the current values or the previous ones, whichever is more.
  std::optional<Format> built;
  bool built_is_current = false;
  std::optional<Analysis> analysis;
  std::optional<CompactFacts> compact;
  bool has_sought_compact = false;
  bool misfits_pin = false;  // The values don't fit the pinned format, so `policy` names the sliced one.
  Index longest_row = -1;    // Unknown unless the matrix is small and reused.
  RowFacts row_facts;        // Gathered only for a product with a dense matrix.
};

}  // namespace lacuna::detail
