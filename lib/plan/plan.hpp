#pragma once

#include "ir/program.hpp"

// What the planner makes of a program: steps that are each one kernel or routine.
namespace lacuna::detail {

/// A Sum that one kernel can do.
struct LinearStep {
  Output output;
  std::optional<Product> product = {};
  std::optional<Addend> scale = {};
  int scaled_count = 0;
  std::vector<Addend> addends = {};
  std::optional<SparseAddend> entries = {};  // Only if the rest of the step is a single array.
};

/// out = product + beta * out, by cuSPARSE or cuBLAS, or on the CPU by Eigen.
struct VendorStep {
  DenseSlotPtr out;
  Product product;
  Weight beta;
};

/// out += addend.
struct AddEntriesStep {
  DenseSlotPtr out;
  SparseAddend addend;
};

using Step = std::variant<LinearStep, Map, VendorStep, AddEntriesStep, BlockSolve, Routine>;

struct PlannedStep {
  Step step;
  const char* name;                // What explain() and profilers call it.
  std::vector<AnySlot> last_uses;  // Temporaries that no later step needs.
};

/// It refers to no operand and never changes, so statements and threads share it.
struct Plan : Outline {
  std::vector<PlannedStep> steps;
  std::size_t first_write = 0;  // The first step that writes the destination, or else the last.
};

/// A pure function of its arguments.
Plan make_plan(Program program, const DeviceInfo& device);

/// The number of steps, and a line for each. Without the statement's frame, each of its plain numbers shows
/// as c.
std::string describe_plan(const Plan& plan, const Frame* frame);

}  // namespace lacuna::detail
