// Writes for PETSc's usual build: values in double precision, and 32-bit integers if they are enough.
#include <algorithm>
#include <bit>
#include <numeric>

#include "base/message.hpp"
#include "io/formats/petsc.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/packer.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

template <class Stored, class Number>
void write_big_endian(Packer& packer, const std::vector<Number>& numbers) {
  constexpr std::size_t piece_bytes = 1 << 20;
  std::string piece;
  for (const Number number : numbers) {
    auto bytes = std::bit_cast<std::array<char, sizeof(Stored)>>(static_cast<Stored>(number));
    if (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
    piece.append(bytes.data(), bytes.size());
    if (piece.size() >= piece_bytes) packer.write(std::exchange(piece, {}));
  }
  packer.write(piece);
}

template <class R>
void write_parts(Packer& packer, const DenseState& values) {
  std::vector<R> parts(values.rows * values.cols * (is_complex(values.dtype) ? 2 : 1));
  read_dense(values, Layout::row_major, parts.data());
  write_big_endian<double>(packer, parts);
}

void write_petsc_object(const Target& target, std::initializer_list<const std::vector<Index>*> integers,
                        bool is_wide, const DenseState& values, Compression compression) {
  Packer packer(target, Packer::Container::none, compression);
  for (const std::vector<Index>* list : integers)
    is_wide ? write_big_endian<std::int64_t>(packer, *list) : write_big_endian<std::int32_t>(packer, *list);
  dispatch<real_types>(real_of(values.dtype), [&]<class R>(R) { write_parts<R>(packer, values); });
  packer.finish();
}

}  // namespace

void write_petsc(const Target& target, const SparseState& matrix, Compression compression) {
  const HostIndices csr = csr_indices(matrix);
  const std::vector<Index> header{petsc_matrix, matrix.rows, matrix.cols, std::ssize(csr.minor)};
  std::vector<Index> lengths(matrix.rows);
  std::adjacent_difference(csr.major.begin() + 1, csr.major.end(), lengths.begin());
  write_petsc_object(target, {&header, &lengths, &csr.minor}, header.back() > largest_dimension,
                     *matrix.values, compression);
}

void write_petsc(const Target& target, const DenseState& array, Kind kind, Compression compression) {
  const std::vector<Index> header = kind == Kind::vector
                                        ? std::vector{petsc_vector, array.rows}
                                        : std::vector{petsc_matrix, array.rows, array.cols, petsc_dense_mark};
  write_petsc_object(target, {&header}, false, array, compression);
}

}  // namespace lacuna::detail
