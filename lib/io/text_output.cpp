#include "io/text_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <random>

#include "base/message.hpp"

namespace lacuna::detail {

struct TextOutput::Deflater {
  Deflater() {
    constexpr int gzip_window = 16 + MAX_WBITS;
    constexpr int default_memory_level = 8;
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, default_memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      fail<OutOfMemory>("zlib has no memory");
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream); }

  z_stream stream{};
  std::array<char, 1 << 16> packed{};
};

TextOutput::TextOutput(const Target& target, Compression compression) : target_(target) {
  if (compression == Compression::gzip || target.path.ends_with(".gz"))
    deflater_ = std::make_unique<Deflater>();
  if (target.stream == nullptr) open();
}

TextOutput::~TextOutput() {
  if (file_ >= 0) close(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

/// A link keeps pointing at the file, and the file keeps its permissions. A pipe or device is written
/// directly.
void TextOutput::open() {
  struct stat old {};
  const bool exists = stat(target_.path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    file_ = ::open(target_.path.c_str(), O_WRONLY | O_CLOEXEC);
    if (file_ < 0) refuse();
    return;
  }
  if (exists && access(target_.path.c_str(), W_OK) != 0) refuse();
  std::error_code error;
  final_ = exists ? std::filesystem::canonical(target_.path, error) : std::filesystem::path(target_.path);
  if (error) final_ = target_.path;
  const std::string name = final_.parent_path() / text(".lacuna-", getpid(), "-", std::random_device()());
  constexpr mode_t anyone = 0666;
  file_ =
      ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & anyone : anyone);
  if (file_ < 0) refuse();
  temporary_ = name;
  if (exists) fchmod(file_, old.st_mode & 0777);  // Some file systems have no permissions to keep.
}

void TextOutput::refuse() const {
  if (target_.stream != nullptr) fail<WriteError>("the stream failed while it was written");
  fail<WriteError>(target_.path, ": can't write it: ", std::generic_category().message(errno));
}

void TextOutput::write_raw(std::string_view bytes) {
  if (target_.stream != nullptr) {
    if (!target_.stream->write(bytes.data(), static_cast<std::streamsize>(bytes.size()))) refuse();
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) refuse();
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void TextOutput::deflate_some(std::string_view text, bool is_last) {
  z_stream& stream = deflater_->stream;
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  do {
    stream.next_out = reinterpret_cast<Bytef*>(deflater_->packed.data());
    stream.avail_out = static_cast<uInt>(deflater_->packed.size());
    if (deflate(&stream, is_last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
      fail<WriteError>("zlib failed to compress");
    write_raw({deflater_->packed.data(), deflater_->packed.size() - stream.avail_out});
  } while (stream.avail_out == 0);
}

void TextOutput::write(std::string_view text) { deflater_ ? deflate_some(text, false) : write_raw(text); }

void TextOutput::finish() {
  if (deflater_) deflate_some({}, true);
  if (target_.stream != nullptr) {
    if (!target_.stream->flush()) refuse();
    return;
  }
  if (!temporary_.empty() && fsync(file_) != 0) refuse();
  if (close(std::exchange(file_, -1)) != 0) refuse();
  if (!temporary_.empty() && rename(temporary_.c_str(), final_.c_str()) != 0) refuse();
  temporary_.clear();
}

}  // namespace lacuna::detail
