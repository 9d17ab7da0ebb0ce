#include "ordering/graph.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace lacuna::detail::ordering {
namespace {

/// Builds a graph in parallel. fill(first, end, part) appends the neighbours and starts of a range of
/// vertices.
template <class Fill>
Graph assembled(Vertex size, Index expected_edges, Fill fill) {
  constexpr Index edges_per_task = 100'000;
  const int count = static_cast<int>(std::clamp<Index>(expected_edges / edges_per_task, 1, 16));
  const auto first_of = [&](int part) { return static_cast<Vertex>(Index{size} * part / count); };
  std::vector<Graph> parts(count);
  in_parallel(count, [&](int part) {
    parts[part].starts.reserve(first_of(part + 1) - first_of(part) + 1);
    parts[part].adjacency.reserve(expected_edges / count);
    fill(first_of(part), first_of(part + 1), parts[part]);
  });
  if (count == 1) return std::move(parts.front());
  std::vector<Index> before(count + 1);
  for (int part = 0; part < count; ++part)
    before[part + 1] = before[part] + std::ssize(parts[part].adjacency);
  Graph whole{std::vector<Index>(size + 1), Vertices(before.back()), {}};
  in_parallel(count, [&](int part) {
    std::ranges::copy(parts[part].adjacency, whole.adjacency.begin() + before[part]);
    for (Vertex k = 1; k <= parts[part].size(); ++k)
      whole.starts[first_of(part) + k] = before[part] + parts[part].starts[k];
  });
  return whole;
}

}  // namespace

void in_parallel(int count, const std::function<void(int)>& work) {
  if (count == 1) return work(0);
  std::vector<std::exception_ptr> errors(count);
  const auto run_tasks = [&] {
    for (int i = 0; i < count; ++i) {
#pragma omp task default(shared) firstprivate(i)
      try {
        work(i);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
#pragma omp taskwait
  };
  if (omp_get_level() > 0) {
    run_tasks();
  } else {
#pragma omp parallel
#pragma omp single
    run_tasks();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

Graph contracted(const Graph& graph, const Vertices& group_of, Vertex groups) {
  Vertices first(groups, -1);
  Vertices next(graph.size());
  Vertices weights(groups);
  for (Vertex v = graph.size() - 1; v >= 0; --v) {
    if (group_of[v] < 0) continue;
    next[v] = std::exchange(first[group_of[v]], v);
    weights[group_of[v]] += graph.weight(v);
  }
  Graph coarse = assembled(groups, std::ssize(graph.adjacency), [&](Vertex begin, Vertex end, Graph& part) {
    Vertices seen_by(groups, -1);
    for (Vertex group = begin; group < end; ++group) {
      seen_by[group] = group;
      for (Vertex v = first[group]; v >= 0; v = next[v]) {
        for (const Vertex w : graph.neighbours(v)) {
          const Vertex other = group_of[w];
          if (other >= 0 && std::exchange(seen_by[other], group) != group) part.adjacency.push_back(other);
        }
      }
      part.starts.push_back(std::ssize(part.adjacency));
    }
  });
  coarse.weights = std::move(weights);
  return coarse;
}

Graph subgraph(const Graph& graph, const Vertices& members) {
  const auto size = static_cast<Vertex>(members.size());
  Vertices number_of(graph.size(), -1);
  for (Vertex k = 0; k < size; ++k) number_of[members[k]] = k;
  const Index expected = (std::ssize(graph.adjacency) / greater(graph.size(), 1) + 1) * size;
  return assembled(size, expected, [&](Vertex begin, Vertex end, Graph& part) {
    for (Vertex k = begin; k < end; ++k) {
      for (const Vertex w : graph.neighbours(members[k])) {
        if (number_of[w] >= 0 && number_of[w] != k) part.adjacency.push_back(number_of[w]);
      }
      part.starts.push_back(std::ssize(part.adjacency));
    }
  });
}

SearchOrder breadth_first(const Graph& graph, Vertex start) {
  const Vertex size = graph.size();
  SearchOrder search{Vertices(size + 1), Vertices(size)};
  std::vector<std::uint8_t> is_found(size);
  Vertex count = 0;
  // Without a branch, which would be mispredicted.
  const auto find = [&](Vertex v) {
    search.order[count] = v;
    count += 1 - std::exchange(is_found[v], 1);
  };
  if (size > 0) find(start);
  for (Vertex k = 0, unseen = 0; k < size; ++k) {
    while (count == k) find(unseen++);
    // A mesh that is numbered at random would miss the cache at every step.
    if (k + 16 < count) __builtin_prefetch(&graph.starts[search.order[k + 16]]);
    if (k + 8 < count) __builtin_prefetch(graph.adjacency.data() + graph.starts[search.order[k + 8]]);
    for (const Vertex w : graph.neighbours(search.order[k])) find(w);
    search.found[k] = count;
  }
  search.order.pop_back();
  return search;
}

Vertex grow_clusters(const Graph& graph, Vertex most, Vertices& cluster_of) {
  cluster_of.assign(graph.size(), -1);
  Vertex count = 0;
  Vertices members;
  for (Vertex seed = 0; seed < graph.size(); ++seed) {
    if (cluster_of[seed] >= 0) continue;
    cluster_of[seed] = count;
    members.assign(1, seed);
    for (std::size_t k = 0; k < members.size() && std::ssize(members) < most; ++k) {
      for (const Vertex w : graph.neighbours(members[k])) {
        if (cluster_of[w] >= 0) continue;
        cluster_of[w] = count;
        members.push_back(w);
        if (std::ssize(members) == most) break;
      }
    }
    // A vertex that was left over joins a neighbour.
    if (members.size() == 1 && !graph.neighbours(seed).empty()) {
      cluster_of[seed] = cluster_of[graph.neighbours(seed).front()];
    } else {
      ++count;
    }
  }
  return count;
}

}  // namespace lacuna::detail::ordering
