#include "device/cuda/foreign_capture.hpp"

namespace lacuna::detail {
namespace {

struct Held {
  std::unique_ptr<Recording> recording;
  Held* next = nullptr;
};

std::atomic<Held*> dead{nullptr};

void note_dead(void* object) {
  auto* held = static_cast<Held*>(object);
  for (held->next = dead; !dead.compare_exchange_weak(held->next, held);) {
  }
}

}  // namespace

void give_to_graph(cudaStream_t stream, std::unique_ptr<Recording> recording) noexcept {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  if (cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph) != cudaSuccess ||
      status != cudaStreamCaptureStatusActive)
    return;  // The capture has failed, so there will be no graph.
  // If any of this fails, the memory is never freed, which is safe.
  Recording* kept = recording.release();
  auto* held = new (std::nothrow) Held;
  if (held == nullptr) return;
  held->recording.reset(kept);
  cudaUserObject_t object = nullptr;
  if (cudaUserObjectCreate(&object, held, note_dead, 1, cudaUserObjectNoDestructorSync) == cudaSuccess)
    cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
}

void free_dead_graphs() {
  if (dead.load(std::memory_order_relaxed) == nullptr) return;
  for (Held* held = dead.exchange(nullptr); held != nullptr;) delete std::exchange(held, held->next);
}

}  // namespace lacuna::detail
