// NumPy's .npy files, and the archives of them in which SciPy saves sparse matrices.
#include <algorithm>
#include <charconv>

#include "io/formats/contents.hpp"
#include "io/streams/line_reader.hpp"

namespace lacuna::detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// What follows a key in the header, which is a Python dictionary.
std::string_view after_key(const ByteInput& input, std::string_view header, std::string_view key) {
  std::size_t at = header.find(key);
  if (at != std::string_view::npos) at = header.find_first_not_of("'\": ", at + key.size());
  if (at == std::string_view::npos) input.refuse("the .npy header has no '", key, "'");
  return header.substr(at);
}

BinaryType element_type(const ByteInput& input, std::string_view description) {
  description = description.substr(0, description.find_first_of("'\""));
  BinaryType type{description.size() > 2 ? description[1] : '?', 0, description.starts_with('>')};
  if (description.size() > 2)
    std::from_chars(description.data() + 2, description.data() + description.size(), type.bytes);
  const Index bytes = type.bytes;
  const bool is_known =
      type.kind == 'f'   ? bytes == 2 || bytes == 4 || bytes == 8
      : type.kind == 'c' ? bytes == 8 || bytes == 16
      : type.kind == 'S' || type.kind == 'U'
          ? bytes > 0 && bytes < 64
          : (type.is_integer() || type.kind == 'b') && (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);
  if (description.starts_with("|O"))
    input.refuse(
        "the array holds Python objects; save a sparse matrix with scipy.sparse.save_npz, not numpy.save");
  if (!is_known)
    input.refuse("the elements have the type '", printable(description),
                 "'; convert them with astype(float) before saving");
  if (type.kind == 'U') type.bytes *= 4;
  return type;
}

/// Without its bytes. Also gives the number of elements.
std::pair<BinaryArray, Index> read_npy_header(ByteInput& input) {
  constexpr Index longest_header = 1 << 16;
  if (!is_npy(input)) input.refuse("this isn't a .npy file");
  BinaryArray start{input.name(), {'u', 1, false}};
  start.read(input, std::ssize(npy_magic) + 2, "header bytes");
  BinaryArray length{input.name(), {'u', start.integer(std::ssize(npy_magic)) == 1 ? 2 : 4, false}};
  length.read(input, 1, "header lengths");
  if (length.integer(0) > longest_header) input.refuse("the .npy header is longer than 64 KiB");
  BinaryArray header{input.name(), {'S', 1, false}};
  header.read(input, length.integer(0), "header bytes");

  BinaryArray array{input.name(), element_type(input, after_key(input, header.bytes, "descr"))};
  array.is_by_columns = after_key(input, header.bytes, "fortran_order").starts_with("True");
  Index count = 1;
  std::string_view shape = after_key(input, header.bytes, "shape");
  for (;;) {
    shape.remove_prefix(lesser(shape.find_first_not_of("(, L"), shape.size()));
    if (shape.starts_with(')')) return {array, count};
    Index& extent = array.shape.emplace_back();
    const auto [end, error] = std::from_chars(shape.data(), shape.data() + shape.size(), extent);
    if (error != std::errc{} || extent < 0 || __builtin_mul_overflow(count, extent, &count))
      input.refuse("the shape in the .npy header is impossible");
    shape.remove_prefix(end - shape.data());
  }
}

void require_numbers(const BinaryArray& array) {
  if (array.type.kind == 'S' || array.type.kind == 'U')
    fail<ParseError>(array.name, ": the array holds text, not numbers");
}

Extents extents_of_array(const BinaryArray& array) {
  require_numbers(array);
  if (array.shape.size() > 2)
    fail<ParseError>(array.name, ": the array has ", array.shape.size(),
                     " dimensions; reshape it to one or two");
  return {array.shape.empty() ? 1 : array.shape[0], array.shape.size() < 2 ? 1 : array.shape[1]};
}

Contents contents_of_array(const BinaryArray& array, const Request& request) {
  return dense_contents(array, extents_of_array(array),
                        array.is_by_columns ? Layout::col_major : Layout::row_major, request);
}

