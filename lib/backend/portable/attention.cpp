// A group of lanes takes one head of one row, and keeps a running maximum of its scores (Milakov and
// Gimelshein, 2018). The backward pass computes the scores again: once by rows, and once by columns. Long
// rows are cut into chunks, which a second launch merges in order.
#include "backend/attention.hpp"

#include "backend/features.hpp"
#include "device/for_each.hpp"
#include "formats/row_profile.hpp"
#include "formats/visiting_order.hpp"
#include "kernels/softmax.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// What the pass by columns needs of a row's softmax.
template <class T>
struct alignas(packet_bytes) SoftmaxOfRow {
  T largest;
  T reciprocal;  // Of the weights' sum.
  T mean_slope;  // The weighted mean of the gradients by the weights.
};

/// The arrays of the three passes. `rows` has a SoftmaxOfRow for each row and head.
struct AttentionArrays {
  HeadMatrix queries, keys, values, gradient;
  HeadMatrix out[2];
  void* rows;
  int heads;
};

/// Sums whose terms are weighted by exp(score - largest).
template <class S, int Vectors>
struct RunningSums {
  using T = Arithmetic<S>;
  static constexpr int vector_count = Vectors;

  LACUNA_INLINE explicit RunningSums(FeatureGroup<S> lanes) : group(lanes) {
    for (Features<T>& vector : vectors) group.each([&](int n) { vector.values[n] = 0; });
  }

  /// `largest` may lag, since each rescaling rounds the sums again, and scores may rise along a whole row.
  LACUNA_INLINE void raise_to(T score) {
    if (!(score > largest + 2)) return;
    const T factor = softmax_weight(largest, score);
    largest = score;
    total *= factor;
    slope *= factor;
    for (Features<T>& vector : vectors) group.each([&](int n) { vector.values[n] *= factor; });
  }

  /// The elements that a chunk's sums take in memory.
  LACUNA_INLINE static Index size_for(int lanes) { return Vectors * features_per_lane * lanes + 4; }
  LACUNA_INLINE Index place_of(int k, int n) const {
    return 4 + k * features_per_lane * group.lanes + group.column(n);
  }

  LACUNA_INLINE void save(T* to) const {
    if (group.member() == 0) to[0] = largest, to[1] = total, to[2] = slope;
    for (int k = 0; k < Vectors; ++k) group.each([&](int n) { to[place_of(k, n)] = vectors[k].values[n]; });
  }

  LACUNA_INLINE void merge(const T* from) {
    raise_to(from[0]);
    const T factor = softmax_weight(from[0], largest);
    total += factor * from[1];
    slope += factor * from[2];
    for (int k = 0; k < Vectors; ++k)
      group.each([&](int n) { vectors[k].values[n] += factor * from[place_of(k, n)]; });
  }

  FeatureGroup<S> group;
  T largest = -static_cast<T>(HUGE_VAL);
  T total = 0;
  T slope = 0;
  Features<T> vectors[Vectors];
};

/// What a pass reads for an entry.
template <class S>
struct Neighbour {
  Features<S> first;
  Features<S> second;
  SoftmaxOfRow<Arithmetic<S>> softmax;
};

// Each pass `start`s by loading its own row's features. It `fetch`es the features of an entry's other
// end, `add`s them with the entry's weight times the scale, and then `finish`es the row.

template <class S>
struct Attending : RunningSums<S, 1> {
  using T = Arithmetic<S>;
  using RunningSums<S, 1>::RunningSums;

  LACUNA_INLINE void start(const AttentionArrays& arrays, int row) {
    this->group.load_widened(arrays.queries, row, query);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, int col, Neighbour<S>& to) const {
    this->group.load(arrays.keys, col, to.first);
    this->group.load(arrays.values, col, to.second);
  }

  LACUNA_INLINE void add(const Neighbour<S>& other, T factor, bool exists) {
    const T score = factor * this->group.dot(query, other.first);
    if (!exists) return;
    this->raise_to(score);
    const T weight = softmax_weight(score, this->largest);
    this->total += weight;
    this->group.add_scaled(this->vectors[0], weight, other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int row) const {
    const T reciprocal = 1 / softmax_divisor(this->total);
    this->group.store(arrays.out[0], row, [&](int n) { return reciprocal * this->vectors[0].values[n]; });
  }

  Features<T> query;
};

/// With weights p and slopes d = dot(gradient, value), a query's gradient is sum(p d key) - sum(p d) sum(p
/// key).
template <class S>
struct PullingQuery : RunningSums<S, 2> {
  using T = Arithmetic<S>;
  using RunningSums<S, 2>::RunningSums;

