#include "io/packer.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "base/message.hpp"

namespace lacuna::detail {

Packer::Packer(const Target& target, Container container, Compression compression)
    : output_(target), archive_(archive_write_new(), archive_write_free) {
  archive* writer = archive_.get();
  if (writer == nullptr) throw std::bad_alloc();
  const bool compresses = compression == Compression::gzip;
  if (container == Container::zip) {
    check(archive_write_set_format_zip(writer));
    check(
        archive_write_set_options(writer, compresses ? "zip:compression=deflate" : "zip:compression=store"));
  } else {
    check(archive_write_set_format_raw(writer));
    if (compresses) check(archive_write_add_filter_gzip(writer));
    if (compresses) check(archive_write_set_options(writer, "gzip:!timestamp"));
  }
  check(archive_write_set_bytes_per_block(writer, 0));
  const auto deliver = [](archive* /*writer*/, void* self, const void* data, std::size_t size) -> la_ssize_t {
    Packer& packer = *static_cast<Packer*>(self);
    try {
      if (!packer.is_abandoned_) packer.output_.write({static_cast<const char*>(data), size});
    } catch (...) {
      packer.thrown_ = std::current_exception();
      packer.is_abandoned_ = true;
    }
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_open(writer, this, nullptr, deliver, nullptr));
  if (container == Container::none) begin_member("data", 0);
}

/// Freeing the writer would otherwise give unfinished data a proper end.
Packer::~Packer() { is_abandoned_ = true; }

void Packer::check(long status) const {
  if (thrown_) std::rethrow_exception(thrown_);
  const char* cause = archive_error_string(archive_.get());
  if (status < ARCHIVE_OK)
    fail<WriteError>("packing the file failed: ", cause != nullptr ? cause : "libarchive gives no cause");
}

void Packer::begin_member(const std::string& name, Index bytes) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  if (!entry) throw std::bad_alloc();
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), bytes);
  check(archive_write_header(archive_.get(), entry.get()));
}

void Packer::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const la_ssize_t count = archive_write_data(archive_.get(), bytes.data(), bytes.size());
    check(count > 0 ? ARCHIVE_OK : ARCHIVE_FATAL);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Packer::finish() {
  check(archive_write_close(archive_.get()));
  output_.finish();
}

}  // namespace lacuna::detail
