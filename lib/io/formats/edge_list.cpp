// Edge lists, as SNAP and spreadsheets write them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "dynamic/statements.hpp"
#include "io/formats/edge_columns.hpp"
#include "io/formats/read.hpp"
#include "lacuna/io/edges.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

template <class R>
class EdgeParser {
 public:
  EdgeParser(ByteInput& bytes, const EdgeOptions& options)
      : lines_(bytes), options_(options), base_(options.base == IndexBase::one ? 1 : 0) {}

  Contents read(const Request& request) {
    while (lines_.next_row()) {
      if (lines_.has_only_separators()) continue;
      if (!columns_ && !starts_edges()) continue;
      lines_.is_comment() ? check_comment(lines_.row(), lines_.line_number()) : read_edge();
    }
    if (lines_.line_number() == 0) fail<ParseError>(lines_.name(), ": the file is empty");
    tabs_.check_end(lines_);
    columns_ ? check_first_line() : check_titles_alone();
    const Index nodes = std::max({options_.nodes, largest_ + 1 - base_, sized_nodes_});
    Header header = sparse_header(lines_.name(), {nodes, nodes}, edges_.count, request);
    header.field = columns_ && columns_->weight ? Field::real : Field::pattern;
    EntryLists<R> lists;
    lists.push_back(std::move(edges_));
    return {lines_.name(), header, std::move(lists)};
  }

 private:
  /// Whether the current line is the first edge. If not, it is kept as a title.
  bool starts_edges() {
    const bool is_first = !lines_.is_comment() && lines_.last_title() == nullptr;
    const bool is_declared = is_first && options_.heading == true;
    if (!lines_.is_comment() && !is_declared) columns_ = find_edge_columns(lines_, options_);
    if (is_declared || (columns_ && !columns_->has_heading_row && options_.heading != true)) {
      first_line_ = lines_.row();
      first_number_ = lines_.line_number();
    }
    if (!columns_) {
      if (is_first && options_.heading == false)
        lines_.refuse(text("'", printable(lines_.row()), "' isn't an edge; nodes must be numbers"));
      lines_.keep_as_title(is_declared,
                           "no line so far starts with two node numbers; nodes can't have names");
      return false;
    }
    for (const TitleLine& title : lines_.titles()) {
      if (title.is_comment && title.number > columns_->heading_line) check_comment(title.text, title.number);
    }
    if (columns_->separator == ' ' || (columns_->separator == '\t' && columns_->named == 0))
      allow_several_tabs();
    return true;
  }

  /// Counts the columns by their values, if the first edge has only tabs between those.
  void allow_several_tabs() {
    if (std::ssize(filled_fields(lines_.row(), '\t')) != columns_->filled) return;
    split_fields(lines_.row(), '\t', fields_);
    for (const TitleLine& title : lines_.titles()) {
      const std::size_t names = filled_fields(title.text, '\t').size();
      if (std::cmp_greater(names, columns_->filled) && names <= fields_.size() &&
          names_node_columns(title.text))
        lines_.refuse(text("a value is missing, since the heading has ", names, " names"));
    }
    if (columns_->separator == '\t') {
      const auto close_up = [&](std::size_t& column) {
        column -= std::count(fields_.begin(), fields_.begin() + static_cast<Index>(column), "");
      };
      close_up(columns_->source);
      close_up(columns_->target);
      if (columns_->weight) close_up(*columns_->weight);
    }
    tabbed_columns_ = 1 + std::max({columns_->source, columns_->target, columns_->weight.value_or(0)});
  }

  /// Refuses a comment that could be an edge whose label starts with the comment's mark.
  void check_comment(std::string_view comment, Index line) {
    if (columns_->named == 0 || columns_->source == 0 || columns_->target == 0 || comment.starts_with(' '))
      return;
    split_fields(comment, columns_->separator, fields_);
    if (fields_.size() == columns_->named && is_plain_integer(fields_[columns_->source]) &&
        is_plain_integer(fields_[columns_->target]))
      lines_.refuse_at(line,
                       "this may be a comment or an edge; put a space after a comment's mark, or take the "
                       "mark out of the label");
  }

