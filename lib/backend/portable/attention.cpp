// The forward pass keeps a running maximum of each row's scores (Milakov and Gimelshein, 2018). The backward
// pass computes the scores again: once by rows, and once by columns.
#include "backend/attention.hpp"

#include "backend/edge_walk.hpp"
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
  std::uint32_t heads;
};

/// Every pass must find the same score, so the compiler mustn't fuse this with a subtraction.
template <class T>
LACUNA_INLINE T rounded_product(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == sizeof(float)) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  return a * b;
#endif
}

/// Each pass fetches rows of two matrices. The factor that it adds an entry with multiplies the score.
template <class Group, int Vectors>
struct AttentionPass : RunningSums<Group, Vectors> {
  using T = typename Group::T;
  using Weight = T;
  using Arrays = AttentionArrays;
  using RunningSums<Group, Vectors>::RunningSums;
  // Registers limit it. On an H100, the three passes of train-attention/neighbours/f32 take 3.6, 3.7 and 4.4
  // ms with 1, 2 and 4. In bfloat16 they take 2.6 and 2.9 with 2 and 4.
  static constexpr int batch = sizeof(typename Group::S) * Vectors <= 4 ? 2 : 1;
  static constexpr int dot_count = Vectors;
  static constexpr T lowest = -static_cast<T>(HUGE_VAL);

  struct Neighbour {
    Features<typename Group::S> first;
    Features<typename Group::S> second;
    SoftmaxOfRow<T> softmax;
  };

  LACUNA_INLINE void multiply(const Neighbour& other, T* dots) const {
    dots[0] = this->group.partial_dot(own[0], other.first);
    if constexpr (Vectors > 1) dots[1] = this->group.partial_dot(own[1], other.second);
  }

  Features<T> own[Vectors];
};

template <class Group>
struct Attending : AttentionPass<Group, 1> {
  using Pass = AttentionPass<Group, 1>;
  using typename Pass::Neighbour;
  using typename Pass::T;

  LACUNA_INLINE explicit Attending(Group lanes) : Pass(lanes, Pass::lowest) {}

  LACUNA_INLINE void start(const AttentionArrays& arrays, int row) {
    this->group.load_widened(arrays.queries, row, this->own[0]);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, std::uint32_t col, Neighbour& to) const {
    this->group.load(arrays.keys, col, to.first);
    this->group.load(arrays.values, col, to.second);
  }

  LACUNA_INLINE void add(const Neighbour& other, T factor, const T* dots) {
    const T score = rounded_product(factor, dots[0]);
    this->raise_to(score);
    const T weight = softmax_weight(score, this->largest);
    this->total += weight;
    this->group.add_scaled(this->vectors[0], weight, other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int row) const {
    const T reciprocal = 1 / softmax_divisor(this->total);
    this->group.store(arrays.out[0], row, [&](int n) { return reciprocal * this->vectors[0].values[n]; });
  }
};

/// With weights p and slopes d = dot(gradient, value), a query's gradient is sum(p d key) - sum(p d) sum(p
/// key).
template <class Group>
struct PullingQuery : AttentionPass<Group, 2> {
  using Pass = AttentionPass<Group, 2>;
  using typename Pass::Neighbour;
  using typename Pass::T;

  LACUNA_INLINE explicit PullingQuery(Group lanes) : Pass(lanes, Pass::lowest) {}

  LACUNA_INLINE void start(const AttentionArrays& arrays, int row) {
    this->group.load_widened(arrays.queries, row, this->own[0]);
    this->group.load_widened(arrays.gradient, row, this->own[1]);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, std::uint32_t col, Neighbour& to) const {
    this->group.load(arrays.keys, col, to.first);
    this->group.load(arrays.values, col, to.second);
  }

