#pragma once

// A forked child has none of its parent's other threads, and can't use CUDA if the parent had started it.
namespace lacuna::detail {

inline constexpr const char* cuda_after_fork =
    "CUDA doesn't work in a process that was forked after its parent had used it; start the process afresh, "
    "as "
    "Python's 'spawn' does, or use a CPU context in it";

void note_cuda_started();
bool has_lost_cuda_in_fork();

}  // namespace lacuna::detail
