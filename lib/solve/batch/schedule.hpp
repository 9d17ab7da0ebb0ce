#pragma once

#include <vector>

#include "device/device.hpp"
#include "device/team.hpp"

// With fixed pivots, a factorisation and a substitution are the same list of operations for every member. A
// schedule has them in levels, whose updates are independent of each other.
namespace lacuna::detail::batch {

/// The sum of factors[left + k] * x[right + k], for k below the length.
struct DotRun {
  int left = 0;
  int right = 0;
  int length = 0;
};

/// Subtracts its runs from x[target], and then divides that by factors[divisor], if it has one.
struct alignas(16) Update {
  int target = 0;
  int divisor = -1;
  DotRun first;
  int more = 0;  // Where its other runs are.
  int more_end = 0;
  int level = 0;
};

struct ScheduleView {
  const Update* updates;
  const DotRun* runs;
  const int* level_ends;  // The last is there three times.
  int levels;

  /// It starts and ends with a barrier. For a factorisation, x is the factors.
  template <class T>
  LACUNA_INLINE void run(const Team& team, Interleaved<T> factors, Interleaved<T> x) const {
    // No update depends on values, so a worker fetches its first of each level during the level before.
    int first = 0;
    int end = level_ends[0];
    int next_end = level_ends[1];
    Update ahead;
    if (team.worker < end) ahead = updates[team.worker];
    Team::sync();
    for (int level = 0; level < levels; ++level) {
      Update own = ahead;
      const int later_end = level_ends[level + 2];
      if (end + team.worker < next_end) ahead = updates[end + team.worker];
      for (int position = first + team.worker; position < end;) {
        apply(own, factors, x);
        position += team.workers;
        if (position < end) own = updates[position];
      }
      first = end;
      end = next_end;
      next_end = later_end;
      Team::sync();
    }
  }

  template <class T>
  LACUNA_INLINE void apply(const Update& update, Interleaved<T> factors, Interleaved<T> x) const {
    T sum = x[update.target];
    const T divisor = update.divisor >= 0 ? factors[update.divisor] : T{};
    DotRun run = update.first;
    for (int more = update.more; more <= update.more_end; ++more) {
      const DotRun after = more < update.more_end ? runs[more] : run;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
      for (int k = 0; k < run.length; ++k) sum = multiply_add(-factors[run.left + k], x[run.right + k], sum);
      run = after;
    }
    x[update.target] = update.divisor >= 0 ? sum / divisor : sum;
  }
};

struct Schedule {
  Array<Update> updates;
  Array<DotRun> runs;
  Array<int> level_ends;

  int levels() const { return static_cast<int>(level_ends.size - 2); }
  ScheduleView view() const { return {updates.data(), runs.data(), level_ends.data(), levels()}; }
};

/// A run, and the first level in which its operands are known.
struct TimedRun {
  DotRun run;
  int ready = 0;

  /// Takes in one more product, if that follows its last.
  bool extend(int left, int right, int level, int longest) {
    if (run.length == 0 || run.length == longest || left != run.left + run.length ||
        right != run.right + run.length)
      return false;
    ++run.length;
    ready = greater(ready, level);
    return true;
  }
};

class ScheduleBuilder {
 public:
  /// An update that costs this many products hands its later runs to another, so that its own are done early.
  ScheduleBuilder(int usual_cost, Index likely_updates) : usual_cost_(usual_cost) {
    updates_.reserve(likely_updates);
  }

  /// Adds all that happens to one target, and returns the first level in which its value is known. It sorts
  /// the runs.
  int add(int target, std::vector<TimedRun>& runs, int divisor = -1, int divisor_ready = 0);

  int levels() const { return levels_; }
  Schedule finish(Device& device) const;

 private:
  int usual_cost_;
  int levels_ = 0;
  std::vector<Update> updates_;
  std::vector<DotRun> runs_;
};

template <class T>
Array<T> uploaded(Device& device, const std::vector<T>& host) {
  Array<T> array = device.array<T>(std::ssize(host));
  device.transfer(array.data(), host.data(), array.size * Index{sizeof(T)});
  return array;
}

}  // namespace lacuna::detail::batch
