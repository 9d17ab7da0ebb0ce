#include "io/formats/petsc.hpp"

#include <algorithm>
#include <filesystem>

#include "io/streams/line_reader.hpp"
#include "io/streams/packer.hpp"

namespace lacuna::detail {
namespace {

/// The class of the object that comes next, or 0 if none does.
Index next_petsc_class(ByteInput& input, Index integer_bytes) {
  constexpr Index first_class = 1211211;
  constexpr Index last_class = 1211230;
  const BinaryArray next{{}, {'i', integer_bytes, true}, {}, false, std::string(input.peek(integer_bytes))};
  return next.size() == 1 && next.integer(0) >= first_class && next.integer(0) <= last_class ? next.integer(0)
                                                                                             : 0;
}

/// In the order of StoredType.
constexpr std::array<BinaryType, 6> petsc_types{
    {{'f', 4, true}, {'f', 8, true}, {'f', 16, true}, {'c', 8, true}, {'c', 16, true}, {'c', 32, true}}};

/// write() uses this format only for names that end in .petsc, and PETSc puts a .info file beside its own.
bool is_named_as_ours(std::string name) {
  if (name.ends_with(')')) name.pop_back();  // A member of an archive.
  const std::string lower = lower_case(name);
  const std::string_view plain = without_packed_ending(lower);
  std::error_code absent;
  return plain.ends_with(".petsc") &&
         !std::filesystem::exists(name.substr(0, plain.size()) + ".info", absent);
}

/// Whether SBAIJ may have saved these cells: full blocks, with some above the diagonal ones and none below.
bool is_upper_triangle(const Header& header, const std::vector<Cell>& cells, const BinaryArray& lengths) {
  Index block = 1;
  for (const Cell cell : cells) block = greater<Index>(block, cell.row - cell.col + 1);
  if (header.rows != header.cols || header.rows % block != 0) return false;
  for (Index row = 0; row < header.rows; ++row) {
    if (lengths.integer(row) % block != 0 || lengths.integer(row) != lengths.integer(row - row % block))
      return false;
  }
  return std::ranges::none_of(cells, [&](Cell cell) { return cell.col / block < cell.row / block; }) &&
         std::ranges::any_of(cells, [&](Cell cell) { return cell.col / block > cell.row / block; });
}

class PetscReader {
 public:
  PetscReader(ByteInput& input, const Request& request)
      : input_(input),
        request_(request),
        integer_bytes_(next_petsc_class(input, 4) != 0 ? 4 : 8),
        may_be_ours_(is_named_as_ours(input.name())) {
    if (request.options.petsc_values)
      type_ = petsc_types.at(static_cast<std::size_t>(*request.options.petsc_values));
  }

  /// A file often has a matrix and then its right-hand side. The first object of the wanted sort is read, or
  /// else the last one.
  Contents read() {
    for (bool follows_matrix = false;;) {
      const Index object = integers(1, "class numbers").integer(0);
      if (object != petsc_matrix && object != petsc_vector)
        input_.refuse("this PETSc object has the class ", object, ", and is neither a matrix nor a vector");
      const bool is_matrix = object == petsc_matrix;
      const BinaryArray sizes = integers(is_matrix ? 3 : 1, "sizes");
      const Extents extents{sizes.integer(0), is_matrix ? sizes.integer(1) : 1};
      const bool is_dense = !is_matrix || sizes.integer(2) == petsc_dense_mark;
      const Request any_shape{Kind::sparse, request_.dtype, request_.options};
      sparse_header(input_.name(), extents, is_dense ? largest_dimension : sizes.integer(2), any_shape);
      const Index count = is_dense ? extents.rows * extents.cols : sizes.integer(2);
      const BinaryArray lengths = integers(is_dense ? 0 : extents.rows, "row lengths");
      const BinaryArray columns = integers(is_dense ? 0 : count, "column indices");
      const BinaryArray values = scalars(count);
      const Index next = next_petsc_class(input_, integer_bytes_);
      if (is_matrix == (request_.kind == Kind::vector) && (next == petsc_matrix || next == petsc_vector)) {
        follows_matrix |= is_matrix;
        continue;
      }
      if (!is_dense)
        return sparse_matrix(sparse_header(input_.name(), extents, count, request_), lengths, columns,
                             values);
      Contents contents = dense_contents(values, extents, Layout::row_major,
                                         follows_matrix ? request_.for_right_side() : request_);
      contents.is_right_side = follows_matrix || next == petsc_matrix;
      return contents;
    }
  }

