#pragma once

#include "lacuna/kernels/sparse_views.hpp"
#include "storage/dense.hpp"

// Searches in the graph of a square pattern. Both wait.
namespace lacuna::detail {

/// Each node's component, whatever the edges' directions. They are numbered in the order of their first
/// nodes.
Array<std::int32_t> label_components(Device& device, const CsrView& graph);

/// Writes each node's distance in edges from the checked sources, or infinity.
void find_levels(Device& device, const CsrView& graph, const Selection& sources, double* levels);

}  // namespace lacuna::detail