  void check_fields() const {
    const auto refuse_count = [&](Index count, const char* other, Index expected) {
      const bool follows_first = edges_.count == 1 && first_number_ > 0 && !options_.heading;
      lines_.refuse(
          text("the line has ", count, " fields, but the ", other, " has ", expected,
               follows_first ? "; if that is a heading or gives sizes, set the option heading to true" : ""));
    };
    const Index filled = std::ssize(fields_) - std::ranges::count(fields_, "");
    const bool has_new_first = columns_->source > 0 && !fields_.empty() && !fields_[0].empty();
    if (columns_->named == 0 && (options_.weighted || has_new_first) && filled != columns_->filled)
      refuse_count(filled, "first edge", columns_->filled);
    for (std::size_t k = columns_->named; columns_->named > 0 && k < fields_.size(); ++k) {
      if (!fields_[k].empty()) refuse_count(k + 1, "heading", columns_->named);
    }
    for (const std::size_t k : columns_->remarks) {
      if (is_decimal_number(field(k)))
        lines_.refuse(text("'", printable(field(k)),
                           "' may be a weight, but the first edge has none in that column; fill it in, or "
                           "set the option weighted to false"));
    }
    // A spreadsheet's row of totals would be mistaken for an edge.
    if (const std::string_view label = field(0);
        !label.empty() && label[0] >= 'A' && columns_->source > 0 && columns_->target > 0) {
      const std::string word = lower_case(label);
      if (word == "total" || word == "totals" || word == "grand total" || word == "sum")
        lines_.refuse("this may be an edge or a row of totals; delete it, or change its label");
    }
    if (columns_->counts_rows && field(0) != std::to_string(edges_.count + 1))
      lines_.refuse(
          "the heading is one name short, and the first column doesn't count the rows; name each column");
  }

  std::string_view field(std::size_t column) const { return column < fields_.size() ? fields_[column] : ""; }

  std::int32_t node(std::size_t column) {
    const Index number = lines_.index(field(column), "the node");
    if (number < base_ || number - base_ >= largest_dimension)
      lines_.refuse(text("the node ", number, " is outside ", base_, " to ", largest_dimension - 1 + base_));
    largest_ = greater(largest_, number);
    return static_cast<std::int32_t>(number - base_);
  }

  void read_edge() {
    split_fields(lines_.row(), columns_->separator, fields_);
    if (tabbed_columns_ > 0) std::erase(fields_, "");
    check_fields();
    if (tabbed_columns_ > 0) tabs_.check_row(lines_, tabbed_columns_);
    edges_.cells.push_back({node(columns_->source), node(columns_->target)});
    if (columns_->weight) {
      const R weight = edges_.values.emplace_back(lines_.number<R>(field(*columns_->weight), "the weight"));
      has_fraction_ |= weight != std::floor(weight);
    }
    has_later_integer_ =
        has_later_integer_ ||
        (edges_.count > 0 && is_plain_integer(field(columns_->weight.value_or(columns_->target))));
    ++edges_.count;
  }

  /// The number of nodes, if the first line is "rows columns entries" or "nodes edges" for the edges from
  /// this one on.
  std::optional<Index> size_in(const TableFields& first, Index first_edge) const {
    if (first.size() < 2 || first.size() > 3 || !std::ranges::all_of(first, is_plain_integer) ||
        edges_.count == first_edge)
      return std::nullopt;
    const auto count = [&](std::size_t k) { return lines_.index(first[k], "the size"); };
    if (first.back() != std::to_string(edges_.count - first_edge)) return std::nullopt;
    const Index size = greater(count(0), count(first.size() - 2));
    bool has_zero = false;
    bool has_size = false;
    for (const Cell cell : std::span(edges_.cells).subspan(first_edge)) {
      if (greater(cell.row, cell.col) + base_ > size) return std::nullopt;
      has_zero |= lesser(cell.row, cell.col) + base_ == 0;
      has_size |= greater(cell.row, cell.col) + base_ == size;
    }
    return has_zero && has_size ? std::nullopt : std::optional(size);
  }

