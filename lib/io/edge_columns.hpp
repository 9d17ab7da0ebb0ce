#pragma once

#include <optional>
#include <vector>

#include "io/line_reader.hpp"

namespace lacuna::detail {

/// A line's fields, without blanks and quotation marks around them. A space as the separator stands for any
/// white space.
void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields);

/// Where the lines of an edge list have their numbers.
struct EdgeColumns {
  char separator;
  std::size_t source;
  std::size_t target;
  std::optional<std::size_t> weight;
  std::optional<Index> filled;  // The fields that aren't empty, where no heading says what they are.
};

/// Nothing if the line is a title or a heading. `above` is the last line that was. Throws ParseError, at the
/// reader's line, where the meaning isn't clear.
std::optional<EdgeColumns> find_edge_columns(const LineReader& reader, std::string_view line,
                                             std::string_view above, bool is_weighted);

}  // namespace lacuna::detail
