#include "storage/graph_searches.hpp"

#include "device/for_each.hpp"

namespace lacuna::detail {
namespace {

/// The nodes that a breadth-first search has reached, level after level.
struct SearchQueue {
  unsigned long long* marks;  // 1 more than a node's level, or 0.
  std::int32_t* nodes;
  Index* size;

  LACUNA_INLINE void offer(Index node, Index level) const {
    if (atomic_read(marks + node) == 0 &&
        atomic_claim(marks + node, static_cast<unsigned long long>(level) + 1) == 0)
      nodes[atomic_add(size, Index{1})] = static_cast<std::int32_t>(node);
  }
};

/// False if it gives up at `most_levels`.
bool search_levels(Device& device, CsrView graph, SelectionView sources, Index most_levels, double* levels) {
  const auto marks = filled_with_bytes<unsigned long long>(device, graph.rows, 0);
  const auto nodes = device.array<std::int32_t>(graph.rows);
  const auto size = filled_with_bytes<Index>(device, 1, 0);
  const SearchQueue queue{marks.data(), nodes.data(), size.data()};
  for_each(device, sources.range.count, [=] LACUNA_HD(Index k) { queue.offer(sources[k], 0); });
  for (Index level = 1, first = 0, end = device.read(queue.size); first < end; ++level) {
    if (level > most_levels) return false;
    for_each<warp_lanes>(device, end - first, [=] LACUNA_HD(Index k) {
      const Index node = queue.nodes[first + k];
      each_lane([&](int lane) {
        for (Index entry = graph.offsets[node] + lane; entry < graph.offsets[node + 1]; entry += warp_lanes)
          queue.offer(graph.columns[entry], level);
      });
    });
    first = std::exchange(end, device.read(queue.size));
  }
  for_each(device, graph.rows, [=] LACUNA_HD(Index node) {
    levels[node] = queue.marks[node] > 0 ? static_cast<double>(queue.marks[node] - 1) : HUGE_VAL;
  });
  return true;
}

}  // namespace

/// Each round hangs every tree from the least root that an edge leads to, and flattens the trees.
Array<std::int32_t> label_components(Device& device, const CsrView& graph) {
  const CsrView csr = graph;
  const auto parents = tabulate<std::uint32_t>(device, csr.rows, [] LACUNA_HD(Index node) { return node; });
  std::uint32_t* parent = parents.data();
  for (bool has_joined = true; has_joined;) {
    const auto flag = filled_with_bytes<int>(device, 1, 0);
    int* joined = flag.data();
    for_each_entry(device, csr, [=] LACUNA_HD(Index row, Index entry) {
      const std::uint32_t own = atomic_read(parent + row);
      const std::uint32_t other = atomic_read(parent + csr.columns[entry]);
      if (own == other) return;
      atomic_lower(parent + greater(own, other), lesser(own, other));
      if (atomic_peek(joined) == 0) atomic_write(joined, 1);
    });
    for_each(device, csr.rows, [=] LACUNA_HD(Index node) {
      for (std::uint32_t above = atomic_read(parent + node); atomic_read(parent + above) != above;) {
        above = atomic_read(parent + above);
        atomic_write(parent + node, above);
      }
    });
    has_joined = device.read(joined) != 0;
  }
  const Array<Index> roots =
      prefix_sums(device, csr.rows, [=] LACUNA_HD(Index node) { return parent[node] == node ? 1 : 0; });
  const Index* before = roots.data();
  return tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index node) { return before[parent[node]]; });
}

void find_levels(Device& device, const CsrView& graph, const Selection& sources, double* levels) {
  // A level costs a GPU a launch and a wait, about 10 us, in which the host visits about 1000 entries.
  const Index most_levels = device.is_cuda() ? 256 + graph.nnz / 1000 : graph.rows;
  SelectionView start(sources);
  if (search_levels(device, graph, start, most_levels, levels)) return;
  const std::shared_ptr<Device> host = make_cpu_device({});
  const auto fetched = [&](const void* data, Index count, Index bytes) {
    BufferPtr copy = host->allocate(count, bytes);
    device.transfer(copy->data(), data, count * bytes);
    return copy;
  };
  const BufferPtr offsets = fetched(graph.offsets.data, graph.rows + 1, graph.offsets.wide ? 8 : 4);
  const BufferPtr columns = fetched(graph.columns, graph.nnz, 4);
  const BufferPtr list = fetched(start.list, start.list != nullptr ? start.range.count : 0, 4);
  CsrView copy = graph;
  copy.offsets.data = offsets->data();
  copy.columns = static_cast<const std::int32_t*>(columns->data());
  if (start.list != nullptr) start.list = static_cast<const std::int32_t*>(list->data());
  const auto found = host->array<double>(graph.rows);
  search_levels(*host, copy, start, graph.rows, found.data());
  device.transfer(levels, found.data(), graph.rows * Index{sizeof(double)});
}

}  // namespace lacuna::detail
