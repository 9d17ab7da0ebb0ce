#include "lacuna/front/graphs.hpp"

#include "base/message.hpp"
#include "dynamic/statements.hpp"
#include "run/context_state.hpp"
#include "storage/graph_searches.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// Comparisons and differences store their zeros, and those are no edges.
SparsePtr edges_of(const char* name, const SparsePtr& graph) {
  if (graph->rows != graph->cols)
    fail<ShapeError>(name, ": the matrix is ", graph->rows, " x ", graph->cols, ", but must be square");
  current_device().require_not_capturing("wait for a search in a graph");
  return formed(AnyExpression(Op::prune, {graph}, 0.0));
}

}  // namespace

Components components_of(const SparsePtr& matrix) {
  Device& device = current_device();
  const QueueLock lock(queues_of(device, *matrix));
  const SparsePtr graph = edges_of("connected_components", matrix);
  if (graph->rows == 0) return {0, {}};
  const Array<std::int32_t> labels = label_components(device, graph->pattern->csr);
  const Indices list = std::span<const std::int32_t>(labels.data(), static_cast<std::size_t>(labels.size));
  return {state_of(list)->largest + 1, list};
}

DensePtr levels_from(const SparsePtr& matrix, const Selection& sources) {
  Device& device = current_device();
  QueueSet queues = queues_of(device, *matrix);
  add_buffers(queues, sources);
  const QueueLock lock(std::move(queues));
  const SparsePtr graph = edges_of("breadth_first_levels", matrix);
  const Selection checked = sources.within(graph->rows, "node");
  DensePtr levels = dense_allocated(device, DType::f64, graph->rows, 1, Layout::row_major);
  if (graph->rows > 0) find_levels(device, graph->pattern->csr, checked, static_cast<double*>(levels->data));
  return levels;
}

}  // namespace lacuna::detail
