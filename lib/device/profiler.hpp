#pragma once

namespace lacuna::detail {

void begin_profiler_range(const char* name);
void end_profiler_range();

/// An NVTX range in the domain "Lacuna". Without a profiler it does nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name) { begin_profiler_range(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { end_profiler_range(); }
};

}  // namespace lacuna::detail
