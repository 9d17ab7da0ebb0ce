// What AmgX adds to Matrix Market: a line of options, and arrays after the entries.
#include "io/formats/parser.hpp"

namespace lacuna::detail {

void Parser::read_comment(const std::string& first_word) {
  const bool has_options = first_word == "%%amgx" || first_word == "%%nvamg";
  for (std::string word; has_options && !(word = reader_.keyword()).empty();) {
    if (word == "base0") amgx_.base = 0;
    amgx_.has_diagonal |= word == "diagonal";
    amgx_.has_right_side |= word == "rhs";
    amgx_.has_solution |= word == "solution";
    if (Index size = 0; std::from_chars(word.data(), word.data() + word.size(), size).ec == std::errc{})
      amgx_.block_sizes.push_back(size);
  }
  reader_.skip_line();
}

/// Line ends don't matter among these.
template <class T>
std::vector<T> Parser::read_values(Index count, const char* what) {
  std::vector<T> values;
  const auto next = [&] {
    if (!find_line(true))
      refuse_at_end(text("the file ends after ", values.size(), " of the ", count, " values of ", what));
    return reader_.number<RealPart<T>>("the value");
  };
  while (std::ssize(values) < count) {
    Complex<RealPart<T>> value{next(), 0};
    if (header_.field == Field::complex) value.im = next();
    values.push_back(convert<T>(value));
  }
  return values;
}

template <class T>
Contents Parser::with_amgx_parts(EntryLists<T> lists) {
  if (amgx_.has_diagonal) {
    const Index size = amgx_.block_sizes.empty() ? 1 : amgx_.block_sizes.front();
    if (header_.is_array || header_.field == Field::pattern || header_.rows != header_.cols || size < 1 ||
        header_.rows % size != 0 || (!amgx_.block_sizes.empty() && amgx_.block_sizes.back() != size))
      fail<ParseError>(
          sizes_location_,
          ": a separate diagonal needs a square matrix of values, in square blocks that divide it");
    const std::vector<T> values = read_values<T>(header_.rows * size, "the diagonal");
    EntryList<T>& diagonal = lists.emplace_back();
    for (Index k = 0; k < std::ssize(values); ++k) {
      const Cell cell = checked_cell(sizes_location_, header_, k / size, k / size / size * size + k % size);
      if (header_.symmetry != FileSymmetry::general && cell.col > cell.row) continue;
      diagonal.cells.push_back(cell);
      diagonal.values.push_back(values[k]);
    }
    header_.entries += diagonal.count = std::ssize(diagonal.cells);
  }
  const auto read_vector = [&](const char* what) {
    if (!find_line(true)) refuse_at_end(text("the file ends before ", what));
    return read_values<T>(reader_.index("the vector's length"), what);
  };
  std::vector<T> right_side = amgx_.has_right_side ? read_vector("the right-hand side") : std::vector<T>();
  if (amgx_.has_solution) read_vector("the solution");
  if (find_line(true)) reader_.refuse("the file goes on after all that its header announces");
  if (request_.kind != Kind::vector || !amgx_.has_right_side)
    return {sizes_location_, header_, std::move(lists)};
  const Index size = std::ssize(right_side);
  return {sizes_location_,
          {.is_array = true, .rows = size, .entries = size},
          EntryLists<T>{{size, {}, std::move(right_side)}},
          true};
}

template Contents Parser::with_amgx_parts(EntryLists<float>);
template Contents Parser::with_amgx_parts(EntryLists<double>);
template Contents Parser::with_amgx_parts(EntryLists<Complex<float>>);
template Contents Parser::with_amgx_parts(EntryLists<Complex<double>>);

}  // namespace lacuna::detail
