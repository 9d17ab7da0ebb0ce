#include "io/streams/file_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

/// Where a chain of links ends, even if no file is there yet. Nothing if it leads to an open descriptor, as
/// /dev/stdout does, whose owner wouldn't see a new file.
std::optional<std::filesystem::path> end_of_links(std::filesystem::path path) {
  for (std::error_code error;;) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, error);
    if (error) return path;
    if (std::filesystem::canonical(path.parent_path(), error).string().starts_with("/proc/"))
      return std::nullopt;
    path = path.parent_path() / next;
  }
}

}  // namespace

FileOutput::FileOutput(const Target& target) : target_(target) {
  if (target.stream == nullptr) open();
}

FileOutput::~FileOutput() {
  if (file_ >= 0) close(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

/// A link keeps pointing at the file, and the file keeps its permissions. A pipe or device is written
/// directly.
void FileOutput::open() {
  struct stat old {};
  const bool exists = stat(target_.path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) refuse();  // Such as a loop of links.
  const auto end = end_of_links(target_.path);
  if (!end || (exists && !S_ISREG(old.st_mode))) {
    file_ = ::open(target_.path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (file_ < 0) refuse();
    return;
  }
  if (exists && access(target_.path.c_str(), W_OK) != 0) refuse();
  final_ = *end;
  const std::string name = final_.parent_path() / text(".lacuna-", getpid(), "-", std::random_device()());
  constexpr mode_t anyone = 0666;
  file_ =
      ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & anyone : anyone);
  if (file_ < 0) refuse();
  temporary_ = name;
  if (exists) fchmod(file_, old.st_mode & 0777);  // Some file systems have no permissions to keep.
}

void FileOutput::refuse() const {
  if (target_.stream != nullptr) fail<WriteError>("the stream failed while it was written");
  fail<WriteError>(target_.path, ": can't write it: ", std::generic_category().message(errno));
}

void FileOutput::write(std::string_view bytes) {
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

void FileOutput::finish() {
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
