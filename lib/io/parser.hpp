#pragma once

#include <vector>

#include "io/line_reader.hpp"
#include "io/text_input.hpp"
#include "lacuna/core/complex.hpp"

// Parses Matrix Market text. It knows nothing of devices.
namespace lacuna::detail {

enum class Field : std::uint8_t { real, complex, pattern };
enum class Symmetry : std::uint8_t { general, symmetric, skew, hermitian };

struct Header {
  bool is_vector = false;
  bool is_array = false;
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  Index rows = 0;
  Index cols = 1;
  Index entries = 0;  // Lines of data.
  Index line = 0;     // Of the sizes.
};

/// Consecutive lines of data, counted from 0. An array has no indices.
template <class T>
struct EntryList {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> cols;
  std::vector<T> values;
};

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
