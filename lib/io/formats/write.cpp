// Chooses a file's format by the end of its path.
#include "base/message.hpp"
#include "dynamic/statements.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/line_reader.hpp"
#include "io/streams/packer.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// The path in lower case, without an ending that asks for compression.
std::string plain_path(const Target& target, Compression& compression) {
  std::string path = lower_case(target.path);
  const std::string_view plain = without_packed_ending(path);
  for (const auto& [ending, named] : packed_endings) {
    if (!path.ends_with(ending)) continue;
    compression = named;
    if (plain.ends_with(".npz"))
      fail<WriteError>(target.path, ": a .npz file compresses by itself; drop the ", ending,
                       ", and pass Compression::gzip");
  }
  if (plain.ends_with(".npz") && compression != Compression::none && compression != Compression::gzip)
    fail<WriteError>(target.path, ": NumPy compresses a .npz file only as Compression::gzip does");
  for (const char* ending :
       {".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar", ".lz", ".lz4", ".lzma", ".zstd"}) {
    if (plain.ends_with(ending))
      fail<WriteError>(target.path, ": Lacuna doesn't write ", ending,
                       " files; end the name in .gz, .bz2, .xz, .zst or .zip");
  }
  return std::string(plain);
}

/// Of the formats, only NumPy's dense ones have float16, and none has bfloat16. Floats hold both exactly.
DensePtr as_floats(const DenseState& halves) {
  const DensePtr floats =
      dense_allocated(current_device(), DType::f32, halves.rows, halves.cols, halves.layout);
  assign_to(floats, AnyExpression(Kind::matrix, view_of_all(halves)));
  return floats;
}

}  // namespace

void write_file(const Target& target, const SparseState& matrix, Compression compression) {
  if (is_half(matrix.dtype()))
    return write_file(target, *make_sparse(matrix.pattern, as_floats(*matrix.values)), compression);
  const std::string path = plain_path(target, compression);
  if (path.ends_with(".npy"))
    fail<WriteError>(target.path,
                     ": a .npy file is dense; write a sparse matrix to .npz, or assign it to a Matrix first");
  if (path.ends_with(".npz")) return write_npz(target, matrix, compression);
  if (path.ends_with(".petsc")) return write_petsc(target, matrix, compression);
  write_matrix_market(target, matrix, compression);
}

void write_file(const Target& target, const DenseState& array, Kind kind, Compression compression) {
  const std::string path = plain_path(target, compression);
  const bool is_for_numpy = path.ends_with(".npy") || path.ends_with(".npz");
  if (is_half(array.dtype) && !(is_for_numpy && array.dtype == DType::f16))
    return write_file(target, *as_floats(array), kind, compression);
  if (is_for_numpy) return write_numpy(target, array, kind, path.ends_with(".npz"), compression);
  if (path.ends_with(".petsc")) return write_petsc(target, array, kind, compression);
  write_matrix_market(target, array, compression);
}

}  // namespace lacuna::detail
