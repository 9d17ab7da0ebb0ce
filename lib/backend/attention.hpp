#pragma once

#include "storage/dense.hpp"
#include "storage/pattern.hpp"

// Attention over a graph, and its derivative. Neither stores anything for an edge. Each call analyses the
// pattern if need be, allocates what it needs, and returns the work as a task.
namespace lacuna::detail {

/// The three matrices have one real type, and rows without gaps. The weights and the scale have its
/// arithmetic type.
struct Attention {
  PatternPtr pattern;
  const void* weights = nullptr;  // Of the entries' scores, unless they are all 1.
  Multiplier scale;
  bool divides = false;  // By the scale.
  Index heads = 1;
  DenseState queries;
  DenseState keys;
  DenseState values;
};

/// `out` has the operands' type, or their arithmetic type.
Task attend(Device& device, const Attention& job, const DenseState& out);

struct AttentionGradients {
  DenseState by_queries;
  DenseState by_keys;
  DenseState by_values;
};

/// `gradient` is that of the result, and is stored as the operands are.
Task attend_backwards(Device& device, const Attention& job, const DenseState& gradient,
                      const AttentionGradients& out);

}  // namespace lacuna::detail
