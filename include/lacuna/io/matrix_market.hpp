#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "lacuna/front/assign.hpp"

namespace lacuna {

/// The scalar type of the PETSc build that wrote a file. The numbers count the bits of a whole value.
enum class StoredType : std::uint8_t { float32, float64, float128, complex64, complex128, complex256 };

/// What a PETSc matrix without a lower triangle stands for. The SBAIJ format saves only the upper one.
enum class UpperTriangle : std::uint8_t { triangular, symmetric, hermitian };

/// The optional members settle what a file leaves open. A ParseError names the one that is needed.
struct ReadOptions {
  /// A short file can describe a huge empty matrix. The rows of a sparse result, or the elements of a dense
  /// one, may exceed 64 for each entry in the file by this many.
  Index unlisted_elements = Index{1} << 26;
  std::optional<bool> heading = {};  // Whether a plain table's first line is a heading, not data.
  std::optional<StoredType> petsc_values = {};
  std::optional<UpperTriangle> petsc_triangle = {};
};

struct ReadLimits {
  Index unlisted_elements = ReadOptions{}.unlisted_elements;

  operator ReadOptions() const { return {unlisted_elements}; }
};

enum class Compression : std::uint8_t { none, gzip, bzip2, xz, zstd };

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

SparsePtr read_sparse_file(const Source& source, DType dtype, const ReadOptions& options);
void read_dense_file(const Source& source, const DensePtr& destination, Kind kind,
                     const ReadOptions& options);
void write_file(const Target& target, const SparseState& matrix, Compression compression);
void write_file(const Target& target, const DenseState& array, Kind kind, Compression compression);

}  // namespace detail

// Each reads Matrix Market, AmgX's variant of it, Harwell-Boeing, .npy, .npz, PETSc's files and plain tables,
// compressed or in an archive too.

template <ElementType T>
SparseMatrix<T> read_sparse(const detail::Source& source, const ReadOptions& options = {}) {
  return SparseMatrix<T>(detail::read_sparse_file(source, detail::dtype_of<T>, options));
}

template <ElementType T>
Matrix<T> read_dense(const detail::Source& source, Layout layout = Layout::row_major,
                     const ReadOptions& options = {}) {
  Matrix<T> result(0, 0, layout);
  detail::read_dense_file(source, state_of(result), detail::Kind::matrix, options);
  return result;
}

/// The file has one column or one row, or a right-hand side beside its matrix.
template <ElementType T>
Vector<T> read_vector(const detail::Source& source, const ReadOptions& options = {}) {
  Vector<T> result;
  detail::read_dense_file(source, state_of(result), detail::Kind::vector, options);
  return result;
}

/// A path that ends in .npz, .npy or .petsc gets that format, and anything else Matrix Market. One that ends
/// in .gz, .bz2, .xz, .zst or .zip is compressed so. If writing to a path fails, the old file stays as it
/// was.
template <Expression E, class Compiler = detail::ThisCompiler>
void write(const detail::Target& target, const E& expression, Compression compression = Compression::none) {
  static_assert(!detail::AnyBlocks<E>, "No file format has Blocks: write blockdiag(Ls).");
  detail::with_value<Compiler>(expression, [&](const auto& state) {
    if constexpr (detail::is_dense(E::kind)) {
      detail::write_file(target, *state, E::kind, compression);
    } else {
      detail::write_file(target, *state, compression);
    }
  });
}

}  // namespace lacuna
