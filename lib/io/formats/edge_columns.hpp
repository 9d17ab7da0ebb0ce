#pragma once

#include "io/formats/edge_names.hpp"
#include "lacuna/io/edges.hpp"

namespace lacuna::detail {

/// Which columns of an edge list hold the nodes and the weight.
struct EdgeColumns {
  char separator;
  std::size_t source = 0;
  std::size_t target = 1;
  std::optional<std::size_t> weight = {};
  std::vector<std::size_t> remarks =
      {};                 // They might hold the weights, but the first edge has no number there.
  std::size_t named = 0;  // How many columns the heading has, if there is one.
  Index filled = 0;       // The first edge's fields that aren't empty.
  Index heading_line = 0;
  bool has_heading_row = false;  // As opposed to none, or one in a comment.
  bool counts_rows = false;      // The first column has no name, and must be 1, 2, 3 and so on.
  std::string doubt = {};        // Why the heading is ambiguous. A fractional weight settles it.
};

/// Nothing if the current line is a title or a heading. Throws ParseError where the meaning isn't clear, or a
/// line above may be a damaged edge.
std::optional<EdgeColumns> find_edge_columns(const TableText& lines, const EdgeOptions& options);

bool is_decimal_number(std::string_view field);

/// Whether it names the two nodes' columns, with any separator.
bool names_node_columns(std::string_view line);

}  // namespace lacuna::detail
