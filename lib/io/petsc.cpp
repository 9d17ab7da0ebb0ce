#include "io/petsc.hpp"

#include "io/contents.hpp"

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

class PetscReader {
 public:
  PetscReader(ByteInput& input, const Request& request)
      : input_(input), request_(request), integer_bytes_(next_petsc_class(input, 4) != 0 ? 4 : 8) {}

  /// A file often has a matrix and then its right-hand side. The first object of the wanted sort is read, or
  /// else the last one.
  Contents read() {
    for (;;) {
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
      if (is_matrix == (request_.kind == Kind::vector) && (next == petsc_matrix || next == petsc_vector))
        continue;
      if (is_dense) return dense_contents(values, extents, Layout::row_major, request_);
      const Header header = sparse_header(input_.name(), extents, count, request_);
      return sparse_contents(values, header, cells_of(header, lengths, columns), request_);
    }
  }

 private:
  BinaryArray integers(Index count, const char* what) {
    BinaryArray array{input_.name(), {'i', integer_bytes_, true}};
    array.read(input_, count, what);
    return array;
  }

  /// The file doesn't record the scalar type, so it follows from where the object ends.
  BinaryArray scalars(Index count) {
    BinaryArray array{input_.name(), {'f', 4, true}};
    for (const ElementType type : {array.type, ElementType{'f', 8, true}, ElementType{'c', 16, true}}) {
      array.type = type;
      array.read(input_, count, "values");
      if (!input_.peek(1).empty() && next_petsc_class(input_, integer_bytes_) == 0) continue;
      if (type.bytes == 8 && request_.dtype == DType::c64)
        input_.refuse(
            "each value has 8 bytes, and PETSc doesn't record whether that is a double or a complex float; "
            "read doubles with another type, and convert complex floats with PetscBinaryIO");
      return array;
    }
    input_.refuse("the values are followed by data that isn't a PETSc object");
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
};

}  // namespace

bool is_petsc(ByteInput& input) { return next_petsc_class(input, 4) != 0 || next_petsc_class(input, 8) != 0; }

Contents read_petsc(ByteInput& input, const Request& request) { return PetscReader(input, request).read(); }

}  // namespace lacuna::detail
