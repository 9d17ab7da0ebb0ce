#pragma once

namespace lacuna::detail {

/// The GPUs that this process can use.
int gpu_count();

/// This process's rank among those on its machine. The default context takes the GPU with that number, modulo
/// their count. It has no effect once that context exists.
void set_local_rank(int rank);

}  // namespace lacuna::detail
