// A minimum vertex cut comes from a maximum flow, found by Dinic's method. Each vertex of the band has an
// entrance and an exit, with its weight as the capacity between them.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ordering/separator.hpp"

namespace lacuna::detail::ordering {
namespace {

class BandFlow {
 public:
  BandFlow(const Graph& graph, const Sides& sides, const Vertices& band)
      : source_(2 * static_cast<Vertex>(band.size())), sink_(source_ + 1), starts_(sink_ + 2) {
    Vertices number_of(graph.size(), -1);
    for (Vertex k = 0; k < std::ssize(band); ++k) number_of[band[k]] = k;
    const auto each_arc = [&](auto add) {
      for (Vertex k = 0; k < std::ssize(band); ++k) {
        std::array touches{false, false};
        add(entrance(k), exit(k), graph.weight(band[k]));
        for (const Vertex w : graph.neighbours(band[k])) {
          if (number_of[w] >= 0) {
            add(exit(k), entrance(number_of[w]), unlimited);
          } else {
            touches[sides[w]] = true;
          }
        }
        if (touches[first_half]) add(source_, entrance(k), unlimited);
        if (touches[second_half]) add(exit(k), sink_, unlimited);
      }
    };
    each_arc([&](Vertex from, Vertex to, Vertex /*capacity*/) {
      ++starts_[from + 1];
      ++starts_[to + 1];
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    arcs_.resize(starts_.back());
    next_ = starts_;
    each_arc([&](Vertex from, Vertex to, Vertex capacity) {
      arcs_[next_[from]] = {to, capacity, next_[to]};
      arcs_[next_[to]++] = {from, 0, next_[from]++};
    });
  }

  void maximise() {
    for (label_distances(source_); distance_[sink_] >= 0; label_distances(source_)) push_blocking_flow();
  }

  /// Each band vertex's side, for the cut nearest to this half.
  Sides cut_near(Side half) {
    const bool is_first = half == first_half;
    label_distances(is_first ? source_ : sink_);
    Sides sides(source_ / 2, is_first ? second_half : first_half);
    for (Vertex k = 0; k < source_ / 2; ++k) {
      if (distance_[is_first ? entrance(k) : exit(k)] >= 0) sides[k] = separator;
      if (distance_[is_first ? exit(k) : entrance(k)] >= 0) sides[k] = half;
    }
    return sides;
  }

 private:
  static constexpr Vertex unlimited = std::numeric_limits<Vertex>::max();
  static Vertex entrance(Vertex k) { return 2 * k; }
  static Vertex exit(Vertex k) { return 2 * k + 1; }

  struct Arc {
    Vertex to;
    Vertex residual;
    Vertex reverse;
  };

  /// Breadth-first distances in the residual graph. From the sink, it follows the arcs backwards.
  void label_distances(Vertex origin) {
    distance_.assign(sink_ + 1, -1);
    distance_[origin] = 0;
    queue_.assign(1, origin);
    for (std::size_t k = 0; k < queue_.size() && (origin == sink_ || distance_[sink_] < 0); ++k) {
      const Vertex node = queue_[k];
      for (Vertex number = starts_[node]; number < starts_[node + 1]; ++number) {
        const Arc& arc = arcs_[number];
        if ((origin == sink_ ? arcs_[arc.reverse] : arc).residual == 0 || distance_[arc.to] >= 0) continue;
        distance_[arc.to] = distance_[node] + 1;
        queue_.push_back(arc.to);
      }
    }
  }

  void push_blocking_flow() {
    next_ = starts_;
    Vertices& path = queue_;
    path.assign(1, source_);
    while (!path.empty()) {
      const Vertex node = path.back();
      if (node == sink_) {
        path.pop_back();
        Vertex amount = unlimited;
        for (const Vertex from : path) amount = lesser(amount, arcs_[next_[from]].residual);
        for (const Vertex from : path) {
          arcs_[next_[from]].residual -= amount;
          arcs_[arcs_[next_[from]].reverse].residual += amount;
        }
        path.resize(1);
        continue;
      }
      Vertex& number = next_[node];
      while (number < starts_[node + 1] &&
             (arcs_[number].residual == 0 || distance_[arcs_[number].to] != distance_[node] + 1))
        ++number;
      if (number < starts_[node + 1]) {
        path.push_back(arcs_[number].to);
      } else {
        distance_[node] = -1;
        path.pop_back();
      }
    }
  }

  Vertex source_;
  Vertex sink_;
  Vertices starts_;
  std::vector<Arc> arcs_;
  Vertices next_;
  Vertices distance_;
  Vertices queue_;
};

}  // namespace

std::array<Sides, 2> minimum_cuts(const Graph& graph, const Sides& sides, const Vertices& band) {
  BandFlow flow(graph, sides, band);
  flow.maximise();
  std::array cuts{sides, sides};
  for (const Side half : {first_half, second_half}) {
    const Sides inside = flow.cut_near(half);
    for (std::size_t k = 0; k < band.size(); ++k) cuts[half][band[k]] = inside[k];
  }
  return cuts;
}

}  // namespace lacuna::detail::ordering