  /// Some meanings of the first line show only once all are read.
  void check_first_line() {
    if (!columns_->doubt.empty() && !has_fraction_) lines_.refuse_at(columns_->heading_line, columns_->doubt);
    const TableFields first = filled_fields(first_line_, columns_->separator);
    if (options_.heading == true) sized_nodes_ = size_in(first, 0).value_or(0);
    if (options_.heading) return;
    const bool is_numbering =
        columns_->separator != ' ' && is_column_numbering(first) && edges_.count > 1 && !has_later_integer_;
    if (is_numbering || size_in(first, 1))
      lines_.refuse_at(first_number_,
                       text("'", printable(first_line_), "' may be an edge, or ",
                            is_numbering ? "the numbers that pandas gives columns" : "give the sizes",
                            "; set the option heading to false or true"));
  }

  /// A list without edges may still have its heading.
  void check_titles_alone() const {
    const TitleLine* last = lines_.last_title();
    if (last == nullptr || last->is_declared) return;
    for (const TitleLine& title : lines_.titles()) {
      if (!title.is_comment && names_node_columns(title.text) != (&title == last))
        lines_.refuse_at(
            last->number,
            text("no line starts with two node numbers, written without separators; the last is '",
                 printable(last->text), "'"));
    }
  }

  TableText lines_;
  const EdgeOptions& options_;
  Index base_;
  std::optional<EdgeColumns> columns_;
  TableFields fields_;
  TabbedRows tabs_;
  std::size_t tabbed_columns_ = 0;  // How many are read, if several tabs may stand between them.
  EntryList<R> edges_;
  Index largest_ = -1;
  Index sized_nodes_ = 0;
  std::string first_line_;  // The declared heading, or else the first edge if there is no heading.
  Index first_number_ = 0;
  bool has_fraction_ = false;
  bool has_later_integer_ = false;
};

/// An edge that is listed in both directions counts once.
SparsePtr in_both_directions(const SparsePtr& listed, const std::string& name) {
  const AnyExpression mirrored = transpose(listed);
  const SparsePtr twice = formed(hadamard(listed, spones(mirrored)));
  const SparsePtr twice_mirrored = formed(transpose(twice));
  if (reduced(ReduceOp::sum, {Op::not_equal, {AnyVector(twice->values), AnyVector(twice_mirrored->values)}}) >
      0)
    fail<ParseError>(
        name, ": an edge is listed in both directions with different weights, so the graph isn't symmetric");
  return formed(listed - twice + mirrored);
}

}  // namespace

SparsePtr read_edges_file(const Source& source, DType dtype, const EdgeOptions& options) {
  if (is_half(dtype)) return rounded_matrix(source, read_edges_file(source, DType::f64, options), dtype);
  check_dimensions("read_edges", options.nodes, options.nodes);
  const Request request{Kind::sparse, real_of(dtype), options.limits};
  return reporting_memory(source, [&] {
    Contents contents = read_unpacked(source, request, [&](ByteInput& input, const Request& /*same*/) {
      if (is_npy(input) || is_petsc(input))
        input.refuse("this is a binary file of NumPy or PETSc; read it with read_sparse");
      if (is_harwell_boeing(input)) input.refuse("this is a Harwell-Boeing file; read it with read_sparse");
      refuse_other_format(input);
      return dispatch<real_types>(request.dtype,
                                  [&]<class R>(R) { return EdgeParser<R>(input, options).read(request); });
    });
    if (contents.header.rows != contents.header.cols || contents.header.is_array)
      fail<ParseError>(contents.location,
                       ": this isn't a list of edges; read it with read_sparse or read_dense");
    const std::string name = contents.location;
    const bool is_weighted = contents.header.field != Field::pattern;
    if (options.symmetric && !is_weighted) contents.header.symmetry = FileSymmetry::symmetric;
    const SparsePtr listed = sparse_of(std::move(contents), request);
    if (!is_weighted) return formed(spones(listed), dtype);
    return formed(options.symmetric ? in_both_directions(listed, name) : listed, dtype);
  });
}

}  // namespace lacuna::detail