 private:
  BinaryArray integers(Index count, const char* what) {
    BinaryArray array{input_.name(), {'i', integer_bytes_, true}};
    array.read(input_, count, what);
    return array;
  }

  bool is_at_object_end() { return input_.peek(1).empty() || next_petsc_class(input_, integer_bytes_) != 0; }

  /// The file doesn't record the scalar type. Its size follows from where the first values end.
  BinaryArray scalars(Index count) {
    BinaryArray array{input_.name(), type_.value_or(petsc_types.front())};
    array.read(input_, count, "values");
    if (!type_ && count > 0 && input_.peek(1).empty() && !are_clearly_floats(array))
      input_.refuse(
          "the file ends after 4 bytes for each value, so it holds floats, or was cut short; if it is whole, "
          "set the option petsc_values to float32");
    while (!type_ && count > 0 && !is_at_object_end() && array.type.bytes < petsc_types.back().bytes) {
      array.type = {array.type.bytes == 4 ? 'f' : 'c', 2 * array.type.bytes, true};
      array.read(input_, count, "values");
    }
    if (!is_at_object_end())
      input_.refuse("the values are followed by data that isn't a PETSc object",
                    request_.options.petsc_values ? "; is the option petsc_values right?" : "");
    if (count == 0) return array;
    type_ = array.type;
    may_be_ours_ &= array.type.bytes == 8 || array.type.bytes == 16;
    if (!request_.options.petsc_values) check_petsc_values(array, request_.dtype, may_be_ours_);
    return array;
  }

  Contents sparse_matrix(Header header, const BinaryArray& lengths, const BinaryArray& columns,
                         const BinaryArray& values) {
    std::vector<Cell> cells = cells_of(header, lengths, columns);
    const std::optional<UpperTriangle> meaning = request_.options.petsc_triangle;
    // write() saves one object, and uses 64-bit integers only where it must.
    const bool is_ours =
        may_be_ours_ && input_.peek(1).empty() && (integer_bytes_ == 4 || header.entries > largest_dimension);
    if (meaning == UpperTriangle::triangular || (!meaning && is_ours) ||
        !is_upper_triangle(header, cells, lengths))
      return sparse_contents(values, header, std::move(cells), request_);
    if (!meaning)
      input_.refuse(
          "the matrix has no lower triangle, and PETSc saves a symmetric SBAIJ matrix so too; set the option "
          "petsc_triangle to symmetric, hermitian or triangular");
    header.symmetry = meaning == UpperTriangle::hermitian ? FileSymmetry::hermitian : FileSymmetry::symmetric;
    std::vector<Index> positions;
    for (Index k = 0; k < std::ssize(cells); ++k) {
      if (cells[k].col >= cells[k].row) positions.push_back(k);
    }
    std::erase_if(cells, [](Cell cell) { return cell.col < cell.row; });
    return sparse_contents(values, header, std::move(cells), request_, positions);
  }

  std::vector<Cell> cells_of(const Header& header, const BinaryArray& lengths,
                             const BinaryArray& columns) const {
    std::vector<Cell> cells;
    cells.reserve(columns.size());
    Index row = 0;
    for (; row < header.rows; ++row) {
      const Index length = lengths.integer(row);
      if (length < 0 || length > columns.size() - std::ssize(cells)) break;
      for (Index k = 0; k < length; ++k)
        cells.push_back(checked_cell(input_.name(), header, row, columns.integer(std::ssize(cells))));
    }
    if (row < header.rows || std::ssize(cells) != columns.size())
      input_.refuse("the row lengths don't add up to the ", columns.size(), " entries of the header");
    return cells;
  }

  ByteInput& input_;
  const Request& request_;
  Index integer_bytes_;
  bool may_be_ours_;
  std::optional<BinaryType> type_;
};

}  // namespace

bool is_petsc(ByteInput& input) { return next_petsc_class(input, 4) != 0 || next_petsc_class(input, 8) != 0; }

Contents read_petsc(ByteInput& input, const Request& request) { return PetscReader(input, request).read(); }

}  // namespace lacuna::detail
