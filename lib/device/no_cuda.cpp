// Without the CUDA toolkit there is no profiler to tell.
#include "device/profiler.hpp"

namespace lacuna::detail {

void begin_profiler_range(const char* /*name*/) {}
void end_profiler_range() {}

}  // namespace lacuna::detail
