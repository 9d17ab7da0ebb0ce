#pragma once

#include "io/formats/contents.hpp"
#include "io/streams/line_reader.hpp"
#include "io/streams/text_input.hpp"

namespace lacuna::detail {

/// What AmgX's own line in a Matrix Market header says.
struct AmgxOptions {
  Index base = 1;
  std::vector<Index> block_sizes;
  // These follow the entries, in this order.
  bool has_diagonal = false;
  bool has_right_side = false;
  bool has_solution = false;

  bool has_more() const { return has_diagonal || has_right_side || has_solution; }
};

/// Parses Matrix Market text.
class Parser {
 public:
  /// Reads the header.
  Parser(ByteInput& bytes, const Request& request);

  /// Memory grows with what the file holds, not with what its header claims.
  Contents read_contents();

 private:
  LineReader reader_of(std::string_view lines, Index lines_before) const {
    return {input_.name(), lines, lines_before, blanks_};
  }
  bool find_line(bool skips_comments);
  void find_banner();
  void read_banner();
  void read_sizes();
  template <class T>
  EntryLists<T> read_entries();
  [[noreturn]] void refuse_at_end(const std::string& cause) const;

  // In amgx.cpp.
  void read_comment(const std::string& first_word);
  template <class T>
  std::vector<T> read_values(Index count, const char* what);
  template <class T>
  Contents with_amgx_parts(EntryLists<T> lists);

  const Request& request_;
  TextInput input_;
  Blanks blanks_{table_separators};  // Until the size line shows which of them the file has.
  LineReader reader_;
  Header header_;
  AmgxOptions amgx_;
  DType dtype_ = DType::f64;
  std::string sizes_location_;
};

}  // namespace lacuna::detail
