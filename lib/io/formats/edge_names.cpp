#include "io/formats/edge_names.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

/// Lists of names, each between spaces.
constexpr std::string_view source_names = " source from src origin sender ";
constexpr std::string_view target_names = " target to dst dest destination receiver sink ";
constexpr std::string_view weight_names = " weight weights wt value values val w ";
constexpr std::string_view quantity_names =
    " cost length distance dist capacity count amount rating score strength flow km data ";
constexpr std::string_view serial_names = " id index idx no nr num number key edge e f row object unnamed0 ";
constexpr std::string_view aside_names = " label name type time timestamp date ";

bool is_among(std::string_view names, const std::string& word) {
  return names.find(" " + word + " ") != std::string_view::npos;
}

/// In lower case. FromNodeId and from_node_id have the same three.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t k = 0; k < name.size(); ++k) {
    const char c = name[k];
    const bool is_upper = c >= 'A' && c <= 'Z';
    const bool is_kept = is_upper || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c & 0x80) != 0;
    if (!words.back().empty() && (!is_kept || (is_upper && name[k - 1] >= 'a'))) words.emplace_back();
    if (is_kept) words.back() += lower_case({&c, 1});
  }
  return words;
}

/// Without the words that any node's column may have, so that FromNodeId gives "from".
std::string core_of_name(std::string_view name) {
  std::string core;
  for (const std::string& word : words_of_name(name)) core += word;
  for (const std::string_view filler : {"id", "index", "idx", "node", "vertex"}) {
    if (core.size() > filler.size() && core.ends_with(filler)) core.resize(core.size() - filler.size());
    if (core.size() > filler.size() && core.starts_with(filler) && core != "idx")
      core.erase(0, filler.size());
  }
  return core;
}

/// Those with the first of the wanted cores that any has.
std::vector<std::size_t> columns_with_core(const std::vector<std::string>& cores, std::string_view wanted) {
  std::vector<std::size_t> columns;
  for (const std::string_view one : filled_fields(wanted, ' ')) {
    for (std::size_t k = 0; k < cores.size(); ++k) {
      if (cores[k] == one) columns.push_back(k);
    }
    if (!columns.empty()) break;
  }
  return columns;
}

}  // namespace

ColumnRole role_of(std::string_view name) {
  const std::string core = core_of_name(name);
  const std::vector<std::string> words = words_of_name(name);
  const auto has = [&](std::string_view names) {
    return is_among(names, core) || std::ranges::any_of(words, [&](const std::string& word) {
             return word.size() > 1 && is_among(names, word);
           });
  };
  if (core.empty() || has(aside_names)) return ColumnRole::aside;
  if (has(weight_names)) return ColumnRole::weight;
  if (has(quantity_names)) return ColumnRole::quantity;
  if (has(source_names) != has(target_names))
    return has(source_names) ? ColumnRole::source : ColumnRole::target;
  return is_among(serial_names, core) ? ColumnRole::serial : ColumnRole::unknown;
}

NodeColumns node_columns(const TableFields& names) {
  constexpr std::size_t most_columns = 1000;
  TableFields filled = names;
  std::erase(filled, "");
  if (names.size() > most_columns ||
      (std::ranges::any_of(filled, is_plain_integer) && !is_column_numbering(filled)))
    return {};
  std::vector<std::string> cores;
  for (const std::string_view name : names) cores.push_back(core_of_name(name));
  const auto pair = [&](std::string_view first, std::string_view second) {
    return NodeColumns{columns_with_core(cores, first), columns_with_core(cores, second)};
  };

  NodeColumns found = pair(source_names, target_names);
  for (auto [columns, role] :
       {std::pair(&found.sources, ColumnRole::source), std::pair(&found.targets, ColumnRole::target)}) {
    if (!columns->empty()) continue;
    for (std::size_t k = 0; k < names.size(); ++k) {
      if (role_of(names[k]) == role) columns->push_back(k);
    }
  }
  using Names = std::pair<const char*, const char*>;
  for (const auto& [first, second] :
       {Names{"i row", "j col column"}, {"u", "v"}, {"0", "1"}, {"1", "2"}, {"a", "b"}}) {
    if (!found.are_named()) found = pair(first, second);
  }
  // Such as protein1 and protein2, or user_a and user_b.
  for (std::size_t k = 0; k < cores.size() && !found.are_named(); ++k) {
    if (cores[k].empty() || std::string_view("01a").find(cores[k].back()) == std::string_view::npos ||
        role_of(names[k]) != ColumnRole::unknown)
      continue;
    std::string next = cores[k];
    ++next.back();
    found = pair(cores[k], next);
  }
  for (const auto& [first, second] : {Names{"start", "end"}, {"v", "w"}, {"x", "y"}}) {
    if (!found.are_named()) found = pair(first, second);
  }
  return found.are_named() ? found : NodeColumns{};
}

}  // namespace lacuna::detail
