#pragma once

#include "io/streams/byte_input.hpp"

namespace lacuna::detail {

/// An input's text, in blocks of whole lines and without a byte-order mark.
class TextInput {
 public:
  explicit TextInput(ByteInput& bytes);

  const std::string& name() const { return bytes_.name(); }

  /// Empty at the end, and valid until the next call. An error names the line after `lines_read`.
  std::string_view next_block(Index lines_read);

 private:
  ByteInput& bytes_;
  std::string buffer_;
  std::size_t block_end_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace lacuna::detail