  LACUNA_INLINE void add(const Neighbour& other, T factor, const T* dots) {
    const T score = rounded_product(factor, dots[0]);
    this->raise_to(score);
    const T weight = softmax_weight(score, this->largest);
    if (weight == 0) return;  // Its factor may be infinite.
    this->total += weight;
    this->slope += weight * dots[1];
    this->group.add_scaled(this->vectors[0], weight * factor * dots[1], other.first);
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
};

/// It walks a column. The weights are final, so its sums never shrink.
template <class Group>
struct PullingKeyAndValue : AttentionPass<Group, 2> {
  using Pass = AttentionPass<Group, 2>;
  using Pass::Pass;
  using typename Pass::Neighbour;
  using typename Pass::T;

  LACUNA_INLINE void start(const AttentionArrays& arrays, int col) {
    this->group.load_widened(arrays.keys, col, this->own[0]);
    this->group.load_widened(arrays.values, col, this->own[1]);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, std::uint32_t row, Neighbour& to) const {
    this->group.load(arrays.queries, row, to.first);
    this->group.load(arrays.gradient, row, to.second);
    to.softmax = (static_cast<const SoftmaxOfRow<T>*>(arrays.rows) +
                  this->group.head)[std::size_t{row} * arrays.heads];
  }

  LACUNA_INLINE void add(const Neighbour& other, T factor, const T* dots) {
    const T weight =
        softmax_weight(rounded_product(factor, dots[0]), other.softmax.largest) * other.softmax.reciprocal;
    if (weight == 0) return;
    this->group.add_scaled(this->vectors[0], weight * factor * (dots[1] - other.softmax.mean_slope),
                           other.first);
    this->group.add_scaled(this->vectors[1], weight, other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int col) const {
    for (int k = 0; k < 2; ++k)
      this->group.store(arrays.out[k], col, [&](int n) { return this->vectors[k].values[n]; });
  }
};

AttentionArrays arrays_of(const Attention& job) {
  return {{job.queries, job.heads},
          {job.keys, job.heads},
          {job.values, job.heads},
          {},
          {},
          nullptr,
          static_cast<std::uint32_t>(job.heads)};
}

Edges edges_of(const Attention& job) {
  return {job.pattern, {job.weights}, job.scale, job.divides, static_cast<int>(job.heads)};
}

}  // namespace

Task attend(Device& device, const Attention& job, const DenseState& out) {
  if (out.rows * out.cols == 0) return {};
  AttentionArrays arrays = arrays_of(job);
  arrays.out[0] = {out, job.heads};
  return walk_edges<Attending>(device, edges_of(job), arrays, {arrays.keys, arrays.values},
                               {arrays.queries, arrays.out[0]});
}

Task attend_backwards(Device& device, const Attention& job, const DenseState& gradient,
                      const AttentionGradients& out) {
  const BufferPtr rows =
      device.allocate(job.queries.rows * job.heads, 4 * size_of(arithmetic_type_of(gradient.dtype)));
  const auto transpose = transposed_pattern(job.pattern);
  AttentionArrays arrays = arrays_of(job);
  Edges edges = edges_of(job);
  arrays.gradient = {gradient, job.heads};
  arrays.rows = rows->data();
  arrays.out[0] = {out.by_queries, job.heads};
  const Task by_rows = walk_edges<PullingQuery>(device, edges, arrays, {arrays.keys, arrays.values},
                                                {arrays.queries, arrays.gradient, arrays.out[0]});
  edges.pattern = transpose->pattern;
  edges.weights.sources = transpose->sources.data();
  arrays.out[0] = {out.by_keys, job.heads};
  arrays.out[1] = {out.by_values, job.heads};
  const Task by_columns =
      walk_edges<PullingKeyAndValue>(device, edges, arrays, {arrays.queries, arrays.gradient},
                                     {arrays.keys, arrays.values, arrays.out[0], arrays.out[1]});
  return [by_rows, by_columns, rows, transpose] {
    by_rows();
    by_columns();
  };
}

}  // namespace lacuna::detail
