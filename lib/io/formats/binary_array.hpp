#pragma once

#include <vector>

#include "io/streams/byte_input.hpp"
#include "lacuna/base/complex.hpp"

namespace lacuna::detail {

struct BinaryType {
  char kind;  // As NumPy has them: b, i, u, f or c for numbers, and S or U for text.
  Index bytes;
  bool is_big_endian;

  bool is_integer() const { return kind == 'i' || kind == 'u'; }
};

/// An array as a file stores it.
struct BinaryArray {
  std::string name;  // For messages.
  BinaryType type;
  std::vector<Index> shape = {};
  bool is_by_columns = false;
  std::string bytes = {};

  Index size() const { return std::ssize(bytes) / type.bytes; }

  /// Reads on until it has `count` elements. Memory grows with what the input holds, not with the count.
  void read(ByteInput& input, Index count, const char* what);

  /// An unsigned number beyond Index comes out negative.
  Index integer(Index k) const;
  Complex<double> number(Index k) const;
};

}  // namespace lacuna::detail
