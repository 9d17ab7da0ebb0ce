// The backward pass computes the scores again: once by rows, and once by columns.
#include "backend/attention.hpp"

#include <cfloat>

#include "backend/softmax_sums.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// What the pass by columns needs of a row's softmax.
template <class T>
struct alignas(packet_bytes) SoftmaxOfRow {
  T largest;
  T reciprocal;  // Of the weights' sum.
  T origin;      // Of the slopes, which are the gradients by the weights.
  T mean_slope;  // From there.
};

/// The arrays of the three passes. `rows` has a SoftmaxOfRow for each row and head.
struct AttentionArrays {
  HeadMatrix queries, keys, values, gradient;
  HeadMatrix out[2];
  void* rows;
  std::uint32_t heads;
  Multiplier scale;
  bool divides;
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

/// The scale of the scores is `factor` times `boost`, since a subnormal divisor's reciprocal overflows.
template <class T>
struct Scale {
  Scale() = default;
  LACUNA_INLINE explicit Scale(const AttentionArrays& arrays) : factor(arrays.scale.as<T>()) {
    if (!arrays.divides) return;
    constexpr bool is_single = sizeof(T) == sizeof(float);
    if (std::fabs(factor) < static_cast<T>(is_single ? FLT_MIN : DBL_MIN))
      boost = is_single ? 0x1p24 : 0x1p53;
    factor = 1 / (boost * factor);
  }

  T factor = 1;
  T boost = 1;
};

/// Each pass fetches rows of two matrices. An edge's weight multiplies its score.
template <class Group, int Vectors, template <class, int> class Sums>
struct AttentionPass : Sums<Group, Vectors> {
  using T = typename Group::T;
  using Weight = T;
  using Arrays = AttentionArrays;
  using Base = Sums<Group, Vectors>;
  using Base::Base;
  // Registers limit it. On an H100, the three passes of train-attention/neighbours/f32 take 3.6, 3.7 and 4.4
  // ms with 1, 2 and 4. In bfloat16 they take 2.6 and 2.9 with 2 and 4.
  static constexpr int batch = sizeof(typename Group::S) * Vectors <= 4 ? 2 : 1;
  // Unbounded, the gradient by the queries takes 118 registers in float, so only two thread blocks fit. With
  // these, train-attention/neighbours takes 3.8 ms in float and 2.9 in bfloat16.
  static constexpr int resident = sizeof(typename Group::S) == 8   ? 2
                                  : sizeof(typename Group::S) == 4 ? 3
                                                                   : (Group::is_aligned ? 5 : 4) - Vectors;
  static constexpr int dot_count = Vectors;

  struct Neighbour {
    Features<typename Group::S> first;
    Features<typename Group::S> second;
    SoftmaxOfRow<T> softmax;
  };

  /// These two are for a pass by rows.
  LACUNA_INLINE void start(const AttentionArrays& arrays, int row) {
    load_own(arrays, arrays.queries, arrays.gradient, row);
  }
  LACUNA_INLINE void fetch(const AttentionArrays& arrays, std::uint32_t col, Neighbour& to) const {
    this->group.load(arrays.keys, col, to.first);
    this->group.load(arrays.values, col, to.second);
  }

  LACUNA_INLINE void load_own(const AttentionArrays& arrays, const HeadMatrix& first,
                              const HeadMatrix& second, int row) {
    scale = Scale<T>(arrays);
    this->group.load_widened(first, row, own[0]);
    if constexpr (Vectors > 1) this->group.load_widened(second, row, own[1]);
  }

  LACUNA_INLINE void multiply(const Neighbour& other, T* dots) const {
    dots[0] = this->group.partial_dot(own[0], other.first);
    if constexpr (Vectors > 1) dots[1] = this->group.partial_dot(own[1], other.second);
  }

  LACUNA_INLINE T score_of(T edge, T dot) const {
    return rounded_product(scale.factor * edge, scale.boost * dot);
  }

  Features<T> own[Vectors];
  Scale<T> scale;
};

template <class Group>
struct Attending : AttentionPass<Group, 1, SoftmaxSums> {
  using Pass = AttentionPass<Group, 1, SoftmaxSums>;
  using Pass::Pass;
  using typename Pass::T;

