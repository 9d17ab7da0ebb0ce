#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "base/message.hpp"

namespace lacuna::detail {

/// Bytes that are read once, in order, from a file, a stream or a member of an archive.
class ByteInput {
 public:
  /// Gives at most that many bytes, and none only at the end.
  using ReadSome = std::function<std::size_t(char*, std::size_t)>;

  ByteInput(std::string name, ReadSome read_some)
      : name_(std::move(name)), read_some_(std::move(read_some)) {}

  const std::string& name() const { return name_; }

  /// Gives fewer only at the end.
  std::size_t read(char* to, std::size_t size) {
    const std::size_t held = ahead_.copy(to, size);
    ahead_.erase(0, held);
    return held + read_fresh(to + held, size - held);
  }

  /// The next bytes, which stay unread.
  std::string_view peek(std::size_t size) {
    if (const std::size_t held = ahead_.size(); held < size) {
      ahead_.resize(size);
      ahead_.resize(held + read_fresh(ahead_.data() + held, size - held));
    }
    return std::string_view(ahead_).substr(0, size);
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    fail<ParseError>(name_, ": ", cause...);
  }

 private:
  std::size_t read_fresh(char* to, std::size_t size) {
    std::size_t done = 0;
    while (done < size && !has_ended_) {
      const std::size_t count = read_some_(to + done, size - done);
      has_ended_ = count == 0;
      done += count;
    }
    return done;
  }

  std::string name_;
  ReadSome read_some_;
  std::string ahead_;
  bool has_ended_ = false;
};

}  // namespace lacuna::detail
