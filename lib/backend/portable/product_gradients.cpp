#include "backend/product_gradients.hpp"

#include "backend/edge_walk.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

struct ProductArrays {
  HeadMatrix right, gradient, by_right;
  void* by_values;
};

/// It walks a column.
template <class Group>
struct PullingProduct : RunningSums<Group, 1> {
  using T = typename Group::T;
  using Weight = typename Group::S;
  using Arrays = ProductArrays;
  using Neighbour = Features<Weight>;
  using RunningSums<Group, 1>::RunningSums;
  // On an H100, train-product/neighbours/f32 takes 1069 us with 2, 1152 with 4, and 1633 with 8.
  static constexpr int batch = 2;
  static constexpr int dot_count = 1;

  LACUNA_INLINE void start(const Arrays& arrays, int col) {
    this->group.load_widened(arrays.right, col, own);
  }
  LACUNA_INLINE void fetch(const Arrays& arrays, std::uint32_t row, Neighbour& to) const {
    this->group.load(arrays.gradient, row, to);
  }
  LACUNA_INLINE void multiply(const Neighbour& other, T* dots) const {
    dots[0] = this->group.partial_dot(own, other);
  }

  LACUNA_INLINE void note(const Arrays& arrays, std::uint32_t source, const T* dots) const {
    static_cast<Weight*>(arrays.by_values)[source] = dots[0];
  }

  LACUNA_INLINE void add(const Neighbour& other, T value, const T* /*dots*/) {
    this->group.add_scaled(this->vectors[0], value, other);
  }

  LACUNA_INLINE void finish(const Arrays& arrays, int col) const {
    this->group.store(arrays.by_right, col, [&](int n) { return this->vectors[0].values[n]; });
  }

  Features<T> own;
};

}  // namespace

Task multiply_backwards(Device& device, const ProductGradients& job) {
  const auto transpose = transposed_pattern(job.pattern);
  const ProductArrays arrays{{job.right, 1}, {job.gradient, 1}, {job.by_right, 1}, job.by_values};
  const Edges edges{transpose->pattern, {job.values, transpose->sources.data()}};
  const Task walk =
      walk_edges<PullingProduct>(device, edges, arrays, {arrays.gradient}, {arrays.right, arrays.by_right});
  return [walk, transpose] { walk(); };
}

}  // namespace lacuna::detail