const BinaryArray& integers(const BinaryArray& array) {
  if (!array.type.is_integer()) fail<ParseError>(array.name, ": these must be integers");
  return array;
}

/// Where an element of an array is among its bytes.
Index position_in(const BinaryArray& array, std::initializer_list<Index> at) {
  Index position = 0;
  for (std::size_t k = 0; k < at.size(); ++k) {
    const std::size_t axis = array.is_by_columns ? at.size() - 1 - k : k;
    position = position * array.shape[axis] + at.begin()[axis];
  }
  return position;
}

/// Calls visit(major, entry) for the entries of each row, or of each column for CSC.
template <class Visit>
void each_compressed(const BinaryArray& offsets, Index majors, Index entries, Visit visit) {
  if (offsets.size() != majors + 1 || offsets.integer(0) != 0)
    fail<ParseError>(offsets.name, ": the shape calls for ", majors + 1, " offsets that start with 0");
  for (Index major = 0; major < majors; ++major) {
    const Index end = offsets.integer(major + 1);
    if (end < offsets.integer(major) || end > entries)
      fail<ParseError>(offsets.name, ": offset ", major + 1, " is ", end,
                       ", but they must ascend to at most ", entries);
    for (Index entry = offsets.integer(major); entry < end; ++entry) visit(major, entry);
  }
}

/// Booleans don't add up, so each position keeps one entry, which is true if any was.
void merge_booleans(const BinaryArray& data, std::vector<Cell>& cells, std::vector<Index>& positions) {
  std::vector<std::tuple<std::int32_t, std::int32_t, bool, Index>> entries;
  for (Index k = 0; k < std::ssize(cells); ++k) {
    const Index position = positions.empty() ? k : positions[k];
    entries.emplace_back(cells[k].row, cells[k].col, data.integer(position) == 0, position);
  }
  std::ranges::sort(entries);
  cells.clear();
  positions.clear();
  for (const auto& [row, col, is_false, position] : entries) {
    if (!cells.empty() && cells.back().row == row && cells.back().col == col) continue;
    cells.push_back({row, col});
    positions.push_back(position);
  }
}

}  // namespace

bool is_npy(ByteInput& input) { return input.peek(npy_magic.size()) == npy_magic; }

Contents read_npy(ByteInput& input, const Request& request) {
  auto [array, count] = read_npy_header(input);
  sparse_header(input.name(), extents_of_array(array), count, request);
  array.read(input, count, "values");
  if (!input.peek(1).empty())
    input.refuse("more data follows the array; save each array in a file of its own");
  return contents_of_array(array, request);
}

void NumpyArchive::add(const std::string& key, ByteInput& member) {
  constexpr std::size_t most_arrays = 16;
  if (arrays_.size() == most_arrays)
    fail<ParseError>(name_, ": the archive has many arrays; save the one that you mean with numpy.save");
  auto [array, count] = read_npy_header(member);
  // The offsets of empty rows compress to nothing, and SciPy saves the indices before them.
  if (const auto indices = arrays_.find("indices"); key == "indptr") {
    const Request for_rows{Kind::sparse, request_.dtype, request_.options};
    for_rows.check_sizes(name_, {.rows = count - 1}, indices != arrays_.end() ? indices->second.size() : 0);
  }
  array.read(member, count, "values");
  if (!member.peek(1).empty()) member.refuse("more data follows the array");
  arrays_.insert_or_assign(key, std::move(array));
}

const BinaryArray& NumpyArchive::array(const std::string& key, std::size_t dimensions) const {
  const auto found = arrays_.find(key);
  if (found == arrays_.end() || found->second.shape.size() != dimensions)
    fail<ParseError>(name_, ": SciPy's format calls for a ", dimensions, "-dimensional array '", key,
                     "', which is missing");
  if (key != "format") require_numbers(found->second);
  return found->second;
}

