#include "lacuna/base/source_line.hpp"

#include <utility>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

constinit thread_local StatementPlace current_place;
thread_local StatementPlace (*place_finder)() = nullptr;

}  // namespace

AtLine::AtLine(SourceLine line) : is_outermost_(!current_place.is_exact) {
  if (is_outermost_) current_place = {line.file_name(), line.line(), true};
}

AtLine::~AtLine() {
  if (is_outermost_) current_place.is_exact = false;
}

StatementPlace StatementPlace::current() { return place_finder != nullptr ? place_finder() : current_place; }

std::string StatementPlace::text() const {
  return line == 0 ? "" : detail::text(is_exact ? " at " : " after ", file, ":", line);
}

InCallback::InCallback(SourceLine line)
    : outer_(std::exchange(current_place, {line.file_name(), line.line(), false})),
      outer_finder_(place_finder) {}

InCallback::InCallback(StatementPlace (*find)())
    : outer_(current_place), outer_finder_(std::exchange(place_finder, find)) {}

InCallback::~InCallback() {
  current_place = outer_;
  place_finder = outer_finder_;
}

}  // namespace lacuna::detail
