// Chooses a file's format by the end of its path.
#include "base/message.hpp"
#include "io/line_reader.hpp"
#include "io/writers.hpp"

namespace lacuna::detail {
namespace {

/// The path in lower case, without an ending that asks for compression.
std::string plain_path(const Target& target, Compression& compression) {
  std::string path = lower_case(target.path);
  if (path.ends_with(".gz")) {
    compression = Compression::gzip;
    path.resize(path.size() - 3);
    if (path.ends_with(".npz"))
      fail<WriteError>(target.path,
                       ": a .npz file compresses by itself; drop the .gz, and pass Compression::gzip");
  }
  return path;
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
