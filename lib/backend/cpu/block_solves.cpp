// Block-diagonal solves on the CPU, one block to a thread.
#include <algorithm>
#include <numeric>

#include "backend/block_review.hpp"
#include "backend/block_substitution.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/lapack.hpp"
#include "device/threads.hpp"

namespace lacuna::detail {
namespace {

// On two Zen 5 cores, a block of 12 doubles a side takes 0.66 microseconds in plain loops, and one of 13
// takes 1.2 in LAPACK.
constexpr Index most_plain_size = 12;

/// LAPACK inverts each pivot, which can overflow or underflow. So a column whose magnitude is far from 1 is
/// multiplied by 2 to this power during the factorisation.
template <class T>
int column_shift(const T* column, Index n) {
  constexpr int most_bits = sizeof(RealPart<T>) == 4 ? 8 : 100;
  RealPart<T> largest = 0;
  for (Index i = 0; i < n; ++i) largest = greater(largest, abs1(column[i]));
  const int bits = largest > 0 && std::isfinite(largest) ? std::ilogb(largest) : 0;
  return std::abs(bits) > most_bits ? -bits : 0;
}

/// False if a pivot is 0.
template <class T>
bool factor_with_lapack(const SquareView<T>& given, bool conjugated, const std::int32_t* shifts, T* lu,
                        std::int32_t* rows, void* scratch) {
  const int size = given.size;
  const Index n = size;
  int* swaps = static_cast<int*>(scratch);
  int* column_shifts = swaps + n;
  for (Index j = 0; j < n; ++j) {
    T* column = lu + j * n;
    for (Index i = 0; i < n; ++i)
      column[i] =
          shifted(conjugate(given.values[i * given.row_step + j * given.col_step], conjugated), shifts[i]);
    column_shifts[j] = column_shift(column, n);
    for (Index i = 0; i < n && column_shifts[j] != 0; ++i) column[i] = shifted(column[i], column_shifts[j]);
  }
  constexpr bool is_single = sizeof(RealPart<T>) == 4;
  int status = 0;
  (ComplexLike<T> ? (is_single ? cgetrf_ : zgetrf_) : (is_single ? sgetrf_ : dgetrf_))(&size, &size, lu,
                                                                                       &size, swaps, &status);
  std::iota(rows, rows + n, 0);
  for (Index j = 0; j < n; ++j) {
    std::swap(rows[j], rows[swaps[j] - 1]);
    for (Index i = 0; i <= j && column_shifts[j] != 0; ++i)
      lu[j * n + i] = shifted(lu[j * n + i], -column_shifts[j]);
  }
  return status == 0;
}

/// Factors a block into `lu`, `rows` and `shifts`, and returns whether it can be solved with.
template <class T>
bool factor_one(const BlockBatch& batch, Index block, const BlockMatrices& matrices, T* lu,
                std::int32_t* rows, std::int32_t* shifts, void* scratch) {
  const Index n = batch.size;
  const SquareView<T> given = square_of<T>(matrices, batch, block);
  choose_row_shifts(Alone{}, given, static_cast<float*>(scratch), shifts);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The scratch holds one type after another.
  const BlockReview<T, Alone> review({}, given, matrices.conjugated, lu, rows, shifts, scratch);
  const bool has_pivots = n <= most_plain_size
                              ? review.factor()
                              : factor_with_lapack(given, matrices.conjugated, shifts, lu, rows, scratch);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return review.accepts(!has_pivots || !std::all_of(lu, lu + n * n, [](T value) {
    return std::isfinite(real_part(value)) && std::isfinite(imag_part(value));
  }));
}

/// A piece of memory for each thread that can have a block.
class ThreadScratch {
 public:
  ThreadScratch(Device& device, const BlockBatch& batch, Index bytes)
      : threads_(static_cast<int>(lesser<Index>(thread_count(), batch.count))),
        bytes_(ceil_div(bytes, 64) * 64),
        buffer_(device.allocate(threads_, bytes_)) {}

  /// Calls body(member, scratch) for each member of the batch.
  template <class Body>
  void each_member(const BlockBatch& batch, Body body) const {
    constexpr Index grain = 1024;  // Elements of blocks, whose solves take a few microseconds.
    const Index tasks = lesser(batch.count, task_count(batch.count * batch.size * batch.size, grain));
    dispatch(batch.dtype, [&]<class T>(T) {
      const auto work = [&](Index task, int thread) {
        const OneThread alone;  // LAPACK's own threads would change the bits.
        auto* scratch = reinterpret_cast<T*>(static_cast<char*>(buffer_->data()) + thread * bytes_);
        const Index end = even_cut(batch.count, task + 1, tasks);
        for (Index member = even_cut(batch.count, task, tasks); member < end; ++member) body(member, scratch);
      };
      share_tasks(tasks, work, threads_);
    });
  }

 private:
  int threads_;
  Index bytes_;
  BufferPtr buffer_;
};

}  // namespace

Task CpuBlocks::solve_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                             const BlockSides& sides) {
  const Index n = batch.size;
  return counted([=, scratch = ThreadScratch(device(), batch,
                                             n * (review_bytes_per_row + (n + 3) * size_of(batch.dtype)))] {
    scratch.each_member(batch, [&]<class T>(Index member, T* for_review) {
      T* lu = for_review + n * review_bytes_per_row / Index{sizeof(T)};
      const Index block = batch.block(member);
      auto* rows = reinterpret_cast<std::int32_t*>(lu + (n + 1) * n);
      batch.failed[block] = factor_one(batch, block, matrices, lu, rows, rows + n, for_review) ? 0 : 1;
      apply_block_factors(batch, block, lu, rows, rows + n, {}, sides, lu + n * n);
    });
  });
}

Task CpuBlocks::factor_blocks(const BlockBatch& batch, BlockMethod /*method*/, const BlockMatrices& matrices,
                              const BatchFactors& factors) {
  const Index n = batch.size;
  return counted([=, scratch = ThreadScratch(device(), batch, n * review_bytes_per_row)] {
    scratch.each_member(batch, [&]<class T>(Index member, T* for_review) {
      const Index block = batch.block(member);
      batch.failed[block] = factor_one(batch, block, matrices, static_cast<T*>(factors.lu) + member * n * n,
                                       factors.rows + member * n, factors.shifts + member * n, for_review)
                                ? 0
                                : 1;
    });
  });
}

Task CpuBlocks::apply_factors(const BlockBatch& batch, const BatchFactors& factors, const BlockSides& sides) {
  const Index n = batch.size;
  return counted([=, scratch = ThreadScratch(device(), batch, n * size_of(batch.dtype))] {
    scratch.each_member(batch, [&]<class T>(Index member, T* x) {
      apply_block_factors(batch, batch.block(member), static_cast<const T*>(factors.lu) + member * n * n,
                          factors.rows + member * n, factors.shifts + member * n, factors, sides, x);
    });
  });
}

}  // namespace lacuna::detail