  LACUNA_INLINE void start(const AttentionArrays& arrays, int row) {
    this->group.load_widened(arrays.queries, row, query);
    this->group.load_widened(arrays.gradient, row, gradient);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, int col, Neighbour<S>& to) const {
    this->group.load(arrays.keys, col, to.first);
    this->group.load(arrays.values, col, to.second);
  }

  LACUNA_INLINE void add(const Neighbour<S>& other, T factor, bool exists) {
    const T score = factor * this->group.dot(query, other.first);
    const T own_slope = this->group.dot(gradient, other.second);
    if (!exists) return;
    this->raise_to(score);
    const T weight = softmax_weight(score, this->largest);
    if (weight == 0) return;  // Its factor may be infinite.
    this->total += weight;
    this->slope += weight * own_slope;
    this->group.add_scaled(this->vectors[0], weight * factor * own_slope, other.first);
    this->group.add_scaled(this->vectors[1], weight * factor, other.first);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int row) const {
    const T reciprocal = 1 / softmax_divisor(this->total);
    const T mean = this->slope * reciprocal;
    if (this->group.member() == 0)
      static_cast<SoftmaxOfRow<T>*>(arrays.rows)[Index{row} * arrays.heads + this->group.head] = {
          this->largest, reciprocal, mean};
    this->group.store(arrays.out[0], row, [&](int n) {
      return reciprocal * (this->vectors[0].values[n] - mean * this->vectors[1].values[n]);
    });
  }

  Features<T> query;
  Features<T> gradient;
};

/// It walks a column. The weights are final, so its sums never shrink.
template <class S>
struct PullingKeyAndValue : RunningSums<S, 2> {
  using T = Arithmetic<S>;

  LACUNA_INLINE explicit PullingKeyAndValue(FeatureGroup<S> lanes) : RunningSums<S, 2>(lanes) {
    this->largest = 0;
  }

  LACUNA_INLINE void start(const AttentionArrays& arrays, int col) {
    this->group.load_widened(arrays.keys, col, key);
    this->group.load_widened(arrays.values, col, value);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, int row, Neighbour<S>& to) const {
    this->group.load(arrays.queries, row, to.first);
    this->group.load(arrays.gradient, row, to.second);
    to.softmax =
        row < 0
            ? SoftmaxOfRow<T>{}
            : static_cast<const SoftmaxOfRow<T>*>(arrays.rows)[Index{row} * arrays.heads + this->group.head];
  }

  LACUNA_INLINE void add(const Neighbour<S>& other, T factor, bool exists) {
    const T score = factor * this->group.dot(key, other.first);
    const T own_slope = this->group.dot(value, other.second);
    const T weight = softmax_weight(score, other.softmax.largest) * other.softmax.reciprocal;
    if (!exists || weight == 0) return;
    this->group.add_scaled(this->vectors[0], weight * factor * (own_slope - other.softmax.mean_slope),
                           other.first);
    this->group.add_scaled(this->vectors[1], weight, other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int col) const {
    for (int k = 0; k < 2; ++k)
      this->group.store(arrays.out[k], col, [&](int n) { return this->vectors[k].values[n]; });
  }

  Features<T> key;
  Features<T> value;
};

/// Takes a pass through a pattern. Its units are the chunks of long rows, and then the rows, each for each
/// head.
template <class S, class Work>
struct EdgeWalk {
  using T = Arithmetic<S>;
  static constexpr int batch =
      greater<int>(8 / sizeof(S), 1);  // Entries whose loads overlap: 128 bytes a lane.

  AttentionArrays arrays;
  CsrView csr;
  CsrValues weights;
  Multiplier scale;
  bool divides;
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
    const Index unit = arrays.heads == 1 ? number : number / arrays.heads;
    Work work({lanes, static_cast<int>(number - unit * arrays.heads)});
    const int row = merges ? merge(work, unit) : walk(work, unit);
    if (row >= 0) work.finish(arrays, row);
  }

 private:
  LACUNA_INLINE T* sums_of(const Work& work, Index chunk) const {
    return chunk_sums + (chunk * arrays.heads + work.group.head) * Work::size_for(lanes);
  }

