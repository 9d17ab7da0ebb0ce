#pragma once

#include <exception>
#include <memory>

#include "io/file_output.hpp"

struct archive;

namespace lacuna::detail {

/// Writes one file, compressed or not, or a zip archive of several, with libarchive.
class Packer {
 public:
  enum class Container : std::uint8_t { none, zip };

  Packer(const Target& target, Container container, Compression compression);
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  ~Packer();

  /// Only an archive needs this, before each of its files.
  void begin_member(const std::string& name, Index bytes);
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
