#include "io/formats/edge_columns.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

constexpr std::array edge_separators{';', '\t', '|', ',', ' '};
constexpr const char* naming_advice = "name the columns source, target and weight in a heading";

/// Matches the lines above with the current one, as one separator splits it.
class ColumnFinder {
 public:
  ColumnFinder(const TableText& lines, const EdgeOptions& options, char separator)
      : lines_(lines), options_(options), columns_{separator} {
    split_fields(lines.row(), separator, fields_);
    for (std::size_t k = 0; k < fields_.size(); ++k) {
      if (!fields_[k].empty()) filled_.push_back(k);
    }
    columns_.filled = std::ssize(filled_);
  }

  std::optional<EdgeColumns> find() {
    if (filled_.size() < 2 || is_spaced_by_tabs()) return std::nullopt;
    find_heading();
    if (!(nodes_.are_named() ? take_named_nodes() : take_other_nodes())) return std::nullopt;
    check_titles();
    if (heading_ != nullptr) columns_.heading_line = heading_->number;
    columns_.has_heading_row = heading_ != nullptr && !heading_->is_comment;
    columns_.named = names_.size();
    if (!refusal_.empty()) lines_.refuse_at(heading_->number, refusal_);
    if (options_.weighted) take_weight();
    return columns_;
  }

 private:
  /// Whether the names go with the values in turn, however many tabs stand between them.
  bool is_spaced_by_tabs() const {
    const auto has_each_column = [&](std::string_view line) {
      return filled_fields(line, ' ').size() == filled_.size();
    };
    const auto repeats_tabs = [](std::string_view line) {
      return line.find("\t\t") != std::string_view::npos;
    };
    return columns_.separator == '\t' && has_each_column(lines_.row()) &&
           std::ranges::any_of(lines_.titles(), [&](const TitleLine& title) {
             return (repeats_tabs(title.text) || repeats_tabs(lines_.row())) && has_each_column(title.text) &&
                    names_node_columns(title.text);
           });
  }

  /// A name for each field, or for all but one. Otherwise nothing.
  TableFields names_in(const TitleLine& title) const {
    const std::size_t colon = title.is_comment ? title.text.find(": ") : std::string::npos;
    TableFields names =
        names_in(std::string_view(title.text).substr(colon != std::string::npos ? colon + 1 : 0));
    return names.empty() ? names_in(title.whole) : names;
  }

  TableFields names_in(std::string_view list) const {
    TableFields names;
    for (const std::size_t missing : {0, 1}) {
      for (const char separator : {columns_.separator, '\t', ',', ';', '|', ' '}) {
        split_fields(list, separator, names);
        while (names.size() > fields_.size() && names.back().empty()) names.pop_back();
        while (names.size() > fields_.size() && names.front().empty()) names.erase(names.begin());
        // Empty fields at a line's end may have no name, or have been left out.
        const bool is_own = separator == columns_.separator && missing == 0;
        if (is_own && names.size() > filled_.back() && names.size() < fields_.size())
          names.resize(fields_.size());
        if (names.size() + missing == fields_.size() && (is_own || node_columns(names).are_named()))
          return names;
        if (is_own && separator != ' ' && names.size() > fields_.size() && node_columns(names).are_named())
          return names;
      }
    }
    return {};
  }

  /// The first title that names both nodes, or else the last comment that does, as in SNAP's files, or else
  /// the last title if it has a name for each column.
  void find_heading() {
    for (const TitleLine& title : lines_.titles()) {
      TableFields names = names_in(title);
      const bool is_prose = title.is_comment && std::ranges::any_of(names, looks_like_value);
      if (is_prose || !node_columns(names).are_named()) continue;
      heading_ = &title;
      names_ = std::move(names);
      if (!title.is_comment) break;
    }
    if (heading_ != nullptr) {
      if (names_.size() < fields_.size()) add_missing_name();
      nodes_ = node_columns(names_);
      return;
    }
    const TitleLine* last = lines_.last_title();
    const TableFields names = last != nullptr ? names_in(*last) : TableFields();
    if (names.empty() || std::ranges::all_of(names, is_plain_integer) ||
        std::any_of(filled_.begin() + 1, filled_.end(), [&](std::size_t k) { return names[k].empty(); }))
      return;
    heading_ = last;
    names_ = names;
  }

