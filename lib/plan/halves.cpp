// Only an interpreted formula in single precision reads and writes 16 bits. Other passes get conversions
// beside them.
#include <algorithm>

#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

bool holds_halves(const DenseSlotPtr& slot) { return slot && is_half(slot->dtype); }

bool can_take_halves(const Map& map) {
  const auto is_plain = [](const MapOperand& operand) {
    return !operand.computation &&
           (!operand.array.slot || arithmetic_type_of(operand.array.slot->dtype) == DType::f32);
  };
  const auto is_single = [](const Instruction& next) {
    return next.op == Op::leaf || next.type == DType::f32;
  };
  return !map.product && map.formula_node < 0 && arithmetic_type_of(map.output.array->dtype) == DType::f32 &&
         std::ranges::all_of(map.operands, is_plain) &&
         std::ranges::all_of(std::span(map.program.list, map.program.count), is_single);
}

class Converter {
 public:
  explicit Converter(Outline& outline) : outline_(outline) {}

  void operator()(Map& map) {
    if (can_take_halves(map)) return operations.push_back(std::move(map));
    for (MapOperand& operand : map.operands) widen(operand.array);
    add_rounded(std::move(map));
  }

  void operator()(Sum& sum) {
    const auto* only = sum.terms.size() == 1 ? std::get_if<Addend>(&sum.terms.front()) : nullptr;
    if (only != nullptr && only->source.slot && only->weight.is_one() &&
        (holds_halves(only->source.slot) || holds_halves(sum.output.array))) {
      Map copy{sum.output, Op::cast, {{only->source}}};
      return (*this)(copy);
    }
    for (SumTerm& term : sum.terms) {
      if (auto* addend = std::get_if<Addend>(&term)) widen(addend->source);
    }
    add_rounded(std::move(sum));
  }

  template <class Other>
  void operator()(Other& other) {
    operations.emplace_back(std::move(other));
  }

  std::vector<Operation> operations;

 private:
  void widen(DenseRef& array) {
    if (!holds_halves(array.slot)) return;
    const DenseSlotPtr wide = in_single_precision(*array.slot);
    operations.emplace_back(Map{{wide}, Op::cast, {{{array.slot}}}});
    array.slot = wide;
  }

  template <class Pass>
  void add_rounded(Pass pass) {
    const DenseSlotPtr out = pass.output.array;
    if (holds_halves(out)) pass.output.array = in_single_precision(*out);
    const DenseSlotPtr computed = pass.output.array;
    operations.emplace_back(std::move(pass));
    if (computed != out) operations.emplace_back(Map{{out}, Op::cast, {{{computed}}}});
  }

  DenseSlotPtr in_single_precision(const DenseSlot& model) {
    return outline_.temporary(DType::f32, model.rows, model.cols, model.layout);
  }

  Outline& outline_;
};

}  // namespace

void add_conversions(Program& program) {
  Converter converter(program);
  for (Operation& operation : program.operations) std::visit(converter, operation);
  program.operations = std::move(converter.operations);
}

}  // namespace lacuna::detail
