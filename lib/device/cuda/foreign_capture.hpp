#pragma once

#include "device/cuda/status.hpp"
#include "device/recording.hpp"

// A capture that the user began through CUDA. What a statement uses in it must last as long as the user's
// graph.
namespace lacuna::detail {

/// It is asked before every statement, so it goes straight to the driver, which takes 20 ns instead of 70.
bool is_capturing(cudaStream_t stream);

/// Hands the recording, and so its memory, to the graph that the stream is capturing.
void give_to_graph(cudaStream_t stream, std::unique_ptr<Recording> recording) noexcept;

/// Frees the recordings whose graphs have died. CUDA reports that on a thread that may not call it.
void free_dead_graphs();

}  // namespace lacuna::detail
