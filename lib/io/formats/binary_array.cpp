#include "io/formats/binary_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace lacuna::detail {
namespace {

template <class Number>
Number stored_number(const char* at, bool is_big_endian) {
  std::array<char, sizeof(Number)> bytes{};
  std::copy_n(at, bytes.size(), bytes.begin());
  if (is_big_endian != (std::endian::native == std::endian::big)) std::ranges::reverse(bytes);
  return std::bit_cast<Number>(bytes);
}

template <class Signed>
Index stored_integer(const char* at, const BinaryType& type) {
  return type.kind == 'i'
             ? stored_number<Signed>(at, type.is_big_endian)
             : static_cast<Index>(stored_number<std::make_unsigned_t<Signed>>(at, type.is_big_endian));
}

/// IEEE's binary128, rounded to a double. Only PETSc's files have it, and they are big-endian.
double stored_quadruple(const char* at, const std::string& name) {
  constexpr int bias = 16383;
  const auto high = stored_number<std::uint64_t>(at, true);
  const auto low = stored_number<std::uint64_t>(at + 8, true);
  const int exponent = static_cast<int>(high >> 48 & 0x7fff) - bias;
  // The first 64 bits of the significand. The last also stands for all later ones, so that it rounds right.
  const std::uint64_t fraction = high << 16 >> 1 | low >> 49 | (low << 15 != 0 ? 1 : 0);
  if (exponent > bias && fraction != 0) return std::numeric_limits<double>::quiet_NaN();
  const double size = std::ldexp(static_cast<double>(std::uint64_t{1} << 63 | fraction), exponent - 63);
  if (std::isinf(size) && exponent <= bias) fail<ParseError>(name, ": a value is beyond the range of double");
  return high >> 63 != 0 ? -size : size;
}

}  // namespace

void BinaryArray::read(ByteInput& input, Index count, const char* what) {
  constexpr std::size_t step = 1 << 22;
  if (count < 0 || count > std::numeric_limits<Index>::max() / type.bytes)
    input.refuse("the header gives an impossible number of ", what);
  for (const auto wanted = static_cast<std::size_t>(count * type.bytes); bytes.size() < wanted;) {
    const std::size_t held = bytes.size();
    bytes.resize(lesser(wanted, held + step));
    const std::size_t end = held + input.read(bytes.data() + held, bytes.size() - held);
    if (end < bytes.size())
      input.refuse("the file ends after ", end / type.bytes, " of its ", count, " ", what);
  }
}

Index BinaryArray::integer(Index k) const {
  const char* at = bytes.data() + k * type.bytes;
  switch (type.bytes) {
    case 1:
      return stored_integer<std::int8_t>(at, type);
    case 2:
      return stored_integer<std::int16_t>(at, type);
    case 4:
      return stored_integer<std::int32_t>(at, type);
    default:
      return stored_integer<std::int64_t>(at, type);
  }
}

Complex<double> BinaryArray::number(Index k) const {
  if (type.kind == 'u') return {static_cast<double>(static_cast<std::uint64_t>(integer(k))), 0};
  if (type.kind != 'f' && type.kind != 'c') return {static_cast<double>(integer(k)), 0};
  const Index part_bytes = type.kind == 'c' ? type.bytes / 2 : type.bytes;
  const auto part = [&](Index number) {
    const char* at = bytes.data() + k * type.bytes + number * part_bytes;
    if (part_bytes == 2) return double{stored_number<Half>(at, type.is_big_endian)};
    if (part_bytes == 16) return stored_quadruple(at, name);
    return part_bytes == 4 ? stored_number<float>(at, type.is_big_endian)
                           : stored_number<double>(at, type.is_big_endian);
  };
  return {part(0), type.kind == 'c' ? part(1) : 0};
}

}  // namespace lacuna::detail
