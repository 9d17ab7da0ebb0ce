#include "backend/half_product.hpp"

#include "backend/edge_walk.hpp"
#include "kernels/softmax.hpp"

namespace lacuna::detail {
namespace {

struct Factors {
  HeadMatrix right, out;
  Multiplier scale;
};

template <class Group>
struct Multiplying : RunningSums<Group, 1> {
  using T = typename Group::T;
  using Weight = T;
  using Arrays = Factors;
  using Neighbour = Features<typename Group::S>;
  using RunningSums<Group, 1>::RunningSums;
  // On an H100, the product of train-product/rmat/bf16 takes 793, 717 and 762 us with 2, 4 and 8.
  static constexpr int batch = 4;
  static constexpr int dot_count = 0;

  LACUNA_INLINE void start(const Arrays& /*arrays*/, int /*row*/) const {}
  LACUNA_INLINE void fetch(const Arrays& arrays, std::uint32_t col, Neighbour& to) const {
    this->group.load(arrays.right, col, to);
  }
  LACUNA_INLINE void add(const Neighbour& other, T value, const T* /*dots*/) {
    this->group.add_scaled(this->vectors[0], value, other);
  }
  LACUNA_INLINE void finish(const Arrays& arrays, int row) const {
    const T scale = arrays.scale.as<T>();
    this->group.store(arrays.out, row, [&](int n) { return scale * this->vectors[0].values[n]; });
  }
};

HeadMatrix strip_of(DenseState matrix, Index first_col) {
  matrix.data = static_cast<char*>(matrix.data) + first_col * matrix.col_stride * size_of(matrix.dtype);
  matrix.cols = lesser(matrix.cols - first_col, widest_head);
  return {matrix, 1};
}

}  // namespace

Task multiply_halves(Device& device, const Edges& edges, const Multiplier& scale, const DenseState& right,
                     const DenseState& out) {
  std::vector<Task> strips;
  for (Index first = 0; first < out.cols; first += widest_head) {
    const Factors arrays{strip_of(right, first), strip_of(out, first), scale};
    strips.push_back(
        walk_edges<Multiplying, half_types>(device, edges, arrays, {arrays.right}, {arrays.out}));
  }
  return [strips] {
    for (const Task& strip : strips) strip();
  };
}

}  // namespace lacuna::detail
