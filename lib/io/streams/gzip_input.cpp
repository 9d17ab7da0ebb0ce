#include "io/streams/gzip_input.hpp"

#include <zlib.h>

#include <array>
#include <memory>

namespace lacuna::detail {
namespace {

class Inflater {
 public:
  explicit Inflater(ByteInput& input) : input_(input) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::size_t read_some(char* to, std::size_t size) {
    const uInt room = stream_.avail_out = lesser<std::size_t>(size, 1 << 30);
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    while (stream_.avail_out == room) {
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef*>(block_.data());
        stream_.avail_in = input_.read(block_.data(), block_.size());
      }
      if (is_between_members_ && stream_.avail_in == 0) break;
      // Tapes and some archivers pad with zeros.
      if (is_between_members_ && *stream_.next_in == 0) {
        ++stream_.next_in;
        --stream_.avail_in;
        continue;
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      is_between_members_ = status == Z_STREAM_END;
      check(is_between_members_ ? inflateReset(&stream_) : status);
    }
    return room - stream_.avail_out;
  }

 private:
  void check(int status) const {
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) input_.refuse("the gzip data ends too early");
    if (status != Z_OK)
      input_.refuse("the gzip data is damaged (", stream_.msg != nullptr ? stream_.msg : zError(status), ")");
  }

  ByteInput& input_;
  std::array<char, 1 << 16> block_{};
  z_stream stream_{};
  bool is_between_members_ = false;
};

}  // namespace

ByteInput gunzipped(ByteInput& input) {
  if (input.peek(2) != "\x1f\x8b")
    return {input.name(), [&input](char* to, std::size_t size) { return input.read(to, size); }};
  return {input.name(), [inflater = std::make_shared<Inflater>(input)](char* to, std::size_t size) {
            return inflater->read_some(to, size);
          }};
}

}  // namespace lacuna::detail