  /// R leaves out the name of its row labels, which it quotes or counts from 1. SNAP leaves out the weights'.
  void add_missing_name() {
    const bool is_quoted = lines_.row().starts_with('"') && !lines_.row().ends_with('"');
    columns_.counts_rows = !is_quoted && !heading_->is_comment && names_.size() > 2 && fields_[0] == "1";
    if (is_quoted || columns_.counts_rows) {
      names_.insert(names_.begin(), "");
      return;
    }
    if (!heading_->is_comment && !heading_->is_declared)
      columns_.doubt = text("the heading has ", names_.size(), " names for ", fields_.size(),
                            " columns; name each, or set the option heading to true if the last has no name");
    names_.emplace_back("unnamed");
  }

  bool take_named_nodes() {
    fields_.resize(names_.size());
    for (std::vector<std::size_t>* columns : {&nodes_.sources, &nodes_.targets}) {
      std::erase_if(*columns, [&](std::size_t k) { return !is_decimal_number(fields_[k]); });
      if (columns->size() > 1)
        refusal_ = text("both '", printable(names_[(*columns)[0]]), "' and '",
                        printable(names_[(*columns)[1]]), "' may be the same node's column; ", naming_advice);
    }
    if (!nodes_.are_named()) return false;
    columns_.source = nodes_.sources[0];
    columns_.target = nodes_.targets[0];
    return true;
  }

  ColumnRole role(std::size_t column) const {
    return heading_ != nullptr ? role_of(names_[column]) : ColumnRole::unknown;
  }

  std::vector<std::size_t> filled_without(std::initializer_list<ColumnRole> roles) const {
    std::vector<std::size_t> columns = filled_;
    std::erase_if(columns, [&](std::size_t k) { return std::ranges::count(roles, role(k)) > 0; });
    return columns;
  }

  /// The first two columns that aren't known to be something else.
  bool take_other_nodes() {
    using enum ColumnRole;
    std::vector<std::size_t> open = filled_without({weight, quantity, aside});
    if (const auto others = filled_without({weight, quantity, aside, serial});
        others.size() == 2 && filled_without({weight, quantity}).size() < filled_.size())
      open = others;
    const std::string unclear = heading_ == nullptr
                                    ? ""
                                    : text("'", printable(heading_->text),
                                           "' doesn't say which columns are the nodes; ", naming_advice);
    if (open.size() < 2) {
      open = filled_;
      if (!heading_->is_declared)
        refusal_ = unclear + ", or set the option heading to true if they are the first two";
    } else if (open.size() > 2 && heading_ != nullptr) {
      if (role(open[0]) == serial)
        columns_.doubt = unclear;
      else if (!heading_->is_declared && options_.weighted)
        columns_.doubt = unclear + ", or set the option heading to true if they are the first two";
    }
    const bool is_reversed = role(open[0]) == target || role(open[1]) == source;
    columns_.source = open[is_reversed ? 1 : 0];
    columns_.target = open[is_reversed ? 0 : 1];
    return is_decimal_number(fields_[open[0]]) && is_decimal_number(fields_[open[1]]);
  }

  void check_titles() const {
    constexpr const char* rule = "nodes must be numbers, without separators";
    for (const TitleLine& title : lines_.titles()) {
      if (title.is_declared) continue;
      if (nodes_.are_named()) {
        if (title.number > heading_->number && !title.is_comment) lines_.refuse_title(title, rule);
        if (heading_->is_comment) lines_.check_title(title, columns_.separator, filled_.size(), rule);
        continue;
      }
      lines_.check_title(title, columns_.separator, filled_.size(), rule);
      if (&title == heading_) continue;
      if (!title.is_comment && filled_fields(title.text, columns_.separator).size() == filled_.size())
        lines_.refuse_title(title, rule);
      if (names_nodes_elsewhere(title))
        lines_.refuse_at(title.number,
                         text("'", printable(title.text), "' names the nodes, but doesn't match the ",
                              filled_.size(), " columns below it; give each column one name"));
    }
  }

