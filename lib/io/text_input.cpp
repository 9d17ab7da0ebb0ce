#include "io/text_input.hpp"

#include <zlib.h>

#include <cstring>
#include <filesystem>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

// Blocks start small, so that a small file costs little.
constexpr std::size_t first_block_size = 1 << 14;
constexpr std::size_t block_size = 1 << 22;
constexpr std::size_t longest_line = 1 << 24;

}  // namespace

struct TextInput::Inflater {
  Inflater() {
    constexpr int gzip_window = 16 + MAX_WBITS;
    if (inflateInit2(&stream, gzip_window) != Z_OK) fail<OutOfMemory>("zlib has no memory");
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::array<char, 1 << 16> raw{};
  bool is_between_members = false;
};

TextInput::TextInput(const Source& source)
    : name_(source.stream != nullptr ? "the stream" : source.path), buffer_(first_block_size, '\0') {
  if (source.stream == nullptr) {
    std::error_code ignored;
    if (std::filesystem::is_directory(name_, ignored))
      fail<ParseError>(name_, ": this is a folder, not a file");
    file_.open(name_, std::ios::binary);
    if (!file_) fail<ParseError>(name_, ": can't open it: ", std::generic_category().message(errno));
  } else if (source.stream->fail()) {
    fail<ParseError>(name_, ": it isn't open, or has failed");
  }
  // The stream's buffer, because the caller may have asked the stream itself to throw at the end.
  in_ = source.stream != nullptr ? source.stream->rdbuf() : file_.rdbuf();
  filled_ = read_raw(buffer_.data(), 2);
  if (!buffer_.starts_with("\x1f\x8b")) return;
  inflater_ = std::make_unique<Inflater>();
  std::memcpy(inflater_->raw.data(), buffer_.data(), filled_);
  inflater_->stream.next_in = reinterpret_cast<Bytef*>(inflater_->raw.data());
  inflater_->stream.avail_in = static_cast<uInt>(std::exchange(filled_, 0));
}

TextInput::~TextInput() = default;

void TextInput::refuse(const std::string& cause) const { fail<ParseError>(name_, ":", line_, ": ", cause); }

std::size_t TextInput::read_raw(char* to, std::size_t size) {
  try {
    return static_cast<std::size_t>(in_->sgetn(to, static_cast<std::streamsize>(size)));
  } catch (const std::ios_base::failure& error) {
    refuse(text("reading failed: ", error.what()));
  }
}

std::size_t TextInput::read_text(char* to, std::size_t size) {
  if (!inflater_) return read_raw(to, size);
  z_stream& stream = inflater_->stream;
  stream.next_out = reinterpret_cast<Bytef*>(to);
  stream.avail_out = static_cast<uInt>(size);
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(inflater_->raw.data());
      stream.avail_in = static_cast<uInt>(read_raw(inflater_->raw.data(), inflater_->raw.size()));
    }
    if (stream.avail_in == 0 && inflater_->is_between_members) break;
    if (inflater_->is_between_members && *stream.next_in == 0) {  // Padding, as tapes and tar add.
      ++stream.next_in;
      --stream.avail_in;
      continue;
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) refuse("the gzip data ends too early");
    if (status != Z_OK && status != Z_STREAM_END)
      refuse(text("the gzip data is damaged: ", stream.msg != nullptr ? stream.msg : zError(status)));
    inflater_->is_between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END) inflateReset(&stream);
  }
  return size - stream.avail_out;
}

std::string_view TextInput::next_block(Index lines_read) {
  line_ = lines_read + 1;
  std::memmove(buffer_.data(), buffer_.data() + block_end_, filled_ - block_end_);
  filled_ -= block_end_;
  if (block_end_ > 0 && buffer_.size() < block_size && filled_ + block_end_ == buffer_.size())
    buffer_.resize(4 * buffer_.size());
  for (;;) {
    const std::size_t count = read_text(buffer_.data() + filled_, buffer_.size() - filled_);
    filled_ += count;
    const std::string_view held(buffer_.data(), filled_);
    if (filled_ < buffer_.size()) {
      if (count > 0) continue;
      return held.substr(0, block_end_ = filled_);
    }
    // A last "\r" may be half of "\r\n".
    const std::size_t end = held.find_last_of("\r\n", held.size() - (held.back() == '\r' ? 2 : 1));
    if (end != std::string_view::npos) return held.substr(0, block_end_ = end + 1);
    if (buffer_.size() >= longest_line) refuse("the line is longer than 16 MiB");
    buffer_.resize(2 * buffer_.size());
  }
}

}  // namespace lacuna::detail
