#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "lacuna/kernels/sliced_views.hpp"

// How the CPU's threads share a pass.
namespace lacuna::detail {

// A whole number of windows, so that a chunk has all rows of its slices. It is fixed, so that sums don't
// depend on the number of threads.
inline constexpr Index chunk_size = 4 * Index{SlicedView::window};

/// Calls work(number) for each chunk. A small pass opens no parallel region, since even that allocates.
inline void each_chunk(Index chunks, bool is_parallel, const std::function<void(Index)>& work) {
  if (!is_parallel) {
    for (Index number = 0; number < chunks; ++number) work(number);
    return;
  }
  std::exception_ptr thrown;
#pragma omp parallel for schedule(guided)
  for (Index number = 0; number < chunks; ++number) {
    try {
      work(number);
    } catch (...) {  // A user's functor may throw, and nothing may leave a parallel loop.
#pragma omp critical(lacuna_thrown)
      thrown = std::current_exception();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
}

/// Each chunk's share of a reduction. They are added in order, so the bits don't depend on the threads.
class ChunkPartials {
 public:
  ChunkPartials(const Reduction& reduction, Index chunks)
      : reduction_(reduction),
        partials_(static_cast<std::size_t>(reduction.op == ReduceOp::none ? 0 : chunks)) {}

  void set(Index number, const Partial& partial) {
    if (!partials_.empty()) partials_[static_cast<std::size_t>(number)] = partial;
  }

  Partial total() const {
    Partial sum = reduction_.identity();
    for (const Partial& partial : partials_) sum = reduction_.combine(sum, partial);
    return sum;
  }

 private:
  Reduction reduction_;
  std::vector<Partial> partials_;
};

// Without a product, fewer chunks than this don't pay for waking the threads.
inline constexpr Index most_serial_chunks = 16;

}  // namespace lacuna::detail
