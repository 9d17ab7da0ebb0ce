#pragma once

#include <fstream>
#include <memory>
#include <string_view>

#include "lacuna/io/matrix_market.hpp"

namespace lacuna::detail {

/// A file's or stream's text, in blocks of whole lines. It is decompressed if it starts as gzip does.
class TextInput {
 public:
  explicit TextInput(const Source& source);
  TextInput(const TextInput&) = delete;
  TextInput& operator=(const TextInput&) = delete;
  ~TextInput();

  const std::string& name() const { return name_; }

  /// Empty at the end, and valid until the next call. An error names the line after `lines_read`.
  std::string_view next_block(Index lines_read);

 private:
  struct Inflater;

  std::size_t read_raw(char* to, std::size_t size);
  std::size_t read_text(char* to, std::size_t size);
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string name_;
  std::ifstream file_;
  std::streambuf* in_ = nullptr;
  std::unique_ptr<Inflater> inflater_;
  std::string buffer_;
  std::size_t block_end_ = 0;
  std::size_t filled_ = 0;
  Index line_ = 1;
};

}  // namespace lacuna::detail
