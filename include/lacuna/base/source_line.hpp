#pragma once

#include <source_location>
#include <string>

namespace lacuna::detail {

using SourceLine = std::source_location;

/// Names the user's line that this thread is running, for as long as it lives. The outermost one counts,
/// since any other is in Lacuna's own headers.
class AtLine {
 public:
  explicit AtLine(SourceLine line);
  AtLine(const AtLine&) = delete;
  AtLine& operator=(const AtLine&) = delete;
  ~AtLine();

 private:
  bool is_outermost_;
};

/// Where a statement stands. A conversion can't learn its line, so all that is known then is the last one
/// before it.
struct StatementPlace {
  const char* file = "";
  unsigned line = 0;
  bool is_exact = false;

  static StatementPlace current();

  /// Such as " at cg.cpp:12" or " after cg.cpp:11". Empty if no line is known.
  std::string text() const;
};

/// For a callback that the user passed on this line: the lines inside it count again.
class InCallback {
 public:
  explicit InCallback(SourceLine line);

  /// For a callback in another language, whose line `find` looks up.
  explicit InCallback(StatementPlace (*find)());
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;
  ~InCallback();

 private:
  StatementPlace outer_;
  StatementPlace (*outer_finder_)();
};

}  // namespace lacuna::detail
