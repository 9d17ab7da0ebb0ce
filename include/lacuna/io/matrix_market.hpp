#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

#include "lacuna/front/assign.hpp"

namespace lacuna {

struct ReadLimits {
  /// A short file can describe a huge empty matrix. The rows of a sparse result, or the elements of a dense
  /// one, may exceed 64 for each entry in the file by this many.
  Index unlisted_elements = Index{1} << 26;
};

enum class Compression : std::uint8_t { none, gzip };

namespace detail {

/// A path, which may be a std::filesystem::path, or a stream.
template <class Stream>
struct FileOrStream {
  template <class Path>
  requires std::convertible_to<const Path&, std::string> || std::same_as<Path, std::string_view> FileOrStream(
      const Path& file)
      : path(file) {}
  template <class S>
  requires std::derived_from<std::remove_cvref_t<S>, Stream> FileOrStream(S&& given) : stream(&given) {}

  std::string path;
  Stream* stream = nullptr;
};

using Source = FileOrStream<std::istream>;
using Target = FileOrStream<std::ostream>;

SparsePtr read_sparse_file(const Source& source, DType dtype, ReadLimits limits);
void read_dense_file(const Source& source, const DensePtr& destination, Kind kind, ReadLimits limits);
void write_file(const Target& target, const SparseState& matrix, Compression compression);
void write_file(const Target& target, const DenseState& array, Kind kind, Compression compression);

}  // namespace detail

// Each reads Matrix Market, AmgX's variant of it, .npy, .npz and PETSc's files, compressed or in an archive
// too.

template <ScalarType T>
SparseMatrix<T> read_sparse(const detail::Source& source, ReadLimits limits = {}) {
  return SparseMatrix<T>(detail::read_sparse_file(source, detail::dtype_of<T>, limits));
}

template <ScalarType T>
Matrix<T> read_dense(const detail::Source& source, Layout layout = Layout::row_major,
                     ReadLimits limits = {}) {
  Matrix<T> result(0, 0, layout);
  detail::read_dense_file(source, state_of(result), detail::Kind::matrix, limits);
  return result;
}

/// The file has one column or one row, or a right-hand side beside its matrix.
template <ScalarType T>
Vector<T> read_vector(const detail::Source& source, ReadLimits limits = {}) {
  Vector<T> result;
  detail::read_dense_file(source, state_of(result), detail::Kind::vector, limits);
  return result;
}

/// A path that ends in .npz, .npy or .petsc gets that format, and anything else Matrix Market. One that ends
/// in .gz is always compressed. If writing to a path fails, the old file stays as it was.
template <Expression E, class Compiler = detail::ThisCompiler>
void write(const detail::Target& target, const E& expression, Compression compression = Compression::none) {
  static_assert(!BlocksExpression<E>, "No file format has Blocks: write blockdiag(Ls).");
  detail::with_value<Compiler>(expression, [&](const auto& state) {
    if constexpr (detail::is_dense(E::kind)) {
      detail::write_file(target, *state, E::kind, compression);
    } else {
      detail::write_file(target, *state, compression);
    }
  });
}

}  // namespace lacuna
