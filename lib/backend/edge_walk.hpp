#pragma once

#include "backend/edges.hpp"
#include "backend/features.hpp"
#include "device/for_each.hpp"
#include "formats/row_profile.hpp"
#include "formats/visiting_order.hpp"

// A pass over a pattern that takes dot products with the features of each entry's other end, and adds up
// multiples of those features. A group of lanes takes one head of one row. Long rows are cut into chunks,
// which a second launch merges in order.
//
// The pass's `Work` derives from RunningSums. It `start`s by loading its own row's features. For each entry
// it `fetch`es a `Neighbour`, `multiply`s its lane's share of the dot products, and `add`s the entry once
// those are complete. Then it `finish`es the row.
namespace lacuna::detail {

template <class Group, int Vectors>
struct RunningSums {
  using T = typename Group::T;
  static constexpr int resident = 0;     // As for for_each.
  static constexpr int header_size = 8;  // Room for a derived class's totals, before a chunk's vectors.

  LACUNA_INLINE explicit RunningSums(Group lanes) : group(lanes) { clear(); }

  LACUNA_INLINE void clear() {
    for (Features<T>& vector : vectors) group.each([&](int n) { vector.values[n] = 0; });
  }

  /// The elements that a chunk's sums take in memory.
  LACUNA_INLINE static Index size_for(int lanes) { return header_size + Vectors * features_per_lane * lanes; }
  LACUNA_INLINE Index place_of(int k, int n) const {
    return header_size + k * features_per_lane * group.lanes + group.column(n);
  }

  LACUNA_INLINE void save(T* to) const {
    for (int k = 0; k < Vectors; ++k) group.each([&](int n) { to[place_of(k, n)] = vectors[k].values[n]; });
  }

  LACUNA_INLINE void add_saved(int k, T factor, const T* chunk, int saved) {
    group.each([&](int n) { vectors[k].values[n] += factor * chunk[place_of(saved, n)]; });
  }

  /// It takes the saved sums of a row's chunks.
  LACUNA_INLINE void merge(const T* first, Index stride, int count) {
#ifdef __CUDA_ARCH__
#pragma unroll 2
#endif
    for (int chunk = 0; chunk < count; ++chunk) {
      for (int k = 0; k < Vectors; ++k) add_saved(k, 1, first + chunk * stride, k);
    }
  }

  /// Whether the whole warp is to add up its sums again.
  LACUNA_INLINE bool starts_again() const { return false; }

  /// For a pass that stores something for each edge.
  template <class Arrays>
  LACUNA_INLINE void note(const Arrays& /*arrays*/, std::uint32_t /*source*/, const T* /*dots*/) const {}

  Group group;
  Features<T> vectors[Vectors];
};

/// Beyond a row's end it leads to the first row, which is fetched and then ignored.
template <class T>
struct Edge {
  std::uint32_t col = 0;
  std::uint32_t source = 0;
  T weight = 1;
};

/// Its units are the chunks of long rows, and then the rows, each for each head.
template <class Work, int Batch>
struct EdgeWalk {
  using T = typename Work::T;

  typename Work::Arrays arrays;
  CsrView csr;
  CsrValues weights;
  int heads;
  const RowChunk* chunks;
  Index chunk_count;
  const std::int32_t* visited_rows;
  T* chunk_sums;
  int lanes;
  int groups;  // In a warp.
  bool merges = false;

  LACUNA_HD void operator()(Index warp) const {
    Index number = warp * groups;
#ifdef __CUDA_ARCH__
    number += threadIdx.x % warp_lanes >> (__ffs(lanes) - 1);
#endif
    const Index unit = heads == 1 ? number : number / heads;
    Work work({lanes, static_cast<int>(number - unit * heads)});
    int row = -1;
    do row = merges ? merge(work, unit) : walk(work, unit);
    while (work.starts_again());
    if (row >= 0) work.finish(arrays, row);
  }

 private:
  LACUNA_INLINE T* sums_of(const Work& work, Index chunk) const {
    return chunk_sums + (chunk * heads + work.group.head) * Work::size_for(lanes);
  }

  // These return the row whose sums are complete, or -1.
  LACUNA_INLINE int merge(Work& work, Index unit) const {
    if (unit >= chunk_count || chunks[unit].number != 0) return -1;
    work.merge(sums_of(work, unit), heads * Work::size_for(lanes),
               static_cast<int>(ceil_div(csr.length(chunks[unit].row), Spmm::chunk_span)));
    return chunks[unit].row;
  }

  LACUNA_INLINE int walk(Work& work, Index unit) const {
    const bool is_chunk = unit < chunk_count;
    const Index turn = unit - chunk_count;
    int row = is_chunk                  ? chunks[unit].row
              : turn >= csr.rows        ? -1
              : visited_rows != nullptr ? visited_rows[turn]
                                        : static_cast<int>(turn);
    const Index first =
        row < 0 ? 0 : csr.offsets[row] + (is_chunk ? Index{chunks[unit].number} * Spmm::chunk_span : 0);
    const Index left = row < 0 ? 0 : csr.offsets[Index{row} + 1] - first;
    if (left > Spmm::chunk_span && !is_chunk) row = -1;
    const int count = row < 0 ? 0 : static_cast<int>(lesser<Index>(left, Spmm::chunk_span));
    work.start(arrays, count > 0 ? row : -1);
    add_entries(work, first, count);
    if (is_chunk) work.save(sums_of(work, unit));
    return is_chunk ? -1 : row;
  }

