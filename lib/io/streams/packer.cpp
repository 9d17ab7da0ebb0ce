#include "io/streams/packer.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "base/message.hpp"
#include "io/streams/line_reader.hpp"

namespace lacuna::detail {
namespace {

/// A.mtx for A.mtx.zip or A.zip. Readers pass over hidden files.
std::string zipped_name(const std::filesystem::path& archive) {
  std::string name = archive.stem();
  if (name.starts_with('.')) name.insert(0, "data");
  return name.find('.') != std::string::npos ? name : name + ".mtx";
}

}  // namespace

Packer::Packer(const Target& target, Container container, Compression compression)
    : output_(target), archive_(archive_write_new(), archive_write_free) {
  archive* writer = archive_.get();
  if (writer == nullptr) throw std::bad_alloc();
  const bool is_zipped = lower_case(target.path).ends_with(".zip");
  if (container == Container::zip || is_zipped) {
    check(archive_write_set_format_zip(writer));
    check(archive_write_set_options(writer, is_zipped || compression != Compression::none
                                                ? "zip:compression=deflate"
                                                : "zip:compression=store"));
  } else {
    constexpr std::array filters{archive_write_add_filter_none, archive_write_add_filter_gzip,
                                 archive_write_add_filter_bzip2, archive_write_add_filter_xz,
                                 archive_write_add_filter_zstd};
    check(archive_write_set_format_raw(writer));
    check(filters.at(static_cast<std::size_t>(compression))(writer));
    if (compression == Compression::gzip) check(archive_write_set_options(writer, "gzip:!timestamp"));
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
  if (container == Container::none) begin_member(is_zipped ? zipped_name(target.path) : "data", std::nullopt);
}

/// Freeing the writer would otherwise give unfinished data a proper end.
Packer::~Packer() { is_abandoned_ = true; }

void Packer::check(long status) const {
  if (thrown_) std::rethrow_exception(thrown_);
  const char* cause = archive_error_string(archive_.get());
  if (status < ARCHIVE_OK)
    fail<WriteError>("packing the file failed: ", cause != nullptr ? cause : "libarchive gives no cause");
}

void Packer::begin_member(const std::string& name, std::optional<Index> bytes) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  if (!entry) throw std::bad_alloc();
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  if (bytes) archive_entry_set_size(entry.get(), *bytes);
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
