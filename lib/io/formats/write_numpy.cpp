// Writes what numpy.load and scipy.sparse.load_npz read.
#include <bit>

#include "base/message.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/packer.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// A member's name is empty outside an archive.
void write_npy(Packer& packer, const std::string& member, const std::string& type, const std::string& shape,
               std::string_view bytes) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t preamble = 10;
  std::string header = text("{'descr': '", std::endian::native == std::endian::little ? "<" : ">", type,
                            "', 'fortran_order': False, 'shape': (", shape, "), }");
  header.append(alignment - 1 - (preamble + header.size()) % alignment, ' ').push_back('\n');
  header.insert(0, text("\x93NUMPY\x01", '\0', static_cast<char>(header.size() % 256),
                        static_cast<char>(header.size() / 256)));
  if (!member.empty()) packer.begin_member(member + ".npy", std::ssize(header) + std::ssize(bytes));
  packer.write(header);
  packer.write(bytes);
}

std::string bytes_by_rows(const DenseState& array) {
  std::string bytes(array.rows * array.cols * size_of(array.dtype), '\0');
  read_dense(array, Layout::row_major, bytes.data());
  return bytes;
}

std::string numpy_type(DType dtype) { return text(is_complex(dtype) ? "c" : "f", size_of(dtype)); }

template <class I>
void write_integers(Packer& packer, const char* member, const std::vector<Index>& values) {
  const std::vector<I> stored(values.begin(), values.end());
  write_npy(packer, member, text("i", sizeof(I)), text(stored.size(), ","),
            {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(I)});
}

}  // namespace

void write_npz(const Target& target, const SparseState& matrix, Compression compression) {
  const HostIndices csr = csr_indices(matrix);
  const std::string values = bytes_by_rows(*matrix.values);
  const auto write_indices =
      std::ssize(csr.minor) > largest_dimension ? write_integers<std::int64_t> : write_integers<std::int32_t>;
  Packer packer(target, Packer::Container::zip, compression);
  write_indices(packer, "indices", csr.minor);
  write_indices(packer, "indptr", csr.major);
  write_npy(packer, "format", "S3", "", "csr");
  write_integers<std::int64_t>(packer, "shape", {matrix.rows, matrix.cols});
  write_npy(packer, "data", numpy_type(matrix.dtype()), text(csr.minor.size(), ","), values);
  packer.finish();
}

void write_numpy(const Target& target, const DenseState& array, Kind kind, bool is_archive,
                 Compression compression) {
  const std::string values = bytes_by_rows(array);
  Packer packer(target, is_archive ? Packer::Container::zip : Packer::Container::none, compression);
  write_npy(packer, is_archive ? "arr_0" : "", numpy_type(array.dtype),
            kind == Kind::vector ? text(array.rows, ",") : text(array.rows, ", ", array.cols), values);
  packer.finish();
}

}  // namespace lacuna::detail
