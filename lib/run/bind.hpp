#pragma once

#include "formats/packed_copies.hpp"
#include "formats/row_profile.hpp"
#include "formats/visiting_order.hpp"
#include "plan/plan.hpp"

// Binding gives a step its operands' addresses and allocates its memory. Running the result can't run out of
// memory.
namespace lacuna::detail {

/// A pass that is ready to launch.
struct BoundPass {
  struct Entries {
    Multiplier weight;
    Lookup sparse;
  };

  /// A product's matrix in CSR order, for the kernels that fuse statements.
  struct Rows {
    PatternPtr pattern;
    CsrValues values;
  };

  explicit BoundPass(PassKernels& family) : kernels(&family) {}

  void operator()() const;

  PassKernels* kernels;
  Pass pass;
  std::variant<LinearTerms, MapFunction> epilogue;
  std::optional<Entries> entries;
  Workspace workspace;
  // What the product's view points into, which a graph must keep.
  std::shared_ptr<const void> caches;
  std::shared_ptr<const RowProfile> profile;
  std::shared_ptr<const VisitingOrder> order;
  std::optional<Rows> rows;  // Only in a recording.
};

/// An empty Task is no work.
using BoundStep = std::variant<Task, BoundPass>;

/// A pass is large, so it is built in place. Its lists come from `memory`, and a copy's from the heap.
void bind_step(const Step& step, Frame& frame, std::pmr::memory_resource* memory, BoundStep& bound);

Task bind_block_solve(const BlockSolve& step, Frame& frame);

}  // namespace lacuna::detail
