// Chooses a file's format by the end of its path.
#include "base/message.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/line_reader.hpp"
#include "io/streams/packer.hpp"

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

}  // namespace

void write_file(const Target& target, const SparseState& matrix, Compression compression) {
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
  if (path.ends_with(".npy") || path.ends_with(".npz"))
    return write_numpy(target, array, kind, path.ends_with(".npz"), compression);
  if (path.ends_with(".petsc")) return write_petsc(target, array, kind, compression);
  write_matrix_market(target, array, compression);
}

}  // namespace lacuna::detail