  LACUNA_INLINE Edge<T> edge_at(Index first, int number, int count) const {
    Edge<T> edge;
    if (number >= count) return edge;
    const Index entry = first + number;
    edge.col = csr.columns[entry];
    if (weights.data == nullptr) return edge;
    if (weights.sources != nullptr) edge.source = weights.sources[entry];
    edge.weight = static_cast<const typename Work::Weight*>(
        weights.data)[weights.sources != nullptr ? Index{edge.source} : entry];
    return edge;
  }

  LACUNA_INLINE void add_entries(Work& work, Index first, int count) const {
    int most = count;
#ifdef __CUDA_ARCH__
    // If there are enough lanes, each loads one edge of a batch, and does so a batch ahead.
    const bool is_shared = lanes >= Batch;
    const int member = work.group.member() % Batch;
    Edge<T> own = edge_at(first, member, is_shared ? count : 0);
    most = lanes_max([&](int /*lane*/) { return count; });
#pragma unroll 1
#endif
    for (int start = 0; start < most; start += Batch) {
      Edge<T> edges[Batch];
#ifdef __CUDA_ARCH__
      if (is_shared) {
        LACUNA_UNROLL
        for (int n = 0; n < Batch; ++n)
          edges[n] = {__shfl_sync(~0U, own.col, n, lanes), own.source, own.weight};
      } else
#endif
      {
        LACUNA_UNROLL
        for (int n = 0; n < Batch; ++n) edges[n] = edge_at(first, start + n, count);
      }
      typename Work::Neighbour others[Batch];
      LACUNA_UNROLL
      for (int n = 0; n < Batch; ++n) work.fetch(arrays, edges[n].col, others[n]);
#ifdef __CUDA_ARCH__
      if (is_shared) {
        if (weights.data != nullptr) {
          LACUNA_UNROLL
          for (int n = 0; n < Batch; ++n) edges[n].weight = __shfl_sync(~0U, own.weight, n, lanes);
        }
        own = edge_at(first, start + Batch + member, count);
      }
#endif
      T dots[greater(Batch * Work::dot_count, 1)];
      if constexpr (Work::dot_count > 0) {
        LACUNA_UNROLL
        for (int n = 0; n < Batch; ++n) work.multiply(others[n], dots + n * Work::dot_count);
        work.group.add_up(dots);
      }
      LACUNA_UNROLL
      for (int n = 0; n < Batch; ++n) {
        if (start + n >= count) continue;
        // Only this lane is sure to know the edge's source.
        if (work.group.is_member(n)) work.note(arrays, edges[n].source, dots + n * Work::dot_count);
        work.add(others[n], edges[n].weight, dots + n * Work::dot_count);
      }
    }
  }
};

/// `read` are the matrices whose rows are fetched, and `others` all the rest. The result may be run again.
template <template <class> class Work, TypeSet Types = real_stored_types, class Arrays>
Task walk_edges(Device& device, const Edges& edges, const Arrays& arrays,
                std::initializer_list<HeadMatrix> read, std::initializer_list<HeadMatrix> others) {
  const PatternPtr& pattern = edges.pattern;
  if (pattern->csr.rows == 0) return [] {};
  const DType dtype = read.begin()->dtype;
  Index row_bytes = 0;
  for (const HeadMatrix& matrix : read) row_bytes += Index{matrix.width} * edges.heads * size_of(dtype);
  const auto profile = row_profile_of(pattern);
  auto order = visiting_order_for(device, pattern, row_bytes);
  // On an H100 that takes the three passes of train-attention/rmat/bf16 from 6.3 to 3.2 ms.
  if (!order && device.info().is_gpu && profile->chunks.size > 0) order = rows_by_length(pattern);
  const int width = std::ranges::max(read, {}, &HeadMatrix::width).width;
  const int lanes = 1 << bits_for(ceil_div(width, features_per_lane));

  const auto task_for = [&]<class Own, int Batch>() -> Task {
    const Index chunks = profile->chunks.size;
    const auto sums = device.array<typename Own::T>(chunks * edges.heads * Own::size_for(lanes));
    const EdgeWalk<Own, Batch> walk{arrays,
                                    pattern->csr,
                                    edges.weights,
                                    edges.heads,
                                    profile->chunks.data(),
                                    chunks,
                                    order ? order->rows.data() : nullptr,
                                    sums.data(),
                                    lanes,
                                    device.is_cuda() ? warp_lanes / lanes : 1};
    // A graph that keeps the task keeps what it reads.
    return [&device, walk, pattern, profile, order, sums] {
      auto own = walk;
      for_each<warp_lanes, Own::resident>(
          device, ceil_div((own.chunk_count + own.csr.rows) * own.heads, own.groups), own);
      own.merges = true;
      for_each<warp_lanes, Own::resident>(device, ceil_div(own.chunk_count * own.heads, own.groups), own);
    };
  };
  const bool is_aligned = std::ranges::all_of(read, &HeadMatrix::is_aligned) &&
                          std::ranges::all_of(others, &HeadMatrix::is_aligned);
  return dispatch<Types>(dtype, [&]<class S>(S) {
    using Aligned = Work<FeatureGroup<S, true>>;
    using Unaligned = Work<FeatureGroup<S, false>>;
    return is_aligned ? task_for.template operator()<Aligned, Aligned::batch>()
                      : task_for.template operator()<Unaligned, lesser(Unaligned::batch, 2)>();
  });
}

}  // namespace lacuna::detail