Contents NumpyArchive::contents() const {
  if (arrays_.size() == 1) return contents_of_array(arrays_.begin()->second, request_);
  if (!arrays_.contains("format")) {
    std::string keys;
    for (const auto& [key, unused] : arrays_) keys += text(keys.empty() ? "" : ", ", printable(key));
    fail<ParseError>(name_, ": the archive has several arrays (", keys,
                     "); save the one that you mean with numpy.save, or a "
                     "sparse matrix with scipy.sparse.save_npz");
  }
  std::string format = array("format", 0).bytes;
  std::erase(format, '\0');
  const BinaryArray& shape = integers(array("shape", 1));
  if (shape.size() < 1 || shape.size() > 2)
    fail<ParseError>(name_, ": the array has ", shape.size(), " dimensions; reshape it to one or two");
  // SciPy stores a sparse vector as one row.
  const bool is_row = shape.size() == 1;
  const BinaryArray& data = array("data", format == "bsr" ? 3 : format == "dia" ? 2 : 1);
  const Header header = sparse_header(name_, {is_row ? 1 : shape.integer(0), shape.integer(shape.size() - 1)},
                                      data.size(), request_);

  std::vector<Cell> cells;
  std::vector<Index> positions;
  cells.reserve(data.size());
  const auto add = [&](Index row, Index col) { cells.push_back(checked_cell(name_, header, row, col)); };
  const auto list = [&](const char* key) -> const BinaryArray& {
    const BinaryArray& found = integers(array(key, 1));
    if (found.size() != data.shape[0])
      fail<ParseError>(name_, ": '", key, "' has ", found.size(), " elements, but 'data' has ",
                       data.shape[0]);
    return found;
  };
  if (format == "csr" || format == "csc") {
    const BinaryArray& indices = list("indices");
    const bool is_csr = format == "csr";
    each_compressed(integers(array("indptr", 1)), is_csr ? header.rows : header.cols, data.size(),
                    [&](Index major, Index entry) {
                      is_csr ? add(major, indices.integer(entry)) : add(indices.integer(entry), major);
                    });
  } else if (format == "bsr") {
    const BinaryArray& indices = list("indices");
    const Index height = data.shape[1];
    const Index width = data.shape[2];
    if (height == 0 || width == 0 || header.rows % height != 0 || header.cols % width != 0)
      fail<ParseError>(name_, ": blocks of ", height, " x ", width, " don't divide the shape");
    each_compressed(
        integers(array("indptr", 1)), header.rows / height, data.shape[0], [&](Index major, Index block) {
          const Index first = checked_cell(name_, header, major, indices.integer(block)).col * width;
          for (Index k = 0; k < height * width; ++k) {
            add(major * height + k / width, first + k % width);
            positions.push_back(position_in(data, {block, k / width, k % width}));
          }
        });
  } else if (format == "coo" && arrays_.contains("coords")) {
    const BinaryArray& coords = integers(array("coords", 2));
    if (coords.shape != std::vector{shape.size(), data.size()})
      fail<ParseError>(name_, ": 'coords' doesn't match 'data'");
    for (Index k = 0; k < data.size(); ++k)
      add(is_row ? 0 : coords.integer(position_in(coords, {0, k})),
          coords.integer(position_in(coords, {shape.size() - 1, k})));
  } else if (format == "coo") {
    const BinaryArray& rows = list("row");
    const BinaryArray& cols = list("col");
    for (Index k = 0; k < data.size(); ++k) add(rows.integer(k), cols.integer(k));
  } else if (format == "dia") {
    // As in SciPy's own conversion, the zeros of a diagonal aren't entries.
    const BinaryArray& offsets = list("offsets");
    for (Index number = 0; number < offsets.size(); ++number) {
      const Index offset = std::clamp(offsets.integer(number), -largest_dimension, largest_dimension);
      for (Index col = greater<Index>(offset, 0);
           col < std::min({data.shape[1], header.cols, header.rows + offset}); ++col) {
        if (data.number(position_in(data, {number, col})) == Complex<double>{}) continue;
        add(col - offset, col);
        positions.push_back(position_in(data, {number, col}));
      }
    }
  } else {
    fail<ParseError>(name_, ": the format is '", printable(format),
                     "', but must be csr, csc, bsr, coo or dia");
  }
  if (data.type.kind == 'b') merge_booleans(data, cells, positions);
  return sparse_contents(data, header, std::move(cells), request_, positions);
}

}  // namespace lacuna::detail
