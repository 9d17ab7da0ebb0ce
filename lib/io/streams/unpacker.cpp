#include "io/streams/unpacker.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <vector>

namespace lacuna::detail {
namespace {

constexpr std::size_t unpacked_block_size = 1 << 16;

}  // namespace

Unpacker::Unpacker(ByteInput& input, Layer layer)
    : input_(input), block_(unpacked_block_size, '\0'), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  // Not all that libarchive has: some of its kinds start other programs, and some mistake text for theirs.
  const auto kinds =
      layer == Layer::compression
          ? std::vector{archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                        archive_read_support_filter_zstd}
          : std::vector{archive_read_support_format_tar, archive_read_support_format_zip_streamable};
  for (const auto support : kinds) check(support(archive_.get()));
  check(archive_read_support_format_raw(archive_.get()));
  check(archive_read_support_format_empty(archive_.get()));
  const auto supply = [](archive* /*reader*/, void* self, const void** data) -> la_ssize_t {
    Unpacker& unpacker = *static_cast<Unpacker*>(self);
    try {
      *data = unpacker.block_.data();
      return static_cast<la_ssize_t>(unpacker.input_.read(unpacker.block_.data(), unpacker.block_.size()));
    } catch (...) {
      unpacker.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
}

void Unpacker::check(long status) const {
  if (thrown_) std::rethrow_exception(thrown_);
  if (status >= ARCHIVE_WARN) return;
  const char* cause = archive_error_string(archive_.get());
  input_.refuse("the packed data is damaged or ends too early",
                cause != nullptr ? text(" (", cause, ")") : "");
}

std::optional<std::string> Unpacker::next_member() {
  for (archive_entry* entry = nullptr;;) {
    const int status = archive_read_next_header(archive_.get(), &entry);
    check(status == ARCHIVE_RETRY ? ARCHIVE_FATAL : status);
    has_member_ = status != ARCHIVE_EOF;
    if (!has_member_) return std::nullopt;
    if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return "";
    const char* path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) == AE_IFREG) return path != nullptr && *path != '\0' ? path : "unnamed";
  }
}

ByteInput Unpacker::member(std::string name) {
  return {std::move(name), [this](char* to, std::size_t size) { return read_some(to, size); }};
}

std::size_t Unpacker::read_some(char* to, std::size_t size) {
  if (!has_member_) return 0;
  const la_ssize_t count = archive_read_data(archive_.get(), to, size);
  check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);  // A wrong checksum in a zip file is only a warning.
  return count;
}

void Decompressed::finish() {
  std::string rest(unpacked_block_size, '\0');
  while (bytes_.read(rest.data(), rest.size()) > 0) {
  }
}

}  // namespace lacuna::detail
