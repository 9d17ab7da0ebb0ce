#pragma once

#include "backend/cuda/exchange.cuh"
#include "backend/sweep_steps.hpp"

namespace lacuna::detail {

/// A thread block's rows of a matrix in a resident loop. Each thread first packs the entries that it will
/// multiply, each with the place of its element of x. A product then takes a few instructions for an entry.
template <class T>
class MatrixShare {
 public:
  MatrixShare() = default;

  /// `operand` is the thread block's share of x, if the loop writes x.
  __device__ MatrixShare(const ResidentMatrix& matrix, const T* operand, bool is_cluster)
      : x_(static_cast<const T*>(matrix.x)),
        operand_(operand),
        lanes_(matrix.lanes),
        pitch_((matrix.width + 1) * warp_lanes),
        is_real_(matrix.is_real),
        is_in_cluster_(is_cluster && x_ == nullptr),
        is_soon_overwritten_(matrix.is_soon_overwritten) {
    const Share rows(static_cast<int>(matrix.csr.rows), blockIdx.x, gridDim.x);
    const Share cols(static_cast<int>(matrix.csr.cols), blockIdx.x, gridDim.x);
    slots_ = rows.count * lanes_;
    first_col_ = cols.first;
    cols_ = x_ == nullptr ? cols.count : 0;
    const Index per_block = matrix.packed_per_block(gridDim.x);
    values_ = static_cast<T*>(matrix.packed) + blockIdx.x * per_block;
    places_ = reinterpret_cast<int*>(static_cast<T*>(matrix.packed) + gridDim.x * per_block) +
              blockIdx.x * per_block;
    for (int slot = threadIdx.x; slot < slots_; slot += blockDim.x) {
      const Index row = rows.first + slot / lanes_;
      const Index end = matrix.csr.offsets[row + 1];
      int count = 0;
      for (Index entry = matrix.csr.offsets[row] + slot % lanes_; entry < end; entry += lanes_) {
        const int at = start_of(slot) + ++count * warp_lanes;
        values_[at] =
            is_real_ ? convert<T>(matrix.values.load<RealPart<T>>(entry)) : matrix.values.load<T>(entry);
        places_[at] = place_of(matrix.csr.columns[entry], cols.most);
      }
      places_[start_of(slot)] = count;
    }
  }

  /// All threads of the grid call it.
  __device__ __forceinline__ void multiply(T* result, const ResidentLoop& program, Exchange& exchange) const {
    if (is_in_cluster_) {
      exchange.barrier();
      multiply_by(result, [](int place) { return load_from_cluster<T>(place); });
      if (is_soon_overwritten_) exchange.barrier();
      return;
    }
    const T* x = x_;
    const T* own = operand_;
    if (x == nullptr) {
      T* published = static_cast<T*>(program.published) + exchange.turn() * program.published_size;
      for (int element = threadIdx.x; element < cols_; element += blockDim.x)
        published[first_col_ + element] = own[element];
      exchange.barrier();
      x = published;
    }
    multiply_by(result, [=](int place) { return load_latest(place < 0 ? own + ~place : x + place); });
    if (is_soon_overwritten_) __syncthreads();
  }

 private:
  /// A slot is a row's entries for one lane. Those of a warp are interleaved, and start with their count.
  __device__ int start_of(unsigned slot) const { return slot / warp_lanes * pitch_ + slot % warp_lanes; }

  __device__ int place_of(int column, int most_cols) const {
    if (is_in_cluster_)
      return in_block(__cvta_generic_to_shared(operand_ + column % most_cols), column / most_cols);
    return column >= first_col_ && column < first_col_ + cols_ ? ~(column - first_col_) : column;
  }

  /// From shared memory, or from global memory past the first-level cache.
  template <class Part>
  __device__ __forceinline__ static Part load_latest(const Part* address) {
    if constexpr (ComplexLike<Part>) {
      return {load_latest(&address->re), load_latest(&address->im)};
    } else {
      return *static_cast<const volatile Part*>(address);
    }
  }

  template <class Load>
  __device__ __forceinline__ void multiply_by(T* result, Load element) const {
    constexpr int batch = sizeof(T) > 8 ? 4 : 6;
    const int lanes = lanes_;
    const int slots = slots_;
    const int shift = __ffs(lanes) - 1;
#pragma unroll 1
    for (int slot = threadIdx.x; (slot & -warp_lanes) < slots; slot += blockDim.x) {
      const int* places = places_ + start_of(slot);
      const T* values = values_ + start_of(slot);
      T sum{};
#pragma unroll 1
      for (int left = slot < slots ? places[0] : 0; left > 0;
           left -= batch, places += batch * warp_lanes, values += batch * warp_lanes) {
        int at[batch];
        T factors[batch];
        T gathered[batch];
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          if (n < left) at[n] = places[(n + 1) * warp_lanes], factors[n] = values[(n + 1) * warp_lanes];
        }
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          if (n < left) gathered[n] = element(at[n]);
        }
#pragma unroll
        for (int n = 0; n < batch; ++n) {
          if (n < left)
            sum = ComplexLike<T> && is_real_ ? multiply_add(real_part(factors[n]), gathered[n], sum)
                                             : multiply_add(factors[n], gathered[n], sum);
        }
      }
      if (lanes > 1) sum = group_sum(sum, lanes);
      if (slot < slots && (slot & (lanes - 1)) == 0) result[slot >> shift] = sum;
    }
  }

  const T* x_;  // Null if the loop writes it.
  const T* operand_;
  T* values_;
  int* places_;
  int slots_;
  int lanes_;
  int pitch_;
  int first_col_;
  int cols_;
  bool is_real_;
  bool is_in_cluster_;
  bool is_soon_overwritten_;
};

}  // namespace lacuna::detail