  // These return the row whose sums are complete, or -1.
  LACUNA_INLINE int merge(Work& work, Index unit) const {
    if (unit >= chunk_count || chunks[unit].number != 0) return -1;
    const Index end = unit + ceil_div(csr.length(chunks[unit].row), Spmm::chunk_span);
    for (Index chunk = unit; chunk < end; ++chunk) work.merge(sums_of(work, chunk));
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

  LACUNA_INLINE void add_entries(Work& work, Index first, int count) const {
    const T factor = divides ? 1 / scale.as<T>() : scale.as<T>();
    int cols[batch];
    const auto load_columns = [&](int start) {
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) cols[n] = start + n < count ? csr.columns[first + start + n] : -1;
    };
    load_columns(0);
    int most = count;
#ifdef __CUDA_ARCH__
    most = lanes_max([&](int /*lane*/) { return count; });
#pragma unroll 1
#endif
    for (int start = 0; start < most; start += batch) {
      Neighbour<S> others[batch];
      T factors[batch];
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) {
        work.fetch(arrays, cols[n], others[n]);
        factors[n] =
            weights.data != nullptr && cols[n] >= 0 ? factor * weights.load<T>(first + start + n) : factor;
      }
      load_columns(start + batch);
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) work.add(others[n], factors[n], start + n < count);
    }
  }
};

AttentionArrays arrays_of(const Attention& job) {
  return {{job.queries, job.heads},   {job.keys, job.heads}, {job.values, job.heads}, {}, {}, nullptr,
          static_cast<int>(job.heads)};
}

/// `sources` are those of a transposed pattern.
template <template <class> class Work>
Task walk_edges(Device& device, const Attention& job, const AttentionArrays& arrays,
                const PatternPtr& pattern, const std::uint32_t* sources) {
  if (pattern->csr.rows == 0) return [] {};
  const DType dtype = job.queries.dtype;
  const auto profile = row_profile_of(pattern);
  auto order = visiting_order_for(device, pattern, (job.queries.cols + job.values.cols) * size_of(dtype));
  if (!order && device.info().is_gpu && profile->chunks.size > 0) order = rows_by_length(pattern);
  const int lanes =
      1 << bits_for(ceil_div(greater(arrays.queries.width, arrays.values.width), features_per_lane));
  return dispatch<real_stored_types>(dtype, [&]<class S>(S) -> Task {
    const Index chunks = profile->chunks.size;
    const auto sums = device.array<Arithmetic<S>>(chunks * job.heads * Work<S>::size_for(lanes));
    const EdgeWalk<S, Work<S>> walk{arrays,
                                    pattern->csr,
                                    {job.weights, sources},
                                    job.scale,
                                    job.divides,
                                    profile->chunks.data(),
                                    chunks,
                                    order ? order->rows.data() : nullptr,
                                    sums.data(),
                                    lanes,
                                    device.is_cuda() ? warp_lanes / lanes : 1};
    // A graph that keeps the task keeps what it reads.
    return [&device, walk, pattern, profile, order, sums] {
      auto own = walk;
      for_each<warp_lanes>(device, ceil_div((own.chunk_count + own.csr.rows) * own.arrays.heads, own.groups),
                           own);
      own.merges = true;
      for_each<warp_lanes>(device, ceil_div(own.chunk_count * own.arrays.heads, own.groups), own);
    };
  });
}

}  // namespace

Task attend(Device& device, const Attention& job, const DenseState& out) {
  if (out.rows * out.cols == 0) return {};
  AttentionArrays arrays = arrays_of(job);
  arrays.out[0] = {out, job.heads};
  return walk_edges<Attending>(device, job, arrays, job.pattern, nullptr);
}

Task attend_backwards(Device& device, const Attention& job, const DenseState& gradient,
                      const AttentionGradients& out) {
  const BufferPtr rows =
      device.allocate(job.queries.rows * job.heads, 4 * size_of(arithmetic_type_of(gradient.dtype)));
  const auto transpose = transposed_pattern(job.pattern);
  AttentionArrays arrays = arrays_of(job);
  arrays.gradient = {gradient, job.heads};
  arrays.rows = rows->data();
  arrays.out[0] = {out.by_queries, job.heads};
  const Task by_rows = walk_edges<PullingQuery>(device, job, arrays, job.pattern, nullptr);
  arrays.out[0] = {out.by_keys, job.heads};
  arrays.out[1] = {out.by_values, job.heads};
  const Task by_columns =
      walk_edges<PullingKeyAndValue>(device, job, arrays, transpose->pattern, transpose->sources.data());
  return [by_rows, by_columns, rows, transpose] {
    by_rows();
    by_columns();
  };
}

}  // namespace lacuna::detail
