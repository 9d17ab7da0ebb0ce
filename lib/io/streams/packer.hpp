#pragma once

#include <array>
#include <exception>
#include <memory>

#include "io/streams/file_output.hpp"

struct archive;

namespace lacuna::detail {

inline constexpr std::array<std::pair<std::string_view, Compression>, 5> packed_endings{
    {{".gz", Compression::gzip},
     {".bz2", Compression::bzip2},
     {".xz", Compression::xz},
     {".zst", Compression::zstd},
     {".zip", Compression::none}}};

inline std::string_view without_packed_ending(std::string_view path) {
  for (const auto& [ending, unused] : packed_endings) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

/// Writes one file, compressed or not, or a zip archive of several, with libarchive.
class Packer {
 public:
  enum class Container : std::uint8_t { none, zip };

  /// The one file of a path that ends in .zip gets an archive around it.
  Packer(const Target& target, Container container, Compression compression);
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  ~Packer();

  /// Only an archive needs this, before each of its files.
  void begin_member(const std::string& name, std::optional<Index> bytes);
  void write(std::string_view bytes);
  void finish();

 private:
  void check(long status) const;

  FileOutput output_;
  std::exception_ptr thrown_;  // By the output, inside libarchive.
  bool is_abandoned_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace lacuna::detail
