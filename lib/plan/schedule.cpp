#include <set>

#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

/// Lists the arrays and matrices that a step reads or writes.
class Uses {
 public:
  std::vector<AnySlot> slots;

  void operator()(const LinearStep& step) {
    add(step.output);
    if (step.product) add(*step.product);
    if (step.scale) add(step.scale->source.slot);
    for (const Addend& addend : step.addends) add(addend.source.slot);
    if (step.entries) add(step.entries->source.slot);
  }
  void operator()(const Map& step) {
    add(step.output);
    if (step.product) add(*step.product);
    for (const MapOperand& operand : step.operands) {
      add(operand.array.slot);
      if (!operand.computation) continue;
      for (const AnyRef& read : operand.computation->operands)
        std::visit([&](const auto& ref) { add(ref.slot); }, read);
    }
  }
  void operator()(const VendorStep& step) {
    add(step.out);
    add(step.product);
  }
  void operator()(const AddEntriesStep& step) {
    add(step.out);
    add(step.addend.source.slot);
  }
  void operator()(const BlockSolve& step) {
    add(step.out);
    add(step.right.slot);
    add(step.matrix.slot);
    add(step.members);
  }
  void operator()(const Routine& step) {
    const auto add_any = [&](const auto& slot) { add(slot); };
    std::visit(add_any, step.output);
    for (const AnySlot& input : step.inputs) std::visit(add_any, input);
  }

 private:
  static void add(std::monostate /*none*/) {}
  void add(const DenseSlotPtr& slot) {
    if (slot) slots.emplace_back(slot);
  }
  void add(const SparseSlotPtr& slot) {
    if (!slot) return;
    slots.emplace_back(slot);
    add(slot->values);
  }
  void add(const BlocksSlotPtr& slot) {
    if (slot) add(slot->values);
  }
  void add(const Output& output) {
    add(output.array);
    add(output.partner.slot);
    add(output.entries_of);
  }
  void add(const Product& product) {
    std::visit([&](const auto& left) { add(left.slot); }, product.left);
    add(product.right.slot);
  }
};

bool writes_destination(const Step& step) {
  const DenseSlotPtr written =
      std::visit(Overloaded{[](const LinearStep& linear) { return linear.output.array; },
                            [](const Map& map) { return map.output.array; },
                            [](const Routine& routine) {
                              const auto* array = std::get_if<DenseSlotPtr>(&routine.output);
                              return array != nullptr ? *array : nullptr;
                            },
                            [](const auto& other) { return other.out; }},
                 step);
  return written && written->is_destination;
}

}  // namespace

Plan schedule(Outline outline, std::vector<Step> steps, const DeviceInfo& device) {
  Plan plan{std::move(outline), {}, 0};
  while (plan.first_write + 1 < steps.size() && !writes_destination(steps[plan.first_write]))
    ++plan.first_write;
  for (Step& step : steps) {
    const char* name = routine_name(step, device);
    plan.steps.push_back({std::move(step), name, {}});
  }
  if (plan.first_write == 0) return plan;
  // Scalars are kept until the end, since the steps' uses don't list the Scalars in weights.
  const auto can_go = Overloaded{[](std::monostate /*none*/) { return false; },
                                 [&](const DenseSlotPtr& slot) {
                                   return slot->number >= plan.dense_operands && slot->rows * slot->cols != 1;
                                 },
                                 [](const SparseSlotPtr& slot) { return !slot->is_operand; }};
  std::set<AnySlot> needed_later;
  for (auto planned = plan.steps.rbegin(); planned != plan.steps.rend(); ++planned) {
    Uses uses;
    std::visit(uses, planned->step);
    for (const AnySlot& slot : uses.slots) {
      if (needed_later.insert(slot).second && std::visit(can_go, slot)) planned->last_uses.push_back(slot);
    }
  }
  return plan;
}

}  // namespace lacuna::detail
