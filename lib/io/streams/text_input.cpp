#include "io/streams/text_input.hpp"

namespace lacuna::detail {
namespace {

// Blocks start small, so that a small file costs little.
constexpr std::size_t first_block_size = 1 << 14;
constexpr std::size_t text_block_bytes = 1 << 22;
constexpr std::size_t longest_line = 1 << 24;

}  // namespace

TextInput::TextInput(ByteInput& bytes) : bytes_(bytes), buffer_(first_block_size, '\0') {
  const std::string_view start = bytes.peek(3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff") ||
      start.substr(0, 2).find('\0') != std::string_view::npos)
    fail<ParseError>(name(), ":1: the file is binary or in UTF-16; save it as UTF-8");
  if (start == "\xef\xbb\xbf") bytes.read(buffer_.data(), start.size());
}

std::string_view TextInput::next_block(Index lines_read) {
  std::memmove(buffer_.data(), buffer_.data() + block_end_, filled_ - block_end_);
  filled_ -= block_end_;
  if (block_end_ > 0 && buffer_.size() < text_block_bytes && filled_ + block_end_ == buffer_.size())
    buffer_.resize(4 * buffer_.size());
  for (;;) {
    const std::size_t count = bytes_.read(buffer_.data() + filled_, buffer_.size() - filled_);
    filled_ += count;
    const std::string_view held(buffer_.data(), filled_);
    if (filled_ < buffer_.size()) {
      if (count > 0) continue;
      return held.substr(0, block_end_ = filled_);
    }
    // A last "\r" may be half of "\r\n".
    const std::size_t end = held.find_last_of("\r\n", held.size() - (held.back() == '\r' ? 2 : 1));
    if (end != std::string_view::npos) return held.substr(0, block_end_ = end + 1);
    if (buffer_.size() >= longest_line)
      fail<ParseError>(name(), ":", lines_read + 1, ": the line is longer than 16 MiB");
    buffer_.resize(2 * buffer_.size());
  }
}

}  // namespace lacuna::detail