  /// For a line that doesn't match the columns, and may be a sentence. It does no harm if it starts with the
  /// source.
  bool names_nodes_elsewhere(const TitleLine& title) const {
    std::string line = title.text;
    std::ranges::replace_if(
        line, [](char c) { return table_separators.find(c) != std::string_view::npos; }, ' ');
    const TableFields words = filled_fields(line, ' ');
    const NodeColumns pair = node_columns(words);
    if (!title.is_comment && pair.are_named() && pair.targets[0] == 0) return true;
    const auto source = std::ranges::find(words, ColumnRole::source, role_of);
    const auto target = std::ranges::find(words, ColumnRole::target, role_of);
    if (source == words.end() || target == words.end() || source == words.begin()) return false;
    const ColumnRole first = role_of(words.front());
    const bool is_short = !title.is_comment && words.size() <= 2 * filled_.size();
    return first == ColumnRole::target ||
           (is_short && filled_.size() > 2 && (first == ColumnRole::serial || first == ColumnRole::weight));
  }

  void take_weight() {
    std::vector<std::size_t> others;
    std::vector<std::size_t> weights;
    for (std::size_t k = 0; k < fields_.size(); ++k) {
      if (k == columns_.source || k == columns_.target || (heading_ == nullptr && fields_[k].empty()))
        continue;
      if (role(k) == ColumnRole::weight) weights.push_back(k);
      if (role(k) == ColumnRole::unknown || role(k) == ColumnRole::quantity) others.push_back(k);
    }
    const auto is_the_weight = [&](std::size_t k) { return lower_case(names_[k]) == "weight"; };
    if (std::ranges::any_of(weights, is_the_weight)) std::erase_if(weights, std::not_fn(is_the_weight));
    if (!weights.empty()) others = weights;
    for (const std::size_t k : others) {
      const bool has_digit = fields_[k].find_first_of("0123456789") != std::string_view::npos;
      if (heading_ != nullptr && role(k) == ColumnRole::unknown && !has_digit &&
          !looks_like_value(fields_[k]))
        columns_.remarks.push_back(k);
    }
    std::erase_if(others, [&](std::size_t k) { return std::ranges::count(columns_.remarks, k) > 0; });
    if (others.size() > 1)
      lines_.refuse(text("there are ", others.size(), " columns that may hold the weights; ", naming_advice,
                         ", or set the option weighted to false"));
    if (others.empty()) return;
    columns_.weight = others[0];
    if (role(others[0]) == ColumnRole::unknown && others[0] < lesser(columns_.source, columns_.target))
      columns_.doubt =
          text("the column '", printable(names_[others[0]]),
               "' may hold weights or row numbers; name it weight, or set the option weighted to false");
  }

  const TableText& lines_;
  const EdgeOptions& options_;
  EdgeColumns columns_;
  TableFields fields_;
  std::vector<std::size_t> filled_;
  const TitleLine* heading_ = nullptr;
  TableFields names_;
  NodeColumns nodes_;
  std::string refusal_;  // It holds only if the line turns out to be an edge.
};

}  // namespace

bool is_decimal_number(std::string_view field) {
  if (field.starts_with('+')) field.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  return error != std::errc::invalid_argument && end == field.data() + field.size();
}

std::optional<EdgeColumns> find_edge_columns(const TableText& lines, const EdgeOptions& options) {
  for (const char separator : edge_separators) {
    if (auto columns = ColumnFinder(lines, options, separator).find()) return columns;
  }
  return std::nullopt;
}

bool names_node_columns(std::string_view line) {
  return std::ranges::any_of(edge_separators, [&](char separator) {
    return node_columns(filled_fields(line, separator)).are_named();
  });
}

}  // namespace lacuna::detail
