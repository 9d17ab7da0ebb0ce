#pragma once

#include "plan/plan.hpp"

// The parts of the planner.
namespace lacuna::detail {

/// For sparse times dense on a GPU: the format and method that would read the dense operand as it is, and
/// whether to copy that into packed rows instead.
void choose_spmm_kernel(Product& product, const DeviceInfo& device);
bool repacking_pays(const Product& product);

/// Whether to compute the product by rows, and then change its layout to that of `out`.
bool staging_pays(const Product& product, const DenseSlot& out);

bool goes_to_vendor(const Product& product, const DeviceInfo& device);

/// Whether the operand is the destination `out`, element for element.
bool same_elements(const DenseRef& ref, const DenseSlot& out);

/// A sum as steps that all write one array. Their products aren't routed yet.
struct Folded {
  std::vector<Step> steps;
  std::vector<std::size_t> step_of;  // For each term.
};

/// Takes as few steps as the order of the terms allows.
Folded fold(const Terms& terms, const DenseSlotPtr& out, const DeviceInfo& device);

/// Adds the passes that widen operands of 16 bits and round results to them, where a kernel can't.
void add_conversions(Program& program);

BlockMethod choose_block_method(const BlockBin& bin, DType dtype, const DeviceInfo& device);

const char* routine_name(const Step& step, const DeviceInfo& device);

/// Names the steps, and notes when the destination is first written and when each temporary can go.
Plan schedule(Outline outline, std::vector<Step> steps, const DeviceInfo& device);

}  // namespace lacuna::detail
