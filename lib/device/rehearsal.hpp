#pragma once

#include <exception>
#include <functional>
#include <set>
#include <vector>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// One iteration of a loop that runs as plain statements. It shows whether the next ones can do without the
/// host, and lets the statements build what they need.
class Rehearsal {
 public:
  /// It is this thread's active one while it lives.
  explicit Rehearsal(Index iterations_left);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  static Rehearsal* active();

  /// Hides the waits of something that wouldn't wait in a recorded loop.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Rehearsal* paused_;
  };

  Index iterations_left() const { return iterations_left_; }

  // The rehearsals of the loops around this one learn these too.
  void note_host_work();
  void note_write(const void* matrix_history);

  bool has_host_work() const { return has_host_work_; }
  bool has_written(const void* matrix_history) const { return written_.contains(matrix_history); }

  /// `advise` is called at the end. It returns true if the next iteration would build something that pays.
  void at_end(std::function<bool(const Rehearsal&)> advise) { advice_.push_back(std::move(advise)); }

  /// This iteration hasn't shown all that the later ones will do. The loops around it needn't mind, if one
  /// does.
  void note_incomplete() { is_incomplete_ = true; }
  bool is_incomplete() const { return is_incomplete_; }

  /// Whether the loop can now be recorded.
  bool finish();

  std::exception_ptr refusal;  // Of a statement. It ends the loop, even if the body catches it.

 private:
  Rehearsal* outer_;
  Index iterations_left_;
  bool has_host_work_ = false;
  bool is_incomplete_ = false;
  std::set<const void*> written_;
  std::vector<std::function<bool(const Rehearsal&)>> advice_;
};

}  // namespace lacuna::detail
