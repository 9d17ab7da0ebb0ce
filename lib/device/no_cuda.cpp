// Without the CUDA toolkit there is no profiler to tell, no memory to pin, and no stream.
#include "device/foreign_stream.hpp"
#include "device/pinned.hpp"
#include "device/profiler.hpp"

namespace lacuna::detail {

void begin_profiler_range(const char* /*name*/) {}
void end_profiler_range() {}

std::shared_ptr<char> pinned_memory(Device& /*device*/, Index /*bytes*/) { return nullptr; }

void wait_for_stream(Device& /*device*/, CUstream_st* /*foreign*/) {}
void make_stream_wait(Device& /*device*/, CUstream_st* /*foreign*/) {}
void wait_for_all_streams(Device& /*device*/) {}

}  // namespace lacuna::detail