  LACUNA_INLINE void add(const typename Pass::Neighbour& other, T edge, const T* dots) {
    this->group.add_scaled(this->vectors[0], this->weigh(this->score_of(edge, dots[0])), other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int row) const {
    const T reciprocal = 1 / softmax_divisor(this->totals.weight);
    this->group.store(arrays.out[0], row, [&](int n) { return reciprocal * this->vectors[0].values[n]; });
  }
};

/// With weights p and slopes d = dot(gradient, value), a query's gradient is sum(p d key) - sum(p d) sum(p
/// key).
template <class Group>
struct PullingQuery : AttentionPass<Group, 2, SoftmaxSums> {
  using Pass = AttentionPass<Group, 2, SoftmaxSums>;
  using Pass::Pass;
  using Pass::totals;
  using typename Pass::T;

  LACUNA_INLINE void add(const typename Pass::Neighbour& other, T edge, const T* dots) {
    const T weight = this->weigh(this->score_of(edge, dots[0]), dots[1]);
    if (weight == 0) return;  // Its edge may be infinite.
    const T slope = dots[1] - totals.origin;
    const T factor = weight * (this->scale.factor * edge);
    totals.slope += weight * slope;
    this->group.add_scaled(this->vectors[0], factor * slope, other.first);
    this->group.add_scaled(this->vectors[1], factor, other.first);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int row) const {
    const T reciprocal = 1 / softmax_divisor(totals.weight);
    const T mean = totals.slope * reciprocal;
    if (this->group.member() == 0)
      static_cast<SoftmaxOfRow<T>*>(arrays.rows)[Index{row} * arrays.heads + this->group.head] = {
          totals.largest, reciprocal * totals.unit, totals.origin, mean};
    const T factor = Scale<T>(arrays).boost * reciprocal;
    this->group.store(arrays.out[0], row, [&](int n) {
      return factor * (this->vectors[0].values[n] - mean * this->vectors[1].values[n]);
    });
  }
};

/// It walks a column. The weights are final, so its sums never shrink.
template <class Group>
struct PullingKeyAndValue : AttentionPass<Group, 2, RunningSums> {
  using Pass = AttentionPass<Group, 2, RunningSums>;
  using Pass::Pass;
  using typename Pass::Neighbour;
  using typename Pass::T;

  LACUNA_INLINE void start(const AttentionArrays& arrays, int col) {
    this->load_own(arrays, arrays.keys, arrays.values, col);
  }

  LACUNA_INLINE void fetch(const AttentionArrays& arrays, std::uint32_t row, Neighbour& to) const {
    this->group.load(arrays.queries, row, to.first);
    this->group.load(arrays.gradient, row, to.second);
    to.softmax = (static_cast<const SoftmaxOfRow<T>*>(arrays.rows) +
                  this->group.head)[std::size_t{row} * arrays.heads];
  }

  LACUNA_INLINE void add(const Neighbour& other, T edge, const T* dots) {
    const SoftmaxOfRow<T>& row = other.softmax;
    const T weight = softmax_weight(this->score_of(edge, dots[0]), row.largest) * row.reciprocal;
    if (weight == 0) return;
    this->group.add_scaled(this->vectors[0],
                           weight * (this->scale.factor * edge) * (dots[1] - row.origin - row.mean_slope),
                           other.first);
    this->group.add_scaled(this->vectors[1], weight, other.second);
  }

  LACUNA_INLINE void finish(const AttentionArrays& arrays, int col) const {
    const T boost = Scale<T>(arrays).boost;
    this->group.store(arrays.out[0], col, [&](int n) { return boost * this->vectors[0].values[n]; });
    this->group.store(arrays.out[1], col, [&](int n) { return this->vectors[1].values[n]; });
  }
};

AttentionArrays arrays_of(const Attention& job) {
  return {{job.queries, job.heads},
          {job.keys, job.heads},
          {job.values, job.heads},
          {},
          {},
          nullptr,
          static_cast<std::uint32_t>(job.heads),
          job.scale,
          job.divides};
}

Edges edges_of(const Attention& job) { return {job.pattern, {job.weights}, static_cast<int>(job.heads)}; }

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
