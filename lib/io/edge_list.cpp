// Edge lists, as SNAP and spreadsheets write them.
#include "front/any_expression.hpp"
#include "io/edge_columns.hpp"
#include "io/read.hpp"
#include "io/text_input.hpp"
#include "lacuna/io/edges.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

template <class R>
class EdgeParser {
 public:
  EdgeParser(ByteInput& bytes, const EdgeOptions& options)
      : input_(bytes), options_(options), nodes_(options.nodes) {}

  Contents read(const Request& request) {
    Index lines = 0;
    for (std::string_view block; !(block = input_.next_block(lines)).empty();) {
      LineReader reader(input_.name(), block, lines, any_separator_);
      for (; !reader.rest().empty(); reader.skip_line()) read_line(reader);
      lines = reader.lines_passed();
    }
    if (lines == 0) fail<ParseError>(input_.name(), ": the file is empty");
    // A list without edges may still have its heading.
    constexpr Index longest_title = 3;
    if (!columns_ && titles_ > (names_columns(above_) ? longest_title : 0))
      fail<ParseError>(input_.name(), ": no line starts with two node numbers; the last is '",
                       printable(above_), "'");
    Header header = sparse_header(input_.name(), {nodes_, nodes_}, edges_.count, request);
    header.field = columns_ && columns_->weight ? Field::real : Field::pattern;
    EntryLists<R> lists;
    lists.push_back(std::move(edges_));
    return {input_.name(), header, std::move(lists)};
  }

 private:
  static bool names_columns(std::string_view line) {
    const std::string lower = lower_case(line);
    const auto has = [&](const char* word) { return lower.find(word) != std::string::npos; };
    return (has("source") && has("target")) || (has("from") && has("to"));
  }

  /// SNAP has its heading in a comment.
  void read_comment(const LineReader& reader, std::string_view comment) {
    if (lower_case(comment).starts_with("%matrixmarket"))
      reader.refuse("this is a Matrix Market file; read it with read_sparse");
    if (names_columns(comment)) above_ = comment;
  }

  void read_line(const LineReader& reader) {
    std::string_view line = reader.rest_of_line();
    const auto first = std::ranges::find_if(line, [&](char c) { return !any_separator_.has(c); });
    if (first == line.end()) return;
    if (*first == '#' || *first == '%') return read_comment(reader, {first + 1, line.end()});
    line = line.substr(0, line.find(" #"));
    if (!columns_) columns_ = find_edge_columns(reader, line, above_, options_.weighted);
    if (columns_) return read_edge(reader, line);
    constexpr Index most_title_lines = 100;
    if (++titles_ > most_title_lines)
      reader.refuse("no line so far starts with two node numbers; nodes can't have names");
    above_ = line;
  }

  void read_edge(const LineReader& reader, std::string_view line) {
    split_fields(line, columns_->separator, fields_);
    const Index filled =
        std::ranges::count_if(fields_, [](std::string_view field) { return !field.empty(); });
    if (options_.weighted && filled != columns_->filled.value_or(filled))
      reader.refuse(text("the line has ", filled, " fields, but the first edge has ", *columns_->filled));
    const auto parsed = [&](std::size_t column, auto parse) {
      LineReader field(input_.name(), column < fields_.size() ? fields_[column] : "", reader.lines_passed());
      const auto value = parse(field);
      if (!field.rest().empty())
        field.refuse(text("the field '", printable(fields_[column]), "' isn't one number"));
      return value;
    };
    const auto node = [&](LineReader& field) {
      const Index first = options_.base == IndexBase::one ? 1 : 0;
      const Index number = field.index("the node");
      if (number < first || number - first >= largest_dimension)
        field.refuse(text("the node ", number, " is outside ", first, " to ", largest_dimension - 1 + first));
      nodes_ = greater(nodes_, number - first + 1);
      return static_cast<std::int32_t>(number - first);
    };
    edges_.cells.push_back({parsed(columns_->source, node), parsed(columns_->target, node)});
    if (columns_->weight)
      edges_.values.push_back(
          parsed(*columns_->weight, [](LineReader& field) { return field.number<R>("the weight"); }));
    ++edges_.count;
  }

  TextInput input_;
  const EdgeOptions& options_;
  Blanks any_separator_{table_separators};
  std::optional<EdgeColumns> columns_;
  std::string above_;
  Index titles_ = 0;
  std::vector<std::string_view> fields_;
  EntryList<R> edges_;
  Index nodes_;
};

/// An edge that is listed in both directions counts once.
SparsePtr in_both_directions(const SparsePtr& listed, const std::string& name) {
  const AnyExpression mirrored(Op::transpose, {listed});
  const SparsePtr twice = formed(hadamard_of(listed, {Op::spones, {mirrored}}));
  const SparsePtr twice_mirrored = formed({Op::transpose, {twice}});
  if (reduced(ReduceOp::sum, {Op::not_equal, {AnyVector(twice->values), AnyVector(twice_mirrored->values)}}) >
      0)
    fail<ParseError>(
        name, ": an edge is listed in both directions with different weights, so the graph isn't symmetric");
  return formed(listed - twice + mirrored);
}

}  // namespace

SparsePtr read_edges_file(const Source& source, DType dtype, const EdgeOptions& options) {
  check_dimensions("read_edges", options.nodes, options.nodes);
  const Request request{Kind::sparse, real_of(dtype), options.limits};
  return reporting_memory(source, [&] {
    Contents contents = read_unpacked(source, request, [&](ByteInput& input) {
      if (is_npy(input) || is_petsc(input))
        input.refuse("this is a binary file of NumPy or PETSc; read it with read_sparse");
      refuse_other_format(input);
      return request.dtype == DType::f32 ? EdgeParser<float>(input, options).read(request)
                                         : EdgeParser<double>(input, options).read(request);
    });
    if (contents.header.rows != contents.header.cols || contents.header.is_array)
      fail<ParseError>(contents.place,
                       ": this isn't a list of edges; read it with read_sparse or read_dense");
    const std::string name = contents.place;
    const bool is_weighted = contents.header.field != Field::pattern;
    if (options.symmetric && !is_weighted) contents.header.symmetry = Symmetry::symmetric;
    const SparsePtr listed = sparse_of(std::move(contents), request);
    if (!is_weighted) return formed({Op::spones, {listed}}, dtype);
    return formed(options.symmetric ? in_both_directions(listed, name) : listed, dtype);
  });
}

}  // namespace lacuna::detail
