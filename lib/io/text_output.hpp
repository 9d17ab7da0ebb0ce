#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "lacuna/io/matrix_market.hpp"

namespace lacuna::detail {

/// Text on its way to a stream, or to a new file that takes the old one's place once it is whole.
class TextOutput {
 public:
  TextOutput(const Target& target, Compression compression);
  TextOutput(const TextOutput&) = delete;
  TextOutput& operator=(const TextOutput&) = delete;
  ~TextOutput();

  void write(std::string_view text);
  void finish();

 private:
  struct Deflater;

  void open();
  void deflate_some(std::string_view text, bool is_last);
  void write_raw(std::string_view bytes);
  [[noreturn]] void refuse() const;

  Target target_;
  std::unique_ptr<Deflater> deflater_;
  std::filesystem::path final_;
  std::string temporary_;
  int file_ = -1;
};

}  // namespace lacuna::detail
