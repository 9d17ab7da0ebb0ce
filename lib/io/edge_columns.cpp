#include "io/edge_columns.hpp"

#include <algorithm>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

using Fields = std::vector<std::string_view>;

bool is_number(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  return error != std::errc::invalid_argument && end == field.data() + field.size();
}

std::optional<std::size_t> column_named(const Fields& heading,
                                        std::initializer_list<std::string_view> starts) {
  const auto found = std::ranges::find_if(heading, [&](std::string_view field) {
    const std::string name = lower_case(field);
    // A short name such as "to" may go on with "_id" or "NodeId", but isn't the start of "total".
    return std::ranges::any_of(starts, [&](std::string_view start) {
      return name.starts_with(start) &&
             (name.size() == start.size() || name[start.size()] < 'a' ||
              name.substr(start.size()).starts_with("node") || name.substr(start.size()) == "id");
    });
  });
  return found != heading.end() ? std::optional<std::size_t>(found - heading.begin()) : std::nullopt;
}

std::vector<std::size_t> filled_columns(const Fields& fields) {
  std::vector<std::size_t> columns;
  for (std::size_t k = 0; k < fields.size(); ++k) {
    if (!fields[k].empty()) columns.push_back(k);
  }
  return columns;
}

std::optional<EdgeColumns> with_separator(const LineReader& reader, std::string_view line,
                                          std::string_view above, char separator, bool is_weighted) {
  Fields fields;
  Fields heading;
  split_fields(line, separator, fields);
  split_fields(above, separator, heading);
  // R and pandas give the column of row numbers no name.
  if (heading.size() + 1 == fields.size() && !fields.back().empty()) heading.insert(heading.begin(), "");
  const auto source = column_named(heading, {"source", "from", "src", "row", "origin", "i"});
  const auto target =
      column_named(heading, {"target", "to", "dst", "dest", "destination", "col", "column", "j"});
  const bool is_named = source && target && heading.size() == fields.size();
  std::vector<std::size_t> others = filled_columns(is_named ? heading : fields);
  if (others.size() < 2) return std::nullopt;
  EdgeColumns columns{separator, is_named ? *source : others[0], is_named ? *target : others[1], {}, {}};
  if (!is_number(fields[columns.source]) || !is_number(fields[columns.target])) return std::nullopt;

  if (!is_named) {
    columns.filled = std::ssize(others);
    if (filled_columns(heading) == others &&
        is_number(heading[columns.source]) != is_number(heading[columns.target]))
      reader.refuse(text("the line before this, '", printable(above),
                         "', may be an edge or a heading; nodes must be numbers"));
    if (heading.size() == fields.size() && heading[columns.source].empty() &&
        filled_columns(heading).size() + 1 == others.size() && others.size() > 2)
      reader.refuse(
          "the first column has no heading, and may be row numbers; remove it, or name the columns source "
          "and target");
  }
  if (!is_weighted) return columns;
  if (is_named) columns.weight = column_named(heading, {"weight", "weights", "value", "val", "w"});
  if (columns.weight) return columns;
  std::erase_if(others, [&](std::size_t k) {
    return k == columns.source || k == columns.target ||
           (is_named &&
            column_named({heading[k]}, {"id", "index", "label", "type", "time", "timestamp", "date"}));
  });
  if (others.size() > 1)
    reader.refuse(text("there are ", others.size(),
                       " columns beside the two nodes; name the columns source, target and weight in a "
                       "heading, or pass {.weighted = false}"));
  if (!others.empty()) columns.weight = others.front();
  return columns;
}

}  // namespace

void split_fields(std::string_view line, char separator, Fields& fields) {
  fields.clear();
  const auto add = [&](std::string_view field) {
    while (!field.empty() && white_space.has(field.front())) field.remove_prefix(1);
    while (!field.empty() && white_space.has(field.back())) field.remove_suffix(1);
    if (separator != ' ' || !field.empty()) fields.push_back(field);
  };
  bool is_quoted = false;
  std::size_t first = 0;
  for (std::size_t k = 0; k < line.size(); ++k) {
    is_quoted = is_quoted != (line[k] == '"');
    if (is_quoted || (line[k] != separator && (separator != ' ' || line[k] != '\t'))) continue;
    add(line.substr(first, k - first));
    first = k + 1;
  }
  add(line.substr(first));
}

std::optional<EdgeColumns> find_edge_columns(const LineReader& reader, std::string_view line,
                                             std::string_view above, bool is_weighted) {
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    if (auto columns = with_separator(reader, line, above, separator, is_weighted)) return columns;
  }
  if (line.find_first_not_of("0123456789.,;|+'\" \t") == std::string_view::npos)
    reader.refuse(text("'", printable(line),
                       "' is neither an edge nor a title; write each node's number without separators, or "
                       "start a comment with #"));
  return std::nullopt;
}

}  // namespace lacuna::detail
