#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "io/streams/gzip_input.hpp"

struct archive;

namespace lacuna::detail {

/// Takes one layer off an input, with libarchive. Input without that layer is one member, unchanged.
class Unpacker {
 public:
  enum class Layer : std::uint8_t { compression, archive };

  Unpacker(ByteInput& input, Layer layer);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() = default;

  /// Moves to the next file, and gives its path. That is empty if the input isn't an archive.
  std::optional<std::string> next_member();

  /// That file's bytes.
  ByteInput member(std::string name);

 private:
  std::size_t read_some(char* to, std::size_t size);
  void check(long status) const;

  ByteInput& input_;
  std::string block_;
  std::exception_ptr thrown_;  // By the input, inside libarchive.
  bool has_member_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

/// An input without its gzip, bzip2, xz or Zstandard compression.
class Decompressed {
 public:
  explicit Decompressed(ByteInput& input)
      : outer_(gunzipped(input)),
        unpacker_(outer_, Unpacker::Layer::compression),
        inner_(only_member()),
        bytes_(gunzipped(inner_)) {}

  ByteInput& bytes() { return bytes_; }

  /// Reads what is left, since damage may show only at the end.
  void finish();

 private:
  ByteInput only_member() {
    unpacker_.next_member();
    return unpacker_.member(outer_.name());
  }

  ByteInput outer_;
  Unpacker unpacker_;
  ByteInput inner_;
  ByteInput bytes_;  // A web server may have compressed a .gz file again.
};

}  // namespace lacuna::detail
