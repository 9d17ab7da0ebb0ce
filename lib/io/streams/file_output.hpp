#pragma once

#include <filesystem>
#include <string_view>

#include "lacuna/io/matrix_market.hpp"

namespace lacuna::detail {

/// Bytes on their way to a stream, or to a new file that takes the old one's place once it is whole.
class FileOutput {
 public:
  explicit FileOutput(const Target& target);
  FileOutput(const FileOutput&) = delete;
  FileOutput& operator=(const FileOutput&) = delete;
  ~FileOutput();

  void write(std::string_view bytes);
  void finish();

 private:
  void open();
  [[noreturn]] void refuse() const;

  Target target_;
  std::filesystem::path final_;
  std::string temporary_;
  int file_ = -1;
};

}  // namespace lacuna::detail
