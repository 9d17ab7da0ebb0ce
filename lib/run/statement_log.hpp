#pragma once

#include "lacuna/base/source_line.hpp"
#include "run/goal.hpp"

namespace lacuna::detail {

/// What one call of a loop's body did on the host. A recorded loop repeats that, so two calls must agree.
class StatementLog {
 public:
  /// Logs the statements that `body` makes. Those of a loop inside it go into the logs of both.
  void fill(const std::function<void()>& body);

  // These do nothing unless this thread is filling a log.
  static void note(const Frame& frame, const Goal& goal);
  static void note_fill(const DenseState& array, std::complex<double> value);

  /// Leaves out the statements that another statement makes, through an operator.
  class Nested {
   public:
    Nested();
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested();

    StatementLog* paused() const { return paused_; }

   private:
    StatementLog* paused_;
  };

  /// Throws Error unless the later call did the same. This call's recording must be gone, and with it the
  /// containers that the body made for itself.
  void require_same(const StatementLog& later) const;

 private:
  struct Object {
    const void* address;
    std::weak_ptr<const void> life;
  };

  struct Entry {
    StatementPlace place = StatementPlace::current();
    std::vector<Index> form = {};
    std::string numbers = {};  // Their bytes.
    std::vector<Object> objects = {};

    void add(const DenseState& array);
  };

  static void add(const Entry& entry);

  StatementLog* outer_ = nullptr;
  std::vector<Entry> entries_;
};

}  // namespace lacuna::detail
