#pragma once

#include <vector>

#include "io/entries.hpp"
#include "io/line_reader.hpp"
#include "io/text_input.hpp"

// Parses Matrix Market text. It knows nothing of devices.
namespace lacuna::detail {

class Parser {
 public:
  /// Reads the header.
  Parser(const Source& source, DType dtype);

  const Header& header() const { return header_; }

  /// Memory grows with what the file holds, not with what its header claims.
  template <class T>
  std::vector<EntryList<T>> read_entries();

  /// For what is wrong with the sizes.
  [[noreturn]] void refuse_sizes(const std::string& cause) const;

 private:
  bool find_line(bool skips_comments);
  void read_banner();
  void read_sizes();
  [[noreturn]] void refuse_at_end(const std::string& cause) const;

  TextInput input_;
  LineReader reader_;
  Header header_;
};

}  // namespace lacuna::detail
